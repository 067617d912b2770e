/** Converts between header pairs and the forms that Node uses. */
import { type Header, tokensOf, valuesOf } from '../../engine/request/head.js';

export function pairsOf(raw: string[]): Header[] {
  const pairs: Header[] = [];
  for (let index = 0; index < raw.length; index += 2) pairs.push([raw[index]!, raw[index + 1]!]);
  return pairs;
}

/** The same as `headers.flat()`, at a tenth of the cost. */
export function rawOf(headers: Header[]): string[] {
  const raw: string[] = [];
  for (const header of headers) raw.push(header[0], header[1]);
  return raw;
}

/** Whether nothing but the closing of its connection marks the end of an HTTP/1 response's body. */
export function endsByClosing(headers: Header[]): boolean {
  return (
    valuesOf(headers, 'content-length').length === 0 && tokensOf(headers, 'transfer-encoding').at(-1) !== 'chunked'
  );
}

/** Serialises the head of an HTTP/1 message. */
export function headOf(firstLine: string, headers: Header[]): Buffer {
  return Buffer.from([firstLine, ...headers.map((header) => header.join(': ')), '', ''].join('\r\n'), 'latin1');
}

export const CONNECTED = 'HTTP/1.1 200 Connection established\r\n\r\n';
