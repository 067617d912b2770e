/** Gives an HTTP/2 request's head its HTTP/1.1 form, which is what the gates judge and what upstream may be sent. */
import { METHODS } from 'node:http';
import type { IncomingHttpHeaders } from 'node:http2';
import type { Scheme } from '../../engine/network/hosts.js';
import { ambiguous, Refusal } from '../../engine/refusal.js';
import type { Header } from '../../engine/request/head.js';
import { fieldsOf } from '../io/http2-headers.js';
import type { ReceivedHead } from './exchange.js';

const KNOWN_METHODS = new Set(METHODS);
const TARGET = /^(\*|\/[\x21-\x7e]*)$/;

/**
 * Node has already rejected a stream with a connection header, a malformed pseudo-header or a bad Content-Length, and has
 * left out a field that is not valid. `hasBody` is false if the stream is known to have no data.
 */
export function http1HeadOf(named: IncomingHttpHeaders, raw: string[], hasBody: boolean, scheme: Scheme): ReceivedHead {
  const { ':method': method = '', ':path': target = '', ':authority': authority } = named;
  const headers: Header[] = authority === undefined ? [] : [['host', authority]];
  let cookie: Header | undefined;
  for (const field of fieldsOf(raw)) {
    const [name, value] = field;
    // HTTP/2 may split a cookie header at its semicolons.
    if (name === 'cookie' && cookie) cookie[1] += `; ${value}`;
    else if (name !== 'host' || value !== authority) headers.push(field);
    if (name === 'cookie') cookie ??= field;
  }
  if (hasBody && named['content-length'] === undefined) headers.push(['transfer-encoding', 'chunked']);
  return { method, target, headers, fault: faultOf(method, target, named[':scheme'], scheme) };
}

/** What HTTP/2 allows, and the HTTP/1 parser would not. */
function faultOf(method: string, target: string, scheme: string | undefined, expected: Scheme): Refusal | undefined {
  if (method === 'CONNECT') return new Refusal('operation_not_allowed', 'Not sent: tunnels do not nest.');
  if (!KNOWN_METHODS.has(method))
    return ambiguous('method_override', 'a server could take this method for another. Use a known one, in capitals.');
  if (!TARGET.test(target))
    return ambiguous('path_form', 'the path must begin with a slash, and have only visible ASCII characters.');
  if (scheme !== expected)
    return ambiguous('host_mismatch', `this tunnel carries ${expected}, but the request names another scheme.`);
  return undefined;
}
