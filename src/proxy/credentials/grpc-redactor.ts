/**
 * Redacts the body of a gRPC response, message by message. A client may wait for a message before it sends its next, so
 * the end of one cannot be held back. Where a message ends depends on its length alone, and never on a part of a secret.
 */
import { unpack } from '../../engine/request/compression.js';
import { firstFrameLength, framed, messageCodingOf, PREFIX_BYTES } from '../../engine/request/formats/grpc-frames.js';
import { type Header, valuesOf } from '../../engine/request/head.js';
import type { ResponseRedactor } from './response-redactor.js';

/** The most that gRPC's clients take by default. */
const MAX_UNPACKED_BYTES = 4 * 2 ** 20;
const EMPTY = Buffer.alloc(0);

export type BodyRedactor = Pick<ResponseRedactor, 'next' | 'last'>;

/** `headers` are the response's. */
export function bodyRedactorFor(redactor: ResponseRedactor, headers: Header[]): BodyRedactor {
  const isFramed = /^application\/grpc(-web)?(\+|;|$)/i.test(valuesOf(headers, 'content-type').join());
  return isFramed ? new GrpcRedactor(redactor, messageCodingOf(headers)) : redactor;
}

class GrpcRedactor implements BodyRedactor {
  readonly #redactor: ResponseRedactor;
  readonly #coding: string | undefined;
  /** As much of the current message's prefix as has arrived. */
  #prefix: Buffer = EMPTY;
  /** How many bytes of the current message are still to come, once its prefix is whole. */
  #left = 0;
  #compressed: Buffer[] | undefined;

  constructor(redactor: ResponseRedactor, coding: string | undefined) {
    this.#redactor = redactor;
    this.#coding = coding;
  }

  /** Throws at a compressed message that it cannot search. */
  next(chunk: Buffer): Buffer {
    const ready: Buffer[] = [];
    for (let at = 0; at < chunk.length;) {
      const inPrefix = this.#prefix.length < PREFIX_BYTES;
      const piece = chunk.subarray(at, at + (inPrefix ? PREFIX_BYTES - this.#prefix.length : this.#left));
      at += piece.length;
      if (inPrefix) this.#prefix = Buffer.concat([this.#prefix, piece]);
      else this.#left -= piece.length;
      if (this.#prefix.length < PREFIX_BYTES) continue;

      if (inPrefix) this.#begin();
      if (this.#compressed) this.#compressed.push(Buffer.from(inPrefix ? this.#prefix : piece));
      else ready.push(this.#redactor.next(inPrefix ? this.#prefix : piece));
      if (this.#left > 0) continue;
      if (this.#compressed) ready.push(this.#redactor.flush(), this.#searched(Buffer.concat(this.#compressed)));
      [this.#prefix, this.#compressed] = [EMPTY, undefined];
    }
    // Not after each message, so that a copy which crosses the end of one is still found if the label is wrong.
    if (this.#prefix.length === 0) ready.push(this.#redactor.flush());
    return Buffer.concat(ready);
  }

  /** The start of a compressed message is dropped, since it cannot be searched. */
  last(): Buffer {
    return Buffer.concat([this.#redactor.last(), this.#compressed || this.#left === 0 ? this.#prefix : EMPTY]);
  }

  #begin(): void {
    this.#left = firstFrameLength(this.#prefix) - PREFIX_BYTES;
    if (this.#prefix[0] !== 1 || !this.#coding) return;
    if (this.#left > MAX_UNPACKED_BYTES) throw new Error('a compressed message is too large to search for secrets');
    this.#compressed = [];
  }

  /** Many servers compress their answer if the request was compressed, whatever they were asked. So an agent can choose it. */
  #searched(frame: Buffer): Buffer {
    const coding = this.#coding;
    if (coding !== 'gzip' && coding !== 'deflate')
      throw new Error('a compressed message cannot be searched for secrets');
    const message = unpack(frame.subarray(PREFIX_BYTES), coding, MAX_UNPACKED_BYTES);
    const masked = this.#redactor.whole(message);
    return masked === message ? frame : framed(masked);
  }
}
