/** Reads from the agent's own AWS signature how a request is to be signed, and refuses one that must not be. */
import { ambiguous, quoted, Refusal } from '../refusal.js';
import { type RequestHead, tokensOf, valuesOf } from '../request/head.js';
import { bytesWanted, needsBody } from './buffering.js';
import type { GateMatch } from './gates.js';

export const PAYLOAD_HEADER = 'x-amz-content-sha256';

const SCOPE = /^AWS4-HMAC-SHA256 +Credential=[^\s,]*\/\d{8}\/([a-z\d-]{1,64})\/([a-z\d-]{1,64})\/aws4_request *,/;
const WHOLE = /^([\da-f]{64}|UNSIGNED-PAYLOAD)$/;
const CHUNKED = /^STREAMING-(UNSIGNED-PAYLOAD-TRAILER|AWS4-HMAC-SHA256-PAYLOAD(-TRAILER)?)$/;

/** AWS reads these as a signature, or as a header that no gate would see. */
const PRESIGNING_PARAMETER = /^\s*(x-amz-|awsaccesskeyid\s*$|signature\s*$)/i;

interface Signing {
  region: string;
  service: string;
  isS3: boolean;
  /** What stands for a streamed body: its hash, or how it streams. Without it, the body must be buffered and hashed. */
  payload: string | undefined;
  isChunked: boolean;
}

export function signingOf(head: RequestHead, match: GateMatch): Signing {
  const [, region, service] = SCOPE.exec(valuesOf(head.headers, 'authorization').join('\n')) ?? [];
  if (region === undefined || service === undefined)
    throw cannotSign('it must be signed with Signature Version 4. Any dummy key will do');

  const parameter = [...new URLSearchParams(head.query).keys()].find((key) => PRESIGNING_PARAMETER.test(key));
  if (parameter !== undefined) {
    const what = `${quoted(parameter)} belongs in a presigned URL, which the proxy never signs`;
    throw ambiguous('query_string', `${what}. Make the call itself, with that value in a header.`);
  }

  const isS3 = /^s3(express|-outposts|-object-lambda)?$/.test(service);
  const declared = valuesOf(head.headers, PAYLOAD_HEADER);
  const payload = declared.length > 0 ? declared.join() : isS3 ? 'UNSIGNED-PAYLOAD' : undefined;
  const isChunked = isS3 && CHUNKED.test(payload ?? '');
  if (payload !== undefined && !isChunked && !WHOLE.test(payload))
    throw cannotSign(`its ${PAYLOAD_HEADER} is ${quoted(payload)}`);
  // A gate rejects a body with this label if it has to read it, since it is no coding that the proxy undoes.
  // Unlabelled, it would read the chunks' framing as text.
  if (isChunked && readsBody(match) && !tokensOf(head.headers, 'content-encoding').includes('aws-chunked'))
    throw ambiguous('malformed_body', 'a body in chunks cannot be checked. Send it in one piece.');
  return { region, service, isS3, payload, isChunked };
}

function readsBody(match: GateMatch): boolean {
  return needsBody(match) && bytesWanted(match, Buffer.alloc(0)) > 0;
}

function cannotSign(why: string): Refusal {
  return new Refusal('operation_not_allowed', `Not sent: the proxy cannot sign this request for AWS, because ${why}.`);
}
