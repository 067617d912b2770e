/**
 * Replaces secrets with asterisks where upstream repeats them in a response.
 *
 * An agent can choose much of what an API answers. If the framing or the timing of a response depended on how much of a
 * secret its text matches, the agent could guess the secret a byte at a time. So nothing here reacts to part of one.
 */
import { timingSafeEqual } from 'node:crypto';

const STAR = 0x2a;

/** A secret is found by its last four bytes, so it must have at least that many. */
export const MIN_SECRET_BYTES = 4;

const FILTER_BITS = 12;
const slotOf = (lastFour: number): number => Math.imul(lastFour, 0x9e3779b1) >>> (32 - FILTER_BITS);

/** Marks the bytes that keys and their encodings usually consist of. */
const USUAL_BYTES = Uint8Array.from({ length: 256 }, (_, byte) =>
  Number(/[\w+/=.~%:\\-]/.test(String.fromCharCode(byte))),
);

/** Kept because a token can be long, and serves many responses. */
const unusualBytes = new WeakMap<Buffer, Uint8Array>();

function unusualBytesOf(secret: Buffer): Uint8Array {
  if (!unusualBytes.has(secret))
    unusualBytes.set(secret, Uint8Array.from(new Set(secret.filter((byte) => !USUAL_BYTES[byte]))));
  return unusualBytes.get(secret)!;
}

/** Redacts one response. It finds only exact copies, and keeps the length the same so that the framing stays valid. */
export class ResponseRedactor {
  readonly #secrets: Buffer[];
  /** Marks the slot of each secret's last four bytes, so that one pass over a chunk finds them all. */
  readonly #filter = new Uint8Array(2 ** FILTER_BITS);
  readonly #mayBeInSecret = USUAL_BYTES.slice();
  readonly #longest: number;
  /** The last bytes received, held back because the next chunk could make them part of a secret. */
  #held: Buffer = Buffer.alloc(0);
  /** The same bytes, with what is already known to be a secret masked. */
  #heldMasked: Buffer = this.#held;

  constructor(secrets: Buffer[]) {
    this.#secrets = secrets;
    this.#longest = Math.max(0, ...secrets.map(({ length }) => length));
    for (const secret of secrets) {
      this.#filter[slotOf(secret.readInt32BE(secret.length - MIN_SECRET_BYTES))] = 1;
      // This shows whether a secret has some unusual character, such as a space, but not where.
      for (const byte of unusualBytesOf(secret)) this.#mayBeInSecret[byte] = 1;
    }
  }

  /** Redacts bytes that arrive in one piece, such as a header. */
  whole(bytes: Buffer): Buffer {
    return this.#mask(bytes, undefined);
  }

  /**
   * Returns the bytes that can be sent on now. It holds back the last word, whatever that is. An event or a line of JSON
   * ends in a line break, so such streams are not delayed.
   */
  next(chunk: Buffer): Buffer {
    const isJoined = this.#held.length > 0;
    const bytes = isJoined ? Buffer.concat([this.#held, chunk]) : chunk;
    const masked = this.#mask(bytes, isJoined && !this.#heldMasked.equals(this.#held) ? this.#heldMasked : undefined);
    let end = bytes.length;
    while (end > 0 && bytes.length - end < this.#longest - 1 && this.#mayBeInSecret[bytes[end - 1]!]) end--;
    this.#held = Buffer.from(bytes.subarray(end));
    this.#heldMasked = Buffer.from(masked.subarray(end));
    return masked.subarray(0, end);
  }

  /** Returns the held-back bytes. Call this when the response is complete. */
  last(): Buffer {
    return this.#heldMasked;
  }

  /** Releases the held-back bytes, at a point where the response's own framing says that no secret can go on. */
  flush(): Buffer {
    const held = this.#heldMasked;
    this.#held = this.#heldMasked = Buffer.alloc(0);
    return held;
  }

  async *over(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
    for await (const chunk of chunks) yield this.next(chunk);
    yield this.last();
  }

  /** `beginning` is the start of `bytes` as it was masked before. */
  #mask(bytes: Buffer, beginning: Buffer | undefined): Buffer {
    let masked = beginning && Buffer.concat([beginning, bytes.subarray(beginning.length)]);
    const filter = this.#filter;
    for (let end = 1, lastFour = 0; end <= bytes.length; end++) {
      lastFour = (lastFour << 8) | bytes[end - 1]!;
      if (filter[slotOf(lastFour)] === 0) continue;
      for (const secret of this.#secrets) {
        const start = end - secret.length;
        if (start < 0 || secret.readInt32BE(secret.length - MIN_SECRET_BYTES) !== lastFour) continue;
        if (timingSafeEqual(bytes.subarray(start, end), secret)) (masked ??= Buffer.from(bytes)).fill(STAR, start, end);
      }
    }
    return masked ?? bytes;
  }
}
