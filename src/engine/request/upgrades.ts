/** Says which protocols a request asks to switch to, and which of them the proxy passes on. */
import { type Header, type RequestHead, tokensOf, valuesOf } from './head.js';

const PROTOCOL = /^[\w.+-]+(\/[\w.+-]+)?$/;
/** After a switch to one of these, the connection would carry HTTP requests that the proxy cannot read. */
const CARRIES_HTTP = /^(h[23]|https?|tls|ssl)(?![a-z]{2})/;

export function isPassedOn(lowerCaseProtocol: string): boolean {
  return PROTOCOL.test(lowerCaseProtocol) && !CARRIES_HTTP.test(lowerCaseProtocol);
}

/** The `Upgrade` header to pass on. Undefined if there is none, or if the proxy declines it. */
export function upgradeOf(headers: Header[]): string | undefined {
  const protocols = tokensOf(headers, 'upgrade');
  const passes = protocols.length > 0 && protocols.every(isPassedOn);
  return passes ? valuesOf(headers, 'upgrade').join(', ') : undefined;
}

export function isWebSocket({ method, upgrade }: Pick<RequestHead, 'method' | 'upgrade'>): boolean {
  return method === 'GET' && upgrade?.toLowerCase() === 'websocket';
}

/** In lower case. */
export function protocolsOf({ upgrade = '' }: RequestHead): string[] {
  return tokensOf([['upgrade', upgrade]], 'upgrade');
}

/** Whether the headers of a 101 name only protocols that the request asked for. */
export function switchesAsAsked(head: RequestHead, answer: Header[]): boolean {
  const asked = protocolsOf(head);
  const chosen = tokensOf(answer, 'upgrade');
  return chosen.length > 0 && chosen.every((protocol) => asked.includes(protocol));
}
