/** Identifies a compressed body that goes upstream as it came, and shows what a server would find if it did not unpack it. */
import { createHash } from 'node:crypto';
import type { Value } from '../fields.js';
import { withoutNuls } from '../text.js';

/** More readable text than compressed bytes have by chance. */
const TEXT = /[\t\n\r -~]{16}[\t\n\r -~]*/g;
const PAIR_OR_TEXT = new RegExp(String.raw`[&;][\w.%[\]-]{1,256}=[ -~]*|${TEXT.source}`, 'g');
const GZIP_START = Buffer.from([0x1f, 0x8b]);

export function packedBody({ buffer, byteOffset, byteLength }: Uint8Array, unpacked: Buffer, type: string): Value[] {
  const packed = Buffer.from(buffer, byteOffset, byteLength);
  // Bytes 4 to 7 of gzip are a time, which Python's changes on each try.
  const timeless = packed.subarray(0, 2).equals(GZIP_START) ? [packed.subarray(0, 4), packed.subarray(8)] : [packed];
  const sha256 = timeless.reduce((hash, piece) => hash.update(piece), createHash('sha256')).digest('hex');
  const keyed: Value = { name: 'body:packed_sha256', isBound: false, json: JSON.stringify(sha256), only: 'keyed' };

  const readable = /urlencoded|^$/i.test(type) ? PAIR_OR_TEXT : TEXT;
  const text = aroundStored(packed, unpacked)
    .flatMap((piece) => withoutNuls(piece).toString('latin1').match(readable) ?? [])
    .join(' … ');
  return text === '' ? [keyed] : [keyed, { name: 'body:packed', isBound: false, json: JSON.stringify(text) }];
}

/** Deflate may store a short body as it is, after its length. That is shown already, with its secrets hidden by name. */
function aroundStored(packed: Buffer, unpacked: Buffer): Buffer[] {
  const { length } = unpacked;
  if (length >= 2 ** 16) return [packed];
  const block = Buffer.concat([Buffer.from([length, length >> 8, ~length, ~length >> 8]), unpacked]);
  const at = packed.indexOf(block);
  return at === -1 ? [packed] : [packed.subarray(0, at), packed.subarray(at + block.length)];
}
