/** Reads the DATA frames of an HTTP/2 stream, from an agent or from upstream. */
import type { Http2Stream } from 'node:http2';
import { Readable } from 'node:stream';
import type { Header } from '../../engine/request/head.js';
import { fieldsOf } from './http2-headers.js';

/** With this much unread, the peer's flow-control window is no longer renewed. */
const MAX_UNREAD_BYTES = 64 * 1024;
const EMPTY = Buffer.alloc(0);

/**
 * Takes over from the stream's own readable side, which has two faults for a proxy. It ends normally when the stream is
 * reset, so half a body would pass for a whole one. And each unread frame keeps alive the whole buffer that it arrived
 * in, so a window filled with one-byte frames would take gigabytes.
 *
 * This ends only at END_STREAM, and copies unread frames into one buffer. After a reset it stays silent: its owner
 * learns of that from the stream's `close`.
 */
export class Http2Data extends Readable {
  /** Whether END_STREAM has arrived. */
  isComplete = false;
  trailers: Header[] = [];
  readonly #stream: Http2Stream;
  #gathered: Buffer = EMPTY;
  #gatheredLength = 0;
  #isWanted = false;

  constructor(stream: Http2Stream) {
    super({ highWaterMark: 0 });
    this.#stream = stream;
    // Frames that came in the same read as the connection's preface have been pushed already.
    if (stream.readableLength > 0) this.#gather(stream.read() as Buffer);
    stream.on('end', () => this.#noteEnd());
    stream.on('trailers', (_named, _flags, raw?: string[]) => (this.trailers = fieldsOf(raw!)));

    const push = stream.push.bind(stream);
    stream.push = (chunk: Buffer | null): boolean => {
      if (chunk) return this.#receive(chunk);
      this.#noteEnd();
      return push(null);
    };
    stream.resume();
  }

  get unreadLength(): number {
    return this.#gatheredLength + this.readableLength;
  }

  /** Removes and returns all that has arrived and is not yet read. The stream is of no use afterwards. */
  takeUnread(): Buffer {
    if (this.readableLength === 0) return this.#takeGathered();
    const pushed = this.removeAllListeners('data').read(this.readableLength) as Buffer;
    return Buffer.concat([pushed, (this.read() as Buffer | null) ?? EMPTY, this.#takeGathered()]);
  }

  #takeGathered(): Buffer {
    const unread = this.#gathered.subarray(0, this.#gatheredLength);
    [this.#gathered, this.#gatheredLength] = [EMPTY, 0];
    return unread;
  }

  override _read(): void {
    this.#isWanted = this.#gatheredLength === 0;
    if (!this.#isWanted) return void this.push(this.#takeGathered());
    if (this.isComplete) this.push(null);
    // Node renews the window from here on, until `#receive` returns false.
    else if (!this.#stream.closed) this.#stream._read(0);
  }

  #noteEnd(): void {
    if (this.isComplete || this.#stream.closed) return;
    this.isComplete = true;
    if (this.#isWanted) this.push(null);
  }

  #receive(chunk: Buffer): boolean {
    if (chunk.length === 0) return true;
    if (this.#isWanted) {
      this.#isWanted = false;
      this.push(chunk);
    } else {
      this.#gather(chunk);
    }
    return this.#gatheredLength < MAX_UNREAD_BYTES;
  }

  #gather(chunk: Buffer): void {
    const length = this.#gatheredLength + chunk.length;
    if (length > this.#gathered.length) {
      const larger = Buffer.allocUnsafe(Math.max(length, this.#gathered.length * 2));
      this.#gathered.copy(larger, 0, 0, this.#gatheredLength);
      this.#gathered = larger;
    }
    this.#gatheredLength += chunk.copy(this.#gathered, this.#gatheredLength);
  }
}
