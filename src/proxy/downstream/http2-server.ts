/** Serves HTTP/2 inside a tunnel, and turns each stream into an `Exchange`. */
import { createServer, type IncomingHttpHeaders, type ServerHttp2Session, type ServerHttp2Stream } from 'node:http2';
import type { Socket } from 'node:net';
import { Http2Data } from '../io/http2-data.js';
import { closeIfAbandoned, closeIfResetWhileWriting } from '../io/http2-stalls.js';
import type { Tunnel } from './exchange.js';
import { Http2Exchange } from './http2-exchange.js';
import { http1HeadOf } from './http2-head.js';

export const MAX_HEAD_BYTES = 64 * 1024;

/** Also how long a client has to close its side, once it has been sent a GOAWAY and every stream has ended. */
const IDLE_TIMEOUT_MS = 60_000;
/** More than an agent's default share of requests. Past this number Java's client fails, and opens no second connection. */
const MAX_STREAMS = 1024;
/** Fewer bytes than this are in the client's own buffers as soon as they are written. */
const ARRIVES_AT_ONCE_BYTES = 128 * 1024;
/** The most that a client can send on one stream before the proxy has read any. */
const STREAM_WINDOW_BYTES = 256 * 1024;

/**
 * Node and nghttp2 enforce these limits, and add one on resets: they send a GOAWAY after 1,000 in a burst, or more
 * than 33 a second after that.
 */
const OPTIONS = {
  settings: {
    maxConcurrentStreams: MAX_STREAMS,
    maxHeaderListSize: MAX_HEAD_BYTES,
    initialWindowSize: STREAM_WINDOW_BYTES,
  },
  // Each field counts for at least 32 bytes, so the size is the limit that applies.
  maxHeaderListPairs: MAX_HEAD_BYTES / 32,
  maxSendHeaderBlockLength: 8 * MAX_HEAD_BYTES,
  // A client that is not reading acknowledges none of those that `closeIfAbandoned` sends.
  maxOutstandingSettings: 10_000,
  // In megabytes. Past it, Node would refuse new streams for what their siblings have queued.
  maxSessionMemory: MAX_STREAMS,
};

export class Http2Server {
  readonly #sessions = new Map<Socket, ServerHttp2Session>();
  readonly #server = createServer(OPTIONS);
  #isClosing = false;

  /** `socket` is the tunnel's own, or the TLS inside it. */
  serve(socket: Socket, tunnel: Tunnel, begin: (exchange: Http2Exchange) => void, isIdle: () => boolean): void {
    let session!: ServerHttp2Session;
    this.#server.once('session', (created: ServerHttp2Session) => (session = created));
    // Node would wait for an event that only a client's TLS socket emits.
    this.#server.emit('connection', Object.assign(socket, { secureConnecting: false }));
    this.#sessions.set(socket, session);
    session.setLocalWindowSize(16 * STREAM_WINDOW_BYTES);
    closeIfAbandoned(session, socket);

    // The client closes the socket. If we did while it was still reading, its next window update would draw a TCP reset.
    const idle = setTimeout(() => {
      if (isIdle() && (session.closed || session.destroyed)) return void socket.destroy();
      if (isIdle()) session.close();
      idle.refresh();
    }, IDLE_TIMEOUT_MS).unref();
    const noteActivity = (): void => void idle.refresh();
    socket.once('end', () => socket.destroy());
    socket.once('close', () => {
      clearTimeout(idle);
      this.#sessions.delete(socket);
    });

    session.on('stream', (stream, named, _flags, raw?: string[]) => {
      accept(stream, named, raw!, tunnel, (exchange) => {
        exchange.whenOver(noteActivity);
        begin(exchange);
      });
      if (this.#isClosing) session.close();
    });
  }

  /** Sends GOAWAY on every connection. The streams in progress go on. */
  stopKeepAlive(): void {
    this.#isClosing = true;
    for (const session of this.#sessions.values()) session.close();
  }

  /** After `stopKeepAlive`, resolves once the clients that may still be reading a large response have closed. */
  async whenDelivered(): Promise<void> {
    const reading = [...this.#sessions.keys()].filter(({ bytesWritten }) => bytesWritten > ARRIVES_AT_ONCE_BYTES);
    await Promise.all(reading.map((socket) => new Promise((resolve) => socket.once('close', resolve))));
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
  closeIfResetWhileWriting(stream);
  const data = stream.endAfterHeaders ? undefined : new Http2Data(stream);
  // Wait for the frames that came with the head. They may hold the whole body, or a reset.
  setImmediate(() => {
    if (stream.closed) return;
    const hasBody = data !== undefined && !data.isEmpty;
    begin(new Http2Exchange(stream, data, http1HeadOf(named, raw, hasBody, tunnel.origin.scheme), tunnel));
  });
}
