/**
 * One HTTP/1.1 connection to upstream. It writes each request byte for byte, and undici parses the responses and decides
 * how long the connection is kept. undici's own writer would reorder headers, change the framing of an empty body, and
 * refuse `Expect`, trailers and `OPTIONS *`.
 */
import type { Socket } from 'node:net';
import { Client, type Dispatcher } from 'undici';
import { type Header, valuesOf } from '../../engine/request/head.js';
import type { ResponseHead } from '../downstream/exchange.js';
import { endsByClosing, pairsOf } from '../io/raw-headers.js';
import { MAX_RESPONSE_HEAD_BYTES, ResponseBytes } from './response-bytes.js';
import { hasNoBody, type UpstreamHandler, type UpstreamStream, type WireHead } from './transport.js';

const SMALL_BODY_BYTES = 16 * 1024;

export interface Http1Owner {
  /** How long an idle connection is kept, unless upstream says otherwise. */
  keepAliveMs: number;
  onIdle(connection: Http1Connection): void;
  onClosed(connection: Http1Connection): void;
}

export class Http1Connection {
  readonly socket: Socket;
  readonly responses: ResponseBytes;
  /** Whether an earlier request has used it. */
  isReused = false;
  readonly #client: Client;
  readonly #owner: Http1Owner;
  #stream: Http1Stream | undefined;

  constructor(socket: Socket, owner: Http1Owner) {
    this.socket = readPastWriteErrors(socket);
    this.responses = new ResponseBytes(socket);
    this.#owner = owner;
    this.#client = new Client('http://upstream', {
      connect: (_options, done) =>
        queueMicrotask(() => (this.isUsable ? done(null, this.responses as unknown as Socket) : done(closed(), null))),
      keepAliveTimeout: owner.keepAliveMs,
      headersTimeout: 0,
      bodyTimeout: 0,
      maxHeaderSize: MAX_RESPONSE_HEAD_BYTES,
    });
    // undici reports an error to the request. An upload may outlast a response that ends with `Connection: close`.
    this.responses.on('error', () => undefined).on('close', () => this.#stream ?? this.close());
    socket.on('drain', () => this.#stream?.handler.onDrain());
    socket.on('close', () => {
      owner.onClosed(this);
      this.#stream?.endUpload();
      if (!this.#stream) this.responses.destroy();
    });
  }

  get isUsable(): boolean {
    return this.socket.writable && !this.responses.destroyed;
  }

  /** Calls `onStale` in place of the handler, if the connection turns out to be closed before anything is written. */
  open(head: WireHead, handler: UpstreamHandler, onStale: (error: Error) => void): void {
    this.#stream = new Http1Stream(this, head, handler, onStale);
    // undici needs to know only whether the response can have a body. It must never retry.
    this.#client.dispatch(
      { method: head.method === 'HEAD' ? 'HEAD' : 'GET', path: '/', idempotent: false },
      this.#stream,
    );
  }

  /** The stream calls this when both of its directions have ended. */
  release(mayReuse: boolean): void {
    this.#stream = undefined;
    this.isReused = true;
    if (mayReuse && this.isUsable) this.#owner.onIdle(this);
    else this.close();
  }

  close(): void {
    this.socket.destroy();
  }
}

class Http1Stream implements UpstreamStream, Dispatcher.DispatchHandler {
  readonly handler: UpstreamHandler;
  readonly #connection: Http1Connection;
  readonly #head: WireHead;
  readonly #onStale: (error: Error) => void;
  #abort: ((error: Error) => void) | undefined;
  #resume: (() => void) | undefined;
  #response: ResponseHead | undefined;
  #isChunked = false;
  #isUploading = false;
  #isReceiving = true;
  #isBodiless = false;
  #mayReuse = true;
  #isReleased = false;

  constructor(connection: Http1Connection, head: WireHead, handler: UpstreamHandler, onStale: (error: Error) => void) {
    this.#connection = connection;
    this.#head = head;
    this.handler = handler;
    this.#onStale = onStale;
  }

  sendWhole(body: Buffer | undefined): void {
    const head = this.#begin();
    // A small request goes in one write, which costs less than several that are corked.
    const isSmall = !this.#isChunked && (body?.length ?? 0) <= SMALL_BODY_BYTES;
    this.#connection.socket.write(isSmall && body ? head + body.toString('latin1') : head, 'latin1');
    if (body && !isSmall) this.write(body);
    this.end([]);
  }

  sendHead(): void {
    this.#connection.socket.write(this.#begin(), 'latin1');
  }

  /** Returns the head to write. */
  #begin(): string {
    const { method, target, headers, ifHttp1 } = this.#head;
    this.#isUploading = true;
    this.#isChunked = valuesOf(headers, 'transfer-encoding').length > 0;
    this.#mayReuse = !valuesOf(ifHttp1, 'connection').includes('close');
    this.#connection.responses.expectResponse();
    return `${method} ${target} HTTP/1.1\r\n${linesOf(headers)}${linesOf(ifHttp1)}\r\n`;
  }

  write(chunk: Buffer): boolean {
    const { socket } = this.#connection;
    if (!this.#isUploading || !socket.writable) return false;
    if (chunk.length === 0) return true;
    if (!this.#isChunked) return socket.write(chunk);
    socket.cork();
    socket.write(`${chunk.length.toString(16)}\r\n`, 'latin1');
    socket.write(chunk);
    const hasRoom = socket.write('\r\n', 'latin1');
    socket.uncork();
    return hasRoom;
  }

  end(trailers: Header[]): void {
    const { socket } = this.#connection;
    if (this.#isUploading && this.#isChunked && socket.writable)
      socket.write(`0\r\n${linesOf(trailers)}\r\n`, 'latin1');
    // Closing the socket now could lose what it has not yet sent.
    if (!this.#isReceiving && socket.writable) socket.write('', () => this.endUpload());
    else this.endUpload();
  }

  endUpload(): void {
    if (!this.#isUploading) return;
    this.#isUploading = false;
    this.#releaseIfOver();
  }

  /** Later, because a write to a pipelined response can emit `drain` from inside undici's parser, which is not re-entrant. */
  resume(): void {
    void Promise.resolve().then(() => this.#isReceiving && this.#resume?.());
  }

  halfClose(): void {
    if (this.#isReceiving) this.#connection.socket.end();
  }

  abort(error: Error): void {
    this.#mayReuse = false;
    this.endUpload();
    if (this.#isReceiving) this.#abort?.(error);
  }

  // undici calls the rest.

  onConnect(abort: (error: Error) => void): void {
    if (!this.#connection.isUsable) return abort(closed());
    this.#abort = abort;
    this.handler.onOpen(this);
  }

  onHeaders(_status: number, raw: Buffer[], resume: () => void): boolean {
    const { status, phrase } = this.#connection.responses.statusLines.shift()!;
    const head = { status, phrase, headers: pairsOf(raw.map((bytes) => bytes.toString('latin1'))) };
    this.#resume = resume;
    if (status < 200) {
      this.handler.onInterim(head);
    } else {
      this.#head.checkResponse?.(head);
      const isBodiless = hasNoBody(this.#head.method, status);
      this.handler.onHead(head, isBodiless);
      this.#isBodiless = isBodiless;
      this.#response = head;
    }
    return true;
  }

  onData(chunk: Buffer): boolean {
    return this.handler.onData(chunk);
  }

  onComplete(trailers: (string | Buffer)[] | null): void {
    const isCut = this.#connection.responses.wasReset && !this.#isBodiless && endsByClosing(this.#response!.headers);
    if (isCut) return this.onError(closed());
    this.#isReceiving = false;
    this.handler.onEnd(pairsOf(trailers?.map((bytes) => bytes.toString('latin1')) ?? []));
    this.#releaseIfOver();
  }

  onError(error: Error): void {
    this.#mayReuse = this.#isUploading = false;
    // A 304 is complete after its head, although undici fails it for lacking the bytes that its Content-Length announces.
    if (this.#isBodiless) return this.onComplete(null);
    this.#isReceiving = false;
    if (this.#abort) this.handler.onError(error, this.#connection.isReused && this.#connection.responses.isSilent);
    this.#releaseIfOver();
    if (!this.#abort) this.#onStale(error);
  }

  #releaseIfOver(): void {
    if (this.#isUploading || this.#isReceiving || this.#isReleased) return;
    this.#isReleased = true;
    this.#connection.release(this.#mayReuse);
    if (this.#abort) this.handler.onClose();
  }
}

function linesOf(headers: Header[]): string {
  let lines = '';
  for (const header of headers) lines += `${header[0]}: ${header[1]}\r\n`;
  return lines;
}

function closed(): Error {
  return Object.assign(new Error('upstream closed the connection'), { code: 'ECONNRESET' });
}

/**
 * A server that refuses an upload may answer and close at once. The next write then fails, and Node would close the
 * socket with that answer unread. Here a failed write never completes instead, and reading goes on to the end.
 */
function readPastWriteErrors(socket: Socket): Socket {
  const unlessFailed = (done: () => void) => (error?: Error | null) => error ?? done();
  const [write, writev] = [socket._write.bind(socket), socket._writev!.bind(socket)];
  socket._write = (chunk, encoding, done) => write(chunk, encoding, unlessFailed(done));
  socket._writev = (chunks, done) => writev(chunks, unlessFailed(done));
  return socket.once('end', () => socket.writableLength > 0 && socket.destroy());
}
