/**
 * One HTTP/2 connection to upstream, on node:http2. undici's client for it will not do: it drops the requests in progress
 * at a GOAWAY, ends an aborted upload as if it were whole, and gives each request that must not be retried a connection
 * of its own.
 */
import { once } from 'node:events';
import { STATUS_CODES } from 'node:http';
import {
  type ClientHttp2Session,
  type ClientHttp2Stream,
  type ClientSessionRequestOptions,
  connect,
  constants,
} from 'node:http2';
import type { Socket } from 'node:net';
import type { Scheme } from '../../engine/network/hosts.js';
import { type Header, valuesOf } from '../../engine/request/head.js';
import { type DataReader, Http2Data } from '../io/http2-data.js';
import { fieldsOf, http2HeadersOf } from '../io/http2-headers.js';
import { closeIfAbandoned, closeIfResetWhileWriting } from '../io/http2-stalls.js';
import { withConnectTimeout } from '../io/sockets.js';
import {
  hasNoBody,
  MAX_RESPONSE_HEAD_BYTES,
  StreamReset,
  type UpstreamHandler,
  type UpstreamStream,
  type WireHead,
} from './transport.js';

const { NGHTTP2_CANCEL, NGHTTP2_FLAG_END_STREAM, NGHTTP2_HTTP_1_1_REQUIRED, NGHTTP2_REFUSED_STREAM } = constants;

/** The most that upstream can send on one stream before the agent has read any. It also caps the bytes for each round trip. */
const STREAM_WINDOW_BYTES = 2 ** 20;
const MAX_STREAMS = 100;
const IDLE_MS = 30_000;
const LAST_STREAM_ID = 2 ** 30;

export class Http2Connection {
  /** Called when upstream resets a stream to say that it wants HTTP/1.1. */
  readonly onHttp1Required: () => void;
  readonly session: ClientHttp2Session;
  readonly scheme: Scheme;
  readonly #idle: NodeJS.Timeout;
  #streams = 0;

  /** Resolves once upstream has sent its settings, which proves that it speaks HTTP/2. */
  static async over(socket: Socket, scheme: Scheme, onHttp1Required: () => void): Promise<Http2Connection> {
    const session = connect(`${scheme}://upstream`, {
      createConnection: () => socket,
      settings: {
        enablePush: false,
        initialWindowSize: STREAM_WINDOW_BYTES,
        maxHeaderListSize: MAX_RESPONSE_HEAD_BYTES,
      },
      maxHeaderListPairs: 2048,
      maxSendHeaderBlockLength: MAX_RESPONSE_HEAD_BYTES,
      // In megabytes. Past it, Node would fail streams for what their siblings have queued.
      maxSessionMemory: MAX_STREAMS,
    });
    // Each stream is told of an error as well.
    session.on('error', () => undefined);
    const closed = (): void => void session.emit('error', new Error('upstream closed the connection'));
    await withConnectTimeout(socket, once(session.once('close', closed), 'remoteSettings'), undefined);
    session.setLocalWindowSize(16 * STREAM_WINDOW_BYTES);
    return new Http2Connection(session, socket, scheme, onHttp1Required);
  }

  private constructor(session: ClientHttp2Session, socket: Socket, scheme: Scheme, onHttp1Required: () => void) {
    this.onHttp1Required = onHttp1Required;
    this.session = session;
    this.scheme = scheme;
    this.#idle = setTimeout(() => this.#streams === 0 && session.destroy(), IDLE_MS).unref();
    session.once('close', () => clearTimeout(this.#idle));
    closeIfAbandoned(session, socket);
    // Node would wait for upstream to close its side too.
    socket.once('finish', () => socket.destroy());
  }

  /** True after a GOAWAY as well. The streams in progress then go on. */
  get isClosed(): boolean {
    return this.session.closed || this.session.destroyed;
  }

  get hasRoom(): boolean {
    const limit = Math.min(MAX_STREAMS, this.session.remoteSettings.maxConcurrentStreams ?? MAX_STREAMS);
    return !this.isClosed && this.#streams < Math.max(1, limit);
  }

  open(head: WireHead, handler: UpstreamHandler): void {
    this.#streams++;
    const stream = new Http2Stream(this, head, handler);
    try {
      handler.onOpen(stream);
    } catch (error) {
      stream.abort(error as Error);
    }
  }

  /** A stream calls this when it has closed. */
  release(): void {
    if (--this.#streams === 0) this.#idle.refresh();
  }

  /** Lets the streams in progress finish. */
  close(): void {
    this.session.close();
  }
}

class Http2Stream implements UpstreamStream, DataReader {
  readonly #connection: Http2Connection;
  readonly #head: WireHead;
  readonly #handler: UpstreamHandler;
  #stream: ClientHttp2Stream | undefined;
  #data: Http2Data | undefined;
  /** Passes on a response's head that has arrived. */
  #beginning: (() => void) | undefined;
  #isReceiving = true;
  #hasLeftSession = false;
  #isClosed = false;

  constructor(connection: Http2Connection, head: WireHead, handler: UpstreamHandler) {
    this.#head = head;
    this.#connection = connection;
    this.#handler = handler;
  }

  sendWhole(body: Buffer | undefined): void {
    const stream = this.#request({ endStream: !body });
    if (body) stream.end(body);
  }

  /** While Node waits for trailers it sends no END_STREAM, so that a reset cannot pass for the end of the body. */
  sendHead(): void {
    this.#request({ endStream: false, waitForTrailers: true }).on('drain', () => this.#handler.onDrain());
  }

  write(chunk: Buffer): boolean {
    return this.#stream!.writable && this.#stream!.write(chunk);
  }

  end(trailers: Header[]): void {
    const stream = this.#stream!;
    if (trailers.length > 0)
      stream.once('wantTrailers', () => this.#attempt(() => stream.sendTrailers(http2HeadersOf(trailers))));
    if (stream.writable) stream.end();
  }

  resume(): void {
    if (this.#isReceiving) this.#data!.flowTo(this);
  }

  halfClose(): void {}

  abort(error: Error): void {
    this.#stream?.close(NGHTTP2_CANCEL);
    this.#fail(error);
    // The whole connection may be dead, so later requests get another.
    if ((error as NodeJS.ErrnoException).code === 'ETIMEDOUT') this.#connection.close();
    if (!this.#stream) this.#connection.release();
    this.#close();
  }

  #request(options: ClientSessionRequestOptions): ClientHttp2Stream {
    const { method, target, headers } = this.#head;
    const { session, scheme } = this.#connection;
    const fields = http2HeadersOf(headers);
    fields[':method'] = method;
    fields[':scheme'] = scheme;
    fields[':authority'] = valuesOf(headers, 'host')[0]!;
    fields[':path'] = target;
    const stream = (this.#stream = session.request(fields, options));
    const data = (this.#data = new Http2Data(stream));
    closeIfResetWhileWriting(stream);
    if (stream.id! > LAST_STREAM_ID) session.close();

    let cause: Error | undefined;
    stream.on('headers', (received, _flags, raw?: string[]) => {
      if (this.#isReceiving)
        this.#handler.onInterim({
          status: received[':status']!,
          phrase: STATUS_CODES[received[':status']!] ?? '',
          headers: fieldsOf(raw!),
        });
    });
    stream.on('response', (received, flags, raw?: string[]) => {
      // Wait for the frames that came with the head. A response that is then whole is passed on in one write.
      this.#beginning = () => this.#attempt(() => this.#begin(received[':status']!, fieldsOf(raw!), flags));
      setImmediate(() => this.#beginning?.());
    });
    stream.on('error', (error) => (cause = error));
    stream.on('close', () => {
      this.#hasLeftSession = true;
      this.#connection.release();
      if (!data.isComplete) this.#beginning?.();
      if (!data.isComplete) this.#reset(stream.rstCode, cause);
      if (!this.#isReceiving) this.#close();
    });
    return stream;
  }

  #begin(status: number, headers: Header[], flags: number): void {
    this.#beginning = undefined;
    if (!this.#isReceiving) return;
    const data = this.#data!;
    const isBodiless = hasNoBody(this.#head.method, status) || (flags & NGHTTP2_FLAG_END_STREAM) !== 0;
    if (!isBodiless && valuesOf(headers, 'content-length').length === 0) headers.push(['transfer-encoding', 'chunked']);
    const mayHaveTrailers = !data.isComplete || data.trailers.length > 0;
    this.#handler.onHead({ status, phrase: STATUS_CODES[status] ?? '', headers, mayHaveTrailers }, isBodiless);
    data.flowTo(this);
  }

  onData(chunk: Buffer): boolean {
    return !this.#isReceiving || this.#handler.onData(chunk);
  }

  onEnd(): void {
    if (!this.#isReceiving) return;
    this.#isReceiving = false;
    this.#handler.onEnd(this.#data!.trailers);
    if (this.#hasLeftSession) this.#close();
  }

  #reset(code: number, cause: NodeJS.ErrnoException | undefined): void {
    // What did arrive goes first.
    if (this.#data!.unreadLength > 0) this.onData(this.#data!.takeUnread());
    if (code === NGHTTP2_HTTP_1_1_REQUIRED) this.#connection.onHttp1Required();
    // Node gives every stream the code of a GOAWAY that ends the session, or CANCEL if the socket closes.
    const isOwnReset = cause ? cause.code === 'ERR_HTTP2_STREAM_ERROR' : !this.#connection.session.destroyed;
    const isUnprocessed = code === NGHTTP2_REFUSED_STREAM || code === NGHTTP2_HTTP_1_1_REQUIRED;
    const lost = cause ?? Object.assign(new Error('upstream closed the connection'), { code: 'ECONNRESET' });
    this.#fail(isOwnReset ? new StreamReset(code, isUnprocessed) : lost);
  }

  #attempt(step: () => void): void {
    try {
      step();
    } catch (error) {
      this.abort(error as Error);
    }
  }

  #fail(error: Error): void {
    if (!this.#isReceiving) return;
    this.#isReceiving = false;
    this.#handler.onError(error);
  }

  #close(): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.#handler.onClose();
  }
}
