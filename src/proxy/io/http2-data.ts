/** Reads the DATA frames of an HTTP/2 stream, from an agent or from upstream. */
import type { Http2Stream } from 'node:http2';
import type { Header } from '../../engine/request/head.js';
import { fieldsOf } from './http2-headers.js';

/** With this much unread, the peer's flow-control window is no longer renewed. */
const MAX_UNREAD_BYTES = 64 * 1024;
const EMPTY = Buffer.alloc(0);

export interface DataReader {
  /** Returns false to get no more until the next `flowTo`. */
  onData(chunk: Buffer): boolean;
  /** Called at END_STREAM, and never after a reset. */
  onEnd(): void;
}

/**
 * Takes over from the stream's own readable side, which has two faults for a proxy. It ends normally when the stream is
 * reset, so half a body would pass for a whole one. And each unread frame keeps alive the whole buffer that it arrived
 * in, so a window filled with one-byte frames would take gigabytes. Here unread frames are copied into one buffer.
 */
export class Http2Data {
  /** Whether END_STREAM has arrived. */
  isComplete: boolean;
  trailers: Header[] = [];
  unreadLength = 0;
  readonly #stream: Http2Stream;
  #unread: Buffer = EMPTY;
  /** Undefined while nobody wants more. */
  #reader: DataReader | undefined;
  #hasEnded = false;

  constructor(stream: Http2Stream) {
    this.#stream = stream;
    // Frames that came in the same read as the connection's preface have been pushed already.
    this.isComplete = (stream as unknown as { _readableState: { ended: boolean } })._readableState.ended;
    if (stream.readableLength > 0) this.#gather(stream.read() as Buffer);
    stream.on('trailers', (_named, _flags, raw?: string[]) => (this.trailers = fieldsOf(raw!)));

    const { push } = Object.getPrototypeOf(stream) as { push: (chunk: null) => boolean };
    // Node resets a stream that has been answered if it thinks that nobody will read it.
    stream.pause().push = (chunk: Buffer | null): boolean => {
      if (chunk) return this.#receive(chunk);
      this.isComplete ||= !stream.closed;
      this.#endIfComplete();
      return push.call(stream, null);
    };
  }

  /** Whether the stream has ended with neither data nor trailers. Ask before reading any. */
  get isEmpty(): boolean {
    return this.isComplete && this.unreadLength + this.trailers.length === 0;
  }

  /** Gives `reader` what is unread, and then each frame as it arrives. */
  flowTo(reader: DataReader): void {
    this.#reader = undefined;
    if (this.unreadLength > 0 && !reader.onData(this.takeUnread())) return;
    this.#reader = reader;
    this.#endIfComplete();
    // Node renews the window from here on, until `#receive` returns false.
    if (!this.isComplete && !this.#stream.closed) this.#stream._read(0);
  }

  takeUnread(): Buffer {
    const unread = this.#unread.subarray(0, this.unreadLength);
    this.#unread = EMPTY;
    this.unreadLength = 0;
    return unread;
  }

  #receive(chunk: Buffer): boolean {
    if (!this.#reader) this.#gather(chunk);
    else if (chunk.length > 0 && !this.#reader.onData(chunk)) this.#reader = undefined;
    return this.unreadLength < MAX_UNREAD_BYTES;
  }

  #gather(chunk: Buffer): void {
    const length = this.unreadLength + chunk.length;
    if (length > this.#unread.length) {
      const larger = Buffer.allocUnsafe(Math.max(length, this.#unread.length * 2));
      this.#unread.copy(larger, 0, 0, this.unreadLength);
      this.#unread = larger;
    }
    this.unreadLength += chunk.copy(this.#unread, this.unreadLength);
  }

  #endIfComplete(): void {
    const reader = this.#reader;
    if (!reader || !this.isComplete || this.#hasEnded) return;
    this.#hasEnded = true;
    // Node reports trailers a tick after the END_STREAM that came with them.
    process.nextTick(() => reader.onEnd());
  }
}
