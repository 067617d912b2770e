const STAR = 0x2a;

/** Stars out literal echoes of secrets in one answer. The length stays the same, so its framing still holds. */
export class ResponseRedactor {
  readonly #secrets: Buffer[];
  /** The end of what has come, kept back because the next chunk could make it a secret. */
  #kept: Buffer = Buffer.alloc(0);
  /** How much of that already belongs to one. */
  #starred = 0;

  constructor(secrets: string[]) {
    this.#secrets = secrets.map((secret) => Buffer.from(secret));
  }

  /** For a header, which comes whole. */
  whole(bytes: Buffer): Buffer {
    return this.#star(bytes, 0, bytes.length).masked;
  }

  /** What may be passed on now. Only a possible beginning of a secret waits, so a stream of events is not held up. */
  next(chunk: Buffer): Buffer {
    const bytes = this.#kept.length > 0 ? Buffer.concat([this.#kept, chunk]) : chunk;
    const end = Math.min(bytes.length, ...this.#secrets.map((secret) => beginningOf(secret, bytes)));
    const { masked, reach } = this.#star(bytes, this.#starred, end);
    this.#kept = Buffer.from(bytes.subarray(end));
    this.#starred = Math.max(0, reach - end);
    return masked.subarray(0, end);
  }

  /** What was kept back, once the answer is complete. */
  last(): Buffer {
    return this.#star(this.#kept, this.#starred, this.#kept.length).masked;
  }

  async *over(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
    for await (const chunk of chunks) yield this.next(chunk);
    yield this.last();
  }

  /** Stars the first `already` bytes, and every secret that begins before `end`. `reach` is where the stars stop. */
  #star(bytes: Buffer, already: number, end: number): { masked: Buffer; reach: number } {
    let masked = already > 0 ? Buffer.from(bytes).fill(STAR, 0, already) : undefined;
    let reach = already;
    for (const secret of this.#secrets) {
      for (let at = bytes.indexOf(secret); at !== -1 && at < end; at = bytes.indexOf(secret, at + 1)) {
        (masked ??= Buffer.from(bytes)).fill(STAR, at, at + secret.length);
        reach = Math.max(reach, at + secret.length);
      }
    }
    return { masked: masked ?? bytes, reach };
  }
}

/** Where `bytes` ends in an unfinished `secret`, or its length if it does not. */
function beginningOf(secret: Buffer, bytes: Buffer): number {
  for (let at = Math.max(0, bytes.length - secret.length + 1); at < bytes.length; at++) {
    if (bytes[at] === secret[0] && secret.compare(bytes, at, bytes.length, 0, bytes.length - at) === 0) return at;
  }
  return bytes.length;
}
