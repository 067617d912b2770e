/** Converts headers between HTTP/2 and the HTTP/1.1 form that the rest of the proxy works with. */
import type { Header } from '../../engine/request/head.js';

/** Node refuses to send two lines of any of these. Joined with a comma, they mean the same, and a repeat adds nothing. */
// prettier-ignore
const ONE_LINE = new Set([
  'access-control-allow-credentials', 'access-control-max-age', 'access-control-request-method', 'age', 'authorization',
  'content-encoding', 'content-language', 'content-location', 'content-md5', 'content-range', 'content-type', 'date',
  'dnt', 'etag', 'expires', 'from', 'if-match', 'if-modified-since', 'if-none-match', 'if-range', 'if-unmodified-since',
  'last-modified', 'location', 'max-forwards', 'range', 'referer', 'retry-after', 'tk', 'upgrade-insecure-requests',
  'user-agent', 'x-content-type-options',
]);

/** HTTP/2 has other means for these, and forbids them or puts them in a pseudo-header. */
const HTTP1_ONLY = new Set(['connection', 'host', 'http2-settings', 'transfer-encoding']);

export type Http2Headers = Record<string, string | string[]>;

/** For Node's `request`, `respond` and `sendTrailers`. */
export function http2HeadersOf(headers: Header[]): Http2Headers {
  const converted = Object.create(null) as Http2Headers;
  for (const header of headers) {
    const [name, value] = [header[0].toLowerCase(), withoutTrailingSpace(header[1])];
    if (HTTP1_ONLY.has(name)) continue;
    const earlier = converted[name];
    if (earlier === undefined) converted[name] = value;
    else if (Array.isArray(earlier)) earlier.push(value);
    else if (!ONE_LINE.has(name)) converted[name] = [earlier, value];
    // A coding that is named twice was applied twice.
    else if (earlier !== value || name === 'content-encoding') converted[name] = `${earlier}, ${value}`;
  }
  return converted;
}

/** HTTP/1 ignores it, but in HTTP/2 it makes the field invalid. */
function withoutTrailingSpace(value: string): string {
  let end = value.length;
  while (value[end - 1] === ' ' || value[end - 1] === '\t') end--;
  return value.slice(0, end);
}

/** The fields of a header block as they arrived, less the pseudo-headers. */
export function fieldsOf(raw: string[]): Header[] {
  const fields: Header[] = [];
  for (let index = 0; index < raw.length; index += 2) {
    if (!raw[index]!.startsWith(':')) fields.push([raw[index]!, raw[index + 1]!]);
  }
  return fields;
}
