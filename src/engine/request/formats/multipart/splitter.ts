/** Splits multipart/form-data into its parts as it arrives, and holds no more of it than one part's headers. */
import { MAX_VALUES, pastLimit } from '../../fields.js';
import { fault, type PartHead, partHeadOf } from './labels.js';

const MAX_HEAD_BYTES = 2048;
const CRLF = '\r\n';

/** Takes the content of one part. */
export interface PartReceiver {
  write(chunk: Buffer): void;
  end(size: number): void;
}

/**
 * Parsers differ over a boundary that follows a bare line feed, or is not alone on its line, and over text outside the
 * parts. So the boundary may appear only where it divides two parts, and nothing may come before or after them.
 */
export class PartSplitter {
  readonly #mark: Buffer;
  readonly #begin: (head: PartHead) => PartReceiver;
  /** The bytes that cannot be judged until more arrive. The first boundary is given the line end that the others have. */
  #held: Buffer = Buffer.from(CRLF);
  #state: 'content' | 'head' | 'closed' = 'content';
  #part: { head: PartHead; receiver: PartReceiver; size: number } | undefined;
  #count = 0;

  constructor(boundary: string, begin: (head: PartHead) => PartReceiver) {
    this.#mark = Buffer.from(`--${boundary}`);
    this.#begin = begin;
  }

  write(chunk: Buffer): void {
    let rest: Buffer = Buffer.concat([this.#held, chunk]);
    for (let before; before !== this.#state && this.#state !== 'closed';) {
      before = this.#state;
      rest = rest.subarray(before === 'head' ? this.#readHead(rest) : this.#readContent(rest));
    }
    if (this.#state === 'closed' && !CRLF.startsWith(rest.toString('latin1', 0, 3)))
      throw fault('something follows its last boundary');
    this.#held = rest;
  }

  end(): void {
    if (this.#state !== 'closed' || this.#held.length === 1) throw fault('it does not end with its closing boundary');
  }

  /** Returns the number of bytes that it used, as `#readHead` does. */
  #readContent(bytes: Buffer): number {
    const at = bytes.indexOf(this.#mark);
    if (at === -1) return this.#pass(bytes.subarray(0, -(this.#mark.length + 1)));
    if (at < 2 || bytes.toString('latin1', at - 2, at) !== CRLF) throw this.#strayBoundary();
    const passed = this.#pass(bytes.subarray(0, at - 2));
    const end = at + this.#mark.length + 2;
    if (end > bytes.length) return passed;

    const after = bytes.toString('latin1', end - 2, end);
    if (after !== CRLF && (after !== '--' || !this.#part)) throw this.#strayBoundary();
    this.#endPart();
    this.#state = after === CRLF ? 'head' : 'closed';
    return end;
  }

  #pass(content: Buffer): number {
    if (content.length === 0) return 0;
    if (!this.#part) throw this.#strayBoundary();
    this.#part.size += content.length;
    this.#part.receiver.write(content);
    return content.length;
  }

  #endPart(): void {
    if (!this.#part) return;
    const { head, receiver, size } = this.#part;
    if ((head.length ?? size) !== size) throw fault(`part ${this.#count} does not have the length that it states`);
    receiver.end(size);
  }

  #readHead(bytes: Buffer): number {
    const end = bytes.subarray(0, MAX_HEAD_BYTES).indexOf(CRLF + CRLF);
    if (end === -1 && bytes.length < MAX_HEAD_BYTES) return 0;
    if (end === -1) throw fault(`the headers of part ${this.#count + 1} do not end within ${MAX_HEAD_BYTES} bytes`);
    if (++this.#count > MAX_VALUES) throw pastLimit(MAX_VALUES, 'values');
    const lines = bytes.subarray(0, end);
    if (lines.includes(this.#mark)) throw this.#strayBoundary();
    const head = partHeadOf(lines, this.#count);
    this.#part = { head, receiver: this.#begin(head), size: 0 };
    this.#state = 'content';
    return end + 4;
  }

  #strayBoundary(): Error {
    if (this.#count === 0) return fault('it does not begin with its boundary, a CRLF and a part');
    return fault(`its boundary is inside part ${this.#count}, or is not alone between two CRLFs`);
  }
}

export interface Part extends PartHead {
  content: Buffer;
}

export function partsOf(bytes: Buffer, boundary: string): Part[] {
  const parts: Part[] = [];
  const splitter = new PartSplitter(boundary, (head) => {
    const part = { ...head, content: bytes.subarray(0, 0) };
    // A body that is written in one piece gives each part's content in one piece.
    return { write: (content) => (part.content = content), end: () => parts.push(part) };
  });
  splitter.write(bytes);
  splitter.end();
  return parts;
}
