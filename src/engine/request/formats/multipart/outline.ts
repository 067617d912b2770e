/**
 * Makes the outline of an upload that is too large for memory: the same form, with each file's size and hash in place of
 * its content.
 */
import { createHash } from 'node:crypto';
import { pastLimit } from '../../fields.js';
import { formBoundaryOf, linesOf, type PartHead } from './labels.js';
import { type PartReceiver, PartSplitter } from './splitter.js';

export interface FileDigest {
  size: number;
  sha256: string;
}

/** Reads what an outline has in place of a file's content. */
export function digestIn(content: Buffer): FileDigest {
  return JSON.parse(content.toString()) as FileDigest;
}

export class Outliner {
  readonly #boundary: string;
  readonly #splitter: PartSplitter;
  readonly #limit: number;
  readonly #reserve: (bytes: number) => void;
  #outline = Buffer.alloc(0);
  #length = 0;

  /** The outline may have `limit` bytes. `reserve` is called before more memory is taken for it, and may throw. */
  constructor(contentType: string, limit: number, reserve: (bytes: number) => void) {
    this.#boundary = formBoundaryOf(contentType);
    this.#splitter = new PartSplitter(this.#boundary, (head) => this.#begin(head));
    this.#limit = limit;
    this.#reserve = reserve;
  }

  write(chunk: Buffer): void {
    this.#splitter.write(chunk);
  }

  end(): Buffer {
    this.#splitter.end();
    this.#add(Buffer.from(`--${this.#boundary}--`));
    return this.#outline.subarray(0, this.#length);
  }

  #begin(head: PartHead): PartReceiver {
    this.#add(Buffer.from(`--${this.#boundary}\r\n${linesOf(head)}\r\n`));
    if (head.filename === undefined)
      return { write: (text) => this.#add(text), end: () => this.#add(Buffer.from('\r\n')) };
    const hash = createHash('sha256');
    return {
      write: (content) => hash.update(content),
      end: (size) => this.#add(Buffer.from(`${JSON.stringify({ size, sha256: hash.digest('hex') })}\r\n`)),
    };
  }

  /** Copies the bytes, since keeping a few would keep the whole chunk in which they came. */
  #add(bytes: Buffer): void {
    const needed = this.#length + bytes.length;
    if (needed > this.#limit) throw pastLimit(this.#limit, 'bytes apart from its files');
    if (needed > this.#outline.length) {
      const size = Math.min(this.#limit, 2 * needed);
      this.#reserve(size - this.#outline.length);
      this.#outline = Buffer.concat([this.#outline], size);
    }
    this.#length += bytes.copy(this.#outline, this.#length);
  }
}
