/** Unpacks compressed bytes, up to a limit, and rejects any that two decoders could unpack differently. */
import { brotliDecompressSync, crc32, inflateRawSync, inflateSync } from 'node:zlib';
import { ambiguous, quoted, Refusal } from '../refusal.js';
import { pastLimit } from './fields.js';
import { type Header, type RequestHead, tokensOf, withoutHeaders } from './head.js';

export type Coding = 'gzip' | 'deflate' | 'br';

const CODINGS = new Map<string, Coding>([
  ['gzip', 'gzip'],
  ['x-gzip', 'gzip'],
  ['deflate', 'deflate'],
  ['br', 'br'],
]);

const CHECKSUM = /^(content-md5|(content-|repr-)?digest|x-goog-hash|x-amz-checksum-.*)$/i;

const GZIP_FLAGS = { headerCrc: 2, extra: 4, name: 8, comment: 16, reserved: 0xe0 };
const GZIP_HEADER_BYTES = 10;
const GZIP_TRAILER_BYTES = 8;

function unreadable(cause: string): Refusal {
  return ambiguous('malformed_body', `its compressed body cannot be checked: ${cause}. Send it uncompressed.`);
}

/** Undefined if the body is not compressed. Rejects a coding that `unpack` does not know, or more than one. */
export function codingOf(headers: Header[]): Coding | undefined {
  const tokens = tokensOf(headers, 'content-encoding');
  if (tokens.every((token) => token === 'identity')) return undefined;
  const coding = CODINGS.get(tokens.join());
  if (coding) return coding;
  throw unreadable(`its Content-Encoding is ${quoted(tokens.join(', '))}, and not one of gzip, deflate and br`);
}

/** The head that describes the body once it is unpacked. */
export function unpackedHead(head: RequestHead): RequestHead {
  return { ...head, headers: withoutHeaders(head.headers, ['content-encoding']) };
}

/** For a body that goes upstream unpacked, where a checksum of the compressed bytes would fail after the approval. */
export function rejectChecksums(headers: Header[]): void {
  const [name] = headers.find(([each]) => CHECKSUM.test(each)) ?? [];
  if (name !== undefined) throw unreadable(`it would be sent unpacked, and no longer match its ${name} header`);
}

/** `bytes` must be exactly one stream. Unpacking stops as soon as it has given more than `limit` bytes. */
export function unpack(bytes: Buffer, coding: Coding, limit: number): Buffer {
  try {
    if (coding === 'gzip') return gunzip(bytes, limit);
    return wholeStream(coding === 'br' ? brotliDecompressSync : inflateSync, bytes, limit);
  } catch (error) {
    if (error instanceof Refusal) throw error;
    if ((error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE') throw pastLimit(limit, 'bytes once unpacked');
    throw unreadable(`it is not valid ${coding === 'deflate' ? 'deflate with a zlib header' : coding}`);
  }
}

function wholeStream(decode: (bytes: Buffer, options: object) => unknown, bytes: Buffer, limit: number): Buffer {
  // With `info`, zlib also says how much of its input it used.
  const decoded = decode(bytes, { info: true, maxOutputLength: limit, chunkSize: 64 * 1024 });
  const { buffer, engine } = decoded as { buffer: Buffer; engine: { bytesWritten: number } };
  if (engine.bytesWritten !== bytes.length) throw unreadable('more bytes follow its first compressed stream');
  return buffer;
}

/** zlib's own gunzip joins several members into one, where some servers stop after the first. */
function gunzip(bytes: Buffer, limit: number): Buffer {
  const end = bytes.length - GZIP_TRAILER_BYTES;
  const unpacked = wholeStream(inflateRawSync, bytes.subarray(gzipHeaderLength(bytes), end), limit);
  if (bytes.readUInt32LE(end) === crc32(unpacked) && bytes.readUInt32LE(end + 4) === unpacked.length) return unpacked;
  throw unreadable('its checksum is wrong');
}

/** See RFC 1952. Throws if the header is malformed or cut short. */
function gzipHeaderLength(bytes: Buffer): number {
  const flags = bytes.readUInt8(3);
  if (bytes.readUIntBE(0, 3) !== 0x1f8b08 || flags & GZIP_FLAGS.reserved) throw new Error('not a gzip header');
  let length = GZIP_HEADER_BYTES;
  if (flags & GZIP_FLAGS.extra) length += 2 + bytes.readUInt16LE(length);
  for (const text of [GZIP_FLAGS.name, GZIP_FLAGS.comment]) {
    if (flags & text) length = bytes.indexOf(0, length) + 1 || bytes.length;
  }
  if (!(flags & GZIP_FLAGS.headerCrc)) return length;
  if (bytes.readUInt16LE(length) !== (crc32(bytes.subarray(0, length)) & 0xffff)) throw new Error('a wrong checksum');
  return length + 2;
}
