/** Reads protobuf's wire format, in which a message is a series of numbered values with no names and hardly any types. */

export const VARINT = 0;
export const FIXED_64 = 1;
export const LENGTH_DELIMITED = 2;
export const FIXED_32 = 5;

const LONGEST_VARINT = 10;

/**
 * The message says what is wrong, as a clause: "a number is cut short". It has no stack, since a reader that guesses may
 * meet a hundred thousand of these in one body.
 */
export class WireError implements Error {
  readonly name = 'WireError';
  constructor(readonly message: string) {}
}

export type WireValue = bigint | Buffer;

export class WireReader {
  readonly #bytes: Buffer;
  readonly #takesPadding: boolean;
  #at = 0;

  /** Decoders differ in how much padding they take in a number, so only a reader that merely lists values takes any. */
  constructor(bytes: Buffer, { takesPadding = false } = {}) {
    this.#bytes = bytes;
    this.#takesPadding = takesPadding;
  }

  get isDone(): boolean {
    return this.#at >= this.#bytes.length;
  }

  field(): { number: number; wireType: number; value: WireValue } {
    const tag = this.#varint();
    // Some decoders drop the high bits of a longer tag, and would read another field.
    if (tag >= 2n ** 32n) throw new WireError('a field number is out of range');
    const wireType = Number(tag % 8n);
    return { number: Number(tag / 8n), wireType, value: this.value(wireType) };
  }

  value(wireType: number): WireValue {
    if (wireType === VARINT) return this.#varint();
    if (wireType === LENGTH_DELIMITED) return this.#take(Number(this.#varint()));
    if (wireType === FIXED_64 || wireType === FIXED_32) return this.#take(wireType === FIXED_64 ? 8 : 4);
    throw new WireError(wireType < FIXED_32 ? 'it has a group, which is not read' : `it has the wire type ${wireType}`);
  }

  #take(length: number): Buffer {
    if (length > this.#bytes.length - this.#at) throw new WireError('a value is cut short');
    return this.#bytes.subarray(this.#at, (this.#at += length));
  }

  #varint(): bigint {
    let value = 0n;
    for (let count = 0; count < LONGEST_VARINT; count++) {
      const byte = this.#bytes[this.#at++];
      if (byte === undefined) throw new WireError('a number is cut short');
      value |= BigInt(byte & 0x7f) << BigInt(7 * count);
      if (byte >= 0x80) continue;
      if (this.#takesPadding) return value;
      if (byte === 0 && count > 0) throw new WireError('a number is written with more bytes than it needs');
      if (value < 2n ** 64n) return value;
      break;
    }
    throw new WireError('a number has more than 64 bits');
  }
}
