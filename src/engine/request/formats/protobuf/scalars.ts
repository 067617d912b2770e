/** Turns a protobuf scalar into JSON text, and rejects one that decoders would cut or repair in different ways. */
import { isUtf8 } from 'node:buffer';
import type { ScalarType } from '../../../proto-schema.js';
import { FIXED_32, FIXED_64, LENGTH_DELIMITED, VARINT, WireError, type WireValue } from './wire.js';

interface Scalar {
  wireType: number;
  /** Throws a WireError whose message follows the field's name. */
  read(value: WireValue): string;
}

const varint = (read: (value: bigint) => bigint | boolean): Scalar => ({
  wireType: VARINT,
  read: (value) => String(read(value as bigint)),
});

const inBytes = (wireType: number, read: (bytes: Buffer) => string | number | bigint): Scalar => ({
  wireType,
  read: (value) => String(read(value as Buffer)),
});

function within(value: bigint, least: bigint, limit: bigint): bigint {
  if (value < least || value >= limit) throw new WireError('is out of range for its type');
  return value;
}

const zigzag = (value: bigint): bigint => (value >> 1n) ^ -(value & 1n);

export function jsonOfDouble(value: number): string {
  return Object.is(value, -0) ? '-0' : Number.isFinite(value) ? String(value) : `"${value}"`;
}

/** With the fewest digits that give the same 32 bits, so that 0.1 does not read as 0.10000000149011612. */
export function jsonOfFloat(value: number): string {
  for (let digits = 1; digits <= 9 && value !== 0 && !Number.isInteger(value); digits++) {
    const shorter = Number(value.toPrecision(digits));
    if (Math.fround(shorter) === value) return jsonOfDouble(shorter);
  }
  return jsonOfDouble(value);
}

function jsonOfText(bytes: Buffer): string {
  if (!isUtf8(bytes)) throw new WireError('is not UTF-8');
  const text = bytes.toString();
  if (text.startsWith('\uFEFF')) throw new WireError('starts with a byte order mark, which only some decoders drop');
  return JSON.stringify(text);
}

export const SCALARS: Record<ScalarType, Scalar> = {
  int32: varint((value) => within(BigInt.asIntN(64, value), -(2n ** 31n), 2n ** 31n)),
  int64: varint((value) => BigInt.asIntN(64, value)),
  uint32: varint((value) => within(value, 0n, 2n ** 32n)),
  uint64: varint((value) => value),
  sint32: varint((value) => zigzag(within(value, 0n, 2n ** 32n))),
  sint64: varint(zigzag),
  bool: varint((value) => within(value, 0n, 2n) === 1n),
  fixed32: inBytes(FIXED_32, (bytes) => bytes.readUInt32LE()),
  sfixed32: inBytes(FIXED_32, (bytes) => bytes.readInt32LE()),
  float: inBytes(FIXED_32, (bytes) => jsonOfFloat(bytes.readFloatLE())),
  fixed64: inBytes(FIXED_64, (bytes) => bytes.readBigUInt64LE()),
  sfixed64: inBytes(FIXED_64, (bytes) => bytes.readBigInt64LE()),
  double: inBytes(FIXED_64, (bytes) => jsonOfDouble(bytes.readDoubleLE())),
  string: inBytes(LENGTH_DELIMITED, jsonOfText),
  bytes: inBytes(LENGTH_DELIMITED, (bytes) => `"${bytes.toString('base64')}"`),
};
