/** Completes the head that goes upstream with what depends on the connection. */
import { hostOf } from '../../engine/network/hosts.js';
import { type Header, tokensOf, valuesOf } from '../../engine/request/head.js';
import type { Exchange } from '../downstream/exchange.js';
import type { Outgoing } from '../io/outgoing.js';
import type { WireHead } from './transport.js';

const METHODS_WITH_BODY = new Set(['POST', 'PUT', 'PATCH', 'QUERY', 'PROPFIND', 'PROPPATCH']);
const NOT_IN_VALUE = /[^\t\x20-\x7e\x80-\xff]/;

export function wireHeadOf({ head }: Outgoing, exchange: Exchange): WireHead {
  const { method, origin } = head;
  const headers = [...head.headers];
  // The agent's own headers have been through a parser, but those that credentials add have not.
  const invalid = headers.find((header) => NOT_IN_VALUE.test(header[1]));
  if (invalid) throw new Error(`the value of the header ${invalid[0]} has a character that HTTP does not allow`);

  if (valuesOf(headers, 'host').length === 0) headers.unshift(['Host', hostOf(origin)]);
  if (tokensOf(exchange.head.headers, 'te').includes('trailers')) headers.push(['TE', 'trailers']);
  return { method, target: head.path + head.query, headers, ifHttp1: ifHttp1(method, headers, exchange) };
}

function ifHttp1(method: string, headers: Header[], { body, isHttp2 }: Exchange): Header[] {
  const takesBody = METHODS_WITH_BODY.has(method);
  if (!body.isPresent)
    return isHttp2 && takesBody && body.declaredLength === undefined ? [['Content-Length', '0']] : [];
  // A server that is led to ignore a body would read it as the next request, which no gate has seen.
  const mayBeIgnored =
    !takesBody || valuesOf(headers, 'expect').some((value) => value.toLowerCase() !== '100-continue');
  return mayBeIgnored ? [['Connection', 'close']] : [];
}
