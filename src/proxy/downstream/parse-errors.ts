/** Says why Node's HTTP/1 parser rejected a request. Node's own answer has a status and nothing else. */
import { ambiguous, type Refusal } from '../../engine/refusal.js';

export interface ParseError extends NodeJS.ErrnoException {
  /** One of the parser's fixed phrases, with nothing of the request in it. */
  reason?: string;
}

export function statusFor({ code }: ParseError): number {
  return code === 'HPE_HEADER_OVERFLOW' ? 431 : code === 'ERR_HTTP_REQUEST_TIMEOUT' ? 408 : 400;
}

/** Undefined if the client only left or fell silent. */
export function refusalFor({ code, reason }: ParseError): Refusal | undefined {
  if (!code?.startsWith('HPE_') || code === 'HPE_INVALID_EOF_STATE') return undefined;
  if (code === 'HPE_INVALID_URL')
    return ambiguous('path_form', 'the URL is not valid. Percent-encode each byte that is not visible ASCII.');
  if (code === 'HPE_INVALID_METHOD')
    return ambiguous('method_override', 'over HTTP/1, a request must begin with a standard method, in capitals.');
  if (code === 'HPE_HEADER_OVERFLOW') return ambiguous('header_mismatch', 'the URL and headers are over 64 KiB.');
  return ambiguous('header_mismatch', `the request is not valid HTTP/1.1 (${reason}).`);
}
