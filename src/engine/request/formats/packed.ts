/** Identifies a compressed body that goes upstream as it came, so that an approval is of those bytes. */
import { createHash } from 'node:crypto';
import type { Value } from '../fields.js';

export function packedBody(packed: Uint8Array): Value[] {
  // Bytes 4 to 7 of gzip are a time, which Python's changes on each try.
  const timeless = packed[0] === 0x1f && packed[1] === 0x8b ? [packed.subarray(0, 4), packed.subarray(8)] : [packed];
  const sha256 = timeless.reduce((hash, piece) => hash.update(piece), createHash('sha256')).digest('hex');
  return [
    { name: 'body:packed_bytes', isBound: false, json: String(packed.length) },
    { name: 'body:packed_sha256', isBound: false, json: JSON.stringify(sha256), only: 'keyed' },
  ];
}
