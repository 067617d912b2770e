/** Serves HTTP/2 inside a tunnel, and turns each stream into an `Exchange`. */
import { createServer, type IncomingHttpHeaders, type ServerHttp2Session, type ServerHttp2Stream } from 'node:http2';
import type { Socket } from 'node:net';
import { Http2Data } from '../io/http2-data.js';
import type { Tunnel } from './exchange.js';
import { Http2Exchange } from './http2-exchange.js';
import { http1HeadOf } from './http2-head.js';

export const MAX_HEAD_BYTES = 64 * 1024;

/** This also frees a connection that nghttp2 has given up on, which Node neither reads nor closes. */
const IDLE_TIMEOUT_MS = 60_000;
const MAX_STREAMS = 256;
/** The most that a client can send on one stream before the proxy has read any. */
const STREAM_WINDOW_BYTES = 256 * 1024;

/**
 * Node and nghttp2 enforce these limits, and add one on resets: they close a connection after 1,000 in a burst, or more
 * than 33 a second after that.
 */
export class Http2Server {
  readonly #sessions = new Set<ServerHttp2Session>();
  readonly #server = createServer({
    settings: {
      maxConcurrentStreams: MAX_STREAMS,
      maxHeaderListSize: MAX_HEAD_BYTES,
      initialWindowSize: STREAM_WINDOW_BYTES,
    },
    // Each field counts for at least 32 bytes, so the size is the limit that applies.
    maxHeaderListPairs: MAX_HEAD_BYTES / 32,
    maxSendHeaderBlockLength: 8 * MAX_HEAD_BYTES,
    // In megabytes. Past it, Node would refuse new streams for what their siblings have queued.
    maxSessionMemory: MAX_STREAMS,
  });
  #isClosing = false;

  /** `socket` is the tunnel's own, or the TLS inside it. */
  serve(socket: Socket, tunnel: Tunnel, begin: (exchange: Http2Exchange) => void, isIdle: () => boolean): void {
    this.#server.once('session', (session: ServerHttp2Session) => {
      this.#sessions.add(session);
      session.once('close', () => this.#sessions.delete(session));
      session.setLocalWindowSize(16 * STREAM_WINDOW_BYTES);
      const idle = setTimeout(() => (isIdle() ? session.destroy() : idle.refresh()), IDLE_TIMEOUT_MS).unref();
      socket.once('close', () => clearTimeout(idle));
      session.on('stream', (stream, named, _flags, raw?: string[]) => {
        idle.refresh();
        accept(stream, named, raw!, tunnel, begin);
        if (this.#isClosing) session.close();
      });
    });
    // Node would wait for an event that only a client's TLS socket emits.
    this.#server.emit('connection', Object.assign(socket, { secureConnecting: false }));
    for (const event of ['end', 'finish']) socket.once(event, () => socket.destroy());
  }

  /** Sends GOAWAY on every connection. The streams in progress go on. */
  stopKeepAlive(): void {
    this.#isClosing = true;
    for (const session of this.#sessions) session.close();
  }
}

function accept(
  stream: ServerHttp2Stream,
  named: IncomingHttpHeaders,
  raw: string[],
  tunnel: Tunnel,
  begin: (exchange: Http2Exchange) => void,
): void {
  // `close` follows every error.
  stream.on('error', () => undefined);
  const data = stream.endAfterHeaders ? undefined : new Http2Data(stream);
  // Wait for the frames that came with the head. They may hold the whole body, or a reset.
  setImmediate(() => {
    if (stream.closed) return;
    const hasBody = data !== undefined && !(data.isComplete && data.unreadLength + data.trailers.length === 0);
    begin(new Http2Exchange(stream, data, http1HeadOf(named, raw, hasBody, tunnel.origin.scheme), tunnel));
  });
}
