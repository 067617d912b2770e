/** Gives an HTTP/2 request's head its HTTP/1.1 form, which is what the gates judge and what upstream may be sent. */
import { METHODS } from 'node:http';
import type { IncomingHttpHeaders } from 'node:http2';
import type { Scheme } from '../../engine/network/hosts.js';
import { ambiguous, Refusal } from '../../engine/refusal.js';
import type { Header } from '../../engine/request/head.js';
import { fieldsOf } from '../io/http2-headers.js';
import type { ReceivedHead } from './exchange.js';

const KNOWN_METHODS = new Set(METHODS);
const METHOD = /^[A-Z][A-Z_-]{0,19}$/;
const TARGET = /^(\*|\/[\x21-\x7e\x80-\xff]*)$/;
const NOT_ASCII = /[\x80-\xff]/g;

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
  const fault = faultOf(method, target, named[':scheme'], scheme);
  const escaped = target.replace(NOT_ASCII, (byte) => `%${byte.charCodeAt(0).toString(16).toUpperCase()}`);
  const rawTarget = escaped === target ? undefined : target;
  return { method, target: escaped, rawTarget, hasUnknownMethod: !KNOWN_METHODS.has(method), headers, fault };
}

/** What HTTP/2 allows, and would mean something else in HTTP/1.1. */
function faultOf(method: string, target: string, scheme: string | undefined, expected: Scheme): Refusal | undefined {
  if (method === 'CONNECT') return new Refusal('operation_not_allowed', 'Not sent: tunnels do not nest.');
  if (!METHOD.test(method))
    return ambiguous('method_override', 'a server could take this method for another. Write it in capitals.');
  if (!TARGET.test(target))
    return ambiguous('path_form', 'the path must begin with a slash, and have no space or control character.');
  if (scheme !== expected)
    return ambiguous('host_mismatch', `this tunnel carries ${expected}, but the request names another scheme.`);
  return undefined;
}
