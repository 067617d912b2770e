/**
 * One HTTP/1.1 connection to upstream. It writes each request byte for byte, and llhttp parses the responses. Node's and
 * undici's clients would reorder headers, change the framing of an empty body, or refuse `Expect`, trailers and `OPTIONS *`.
 */
import type { Socket } from 'node:net';
import { type Header, valuesOf } from '../../engine/request/head.js';
import { afterReads } from '../io/after-reads.js';
import { type Message, ResponseParser } from './llhttp.js';
import { cutHead } from './response-heads.js';
import { badResponse, hasNoBody, type UpstreamHandler, type UpstreamStream, type WireHead } from './transport.js';

const SMALL_BODY_BYTES = 16 * 1024;
/** An idle connection is closed this long before upstream said that it would close it, so that no request meets that. */
const KEEP_ALIVE_MARGIN_MS = 2000;
const LONGEST_KEEP_ALIVE_MS = 600_000;

/** On all connections. A response that is alone has no others to be handled with, and does not wait for them. */
let streamsOpen = 0;

export interface Http1Owner {
  /** How long an idle connection is kept, unless upstream says otherwise. */
  keepAliveMs: number;
  onIdle(connection: Http1Connection): void;
  onClosed(connection: Http1Connection): void;
}

export class Http1Connection {
  readonly socket: Socket;
  readonly parser = new ResponseParser();
  /** Whether an earlier request has used it. */
  isReused = false;
  readonly #owner: Http1Owner;
  #stream: Http1Stream | undefined;
  /** A chunk that waits for the other sockets to be read. */
  #unread: Buffer | null = null;
  #idleTimer: NodeJS.Timeout | undefined;
  #idleMs = 0;

  constructor(socket: Socket, owner: Http1Owner) {
    this.socket = readPastWriteErrors(socket);
    this.#owner = owner;
    socket.on('drain', () => this.#stream?.handler.onDrain());
    socket.on('data', (chunk: Buffer) => {
      this.#deliver();
      this.#unread = chunk;
      if (this.#stream?.awaitsHead && streamsOpen > 1) void afterReads().then(this.#deliver);
      else this.#deliver();
    });
    socket.on('end', () => {
      this.#deliver();
      if (this.#stream) this.#stream.receiveEnd();
      else this.close();
    });
    socket.on('error', (error) => {
      // What arrived before a reset is still good.
      this.#deliver();
      this.#unread = socket.read() as Buffer | null;
      this.#deliver();
      this.#stream?.abort(error);
    });
    const onClose = (): void => {
      this.#deliver();
      clearTimeout(this.#idleTimer);
      owner.onClosed(this);
      this.#stream?.abort(closed());
      this.parser.free();
    };
    if (socket.closed) onClose();
    else socket.once('close', onClose);
  }

  /** Calls `onStale` in place of the handler, if the connection turns out to be closed before anything is written. */
  open(head: WireHead, handler: UpstreamHandler, onStale: (error: Error) => void): void {
    const start = (): void => {
      if (!this.socket.writable) return onStale(closed());
      streamsOpen++;
      this.#stream = new Http1Stream(this, head, handler);
      this.#stream.start();
    };
    // A close, or stray bytes, may have arrived without having been read yet.
    if (this.isReused) void afterReads().then(start);
    else start();
  }

  /** The stream calls this when both of its directions have ended. Without a `response`, the connection is not kept. */
  release(response: Message | undefined): void {
    streamsOpen--;
    this.#stream = undefined;
    this.isReused = true;
    const keptMs = response?.isKeptAlive ? (keepAliveOf(response.headers) ?? this.#owner.keepAliveMs) : 0;
    if (keptMs <= 0 || !this.socket.writable) return this.close();
    if (this.socket.isPaused()) this.socket.resume();
    this.#closeIfIdleAfter(keptMs);
    this.#owner.onIdle(this);
  }

  close(): void {
    this.socket.destroy();
  }

  readonly #deliver = (): void => {
    const chunk = this.#unread;
    if (!chunk) return;
    this.#unread = null;
    if (this.#stream) this.#stream.receive(chunk);
    // Bytes that answer no request must never pass for the next response.
    else this.close();
  };

  #closeIfIdleAfter(ms: number): void {
    if (ms === this.#idleMs) return void this.#idleTimer!.refresh();
    clearTimeout(this.#idleTimer);
    this.#idleMs = ms;
    this.#idleTimer = setTimeout(() => this.#stream ?? this.close(), ms).unref();
  }
}

class Http1Stream implements UpstreamStream {
  readonly handler: UpstreamHandler;
  readonly #connection: Http1Connection;
  readonly #head: WireHead;
  /** The start of a head that is not whole yet. */
  #received = '';
  /** Undefined until the head of the final response has arrived. */
  #response: Message | undefined;
  #isSilent = true;
  #isChunked = false;
  #isUploading = false;
  #isReceiving = true;
  #mayReuse = true;
  #isReleased = false;

  constructor(connection: Http1Connection, head: WireHead, handler: UpstreamHandler) {
    this.#connection = connection;
    this.#head = head;
    this.handler = handler;
  }

  get awaitsHead(): boolean {
    return !this.#response;
  }

  start(): void {
    try {
      this.handler.onOpen(this);
    } catch (error) {
      this.abort(error as Error);
    }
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
    // Some servers send a body after all in answer to HEAD, which would pass for the next response.
    this.#mayReuse = method !== 'HEAD' && !valuesOf(ifHttp1, 'connection').includes('close');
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

  resume(): void {
    if (this.#isReceiving) this.#connection.socket.resume();
  }

  halfClose(): void {
    if (this.#isReceiving) this.#connection.socket.end();
  }

  abort(error: Error): void {
    this.#mayReuse = false;
    if (this.#isReceiving) this.#fail(error);
    else this.endUpload();
  }

  /** The connection calls this with each chunk from upstream. */
  receive(chunk: Buffer): void {
    if (!this.#isReceiving) return void (this.#mayReuse = false);
    try {
      const body = this.#response ? chunk : this.#readHeads(chunk);
      if (body && this.#isReceiving) this.#readBody(this.#response!, body);
    } catch (error) {
      this.#fail(error as Error);
    }
  }

  /** The connection calls this when upstream has closed its side in good order. */
  receiveEnd(): void {
    this.#mayReuse = false;
    if (this.#isReceiving && this.#response) this.#connection.parser.finish();
    if (this.#isReceiving && this.#response?.isComplete) this.receive(Buffer.alloc(0));
    if (this.#isReceiving) this.#fail(closed());
  }

  /** Passes on each head. Once the final response has begun, it returns the bytes that follow its head. */
  #readHeads(chunk: Buffer): Buffer | undefined {
    this.#received += chunk.toString('latin1');
    this.#isSilent &&= this.#received.trimStart() === '';
    while (this.#isReceiving) {
      const cut = cutHead(this.#received);
      if (!cut) break;
      const { status, phrase, text, bytesAfter } = cut;
      if (status === 101) throw badResponse('it switches to a protocol that was not asked for');
      const isBodiless = hasNoBody(this.#head.method, status);
      const message = this.#connection.parser.parseHead(text, isBodiless || status < 200);
      const head = { status, phrase, headers: message.headers };
      if (status < 200) {
        this.#received = this.#received.slice(this.#received.length - bytesAfter);
        this.handler.onInterim(head);
        continue;
      }
      this.#received = '';
      this.#response = message;
      // A server may send the body that it should not have announced.
      if (isBodiless && announcesBody(head.headers)) this.#mayReuse = false;
      this.#head.checkResponse?.(head);
      this.handler.onHead(head, isBodiless);
      return chunk.subarray(chunk.length - bytesAfter);
    }
    return undefined;
  }

  #readBody(response: Message, bytes: Buffer): void {
    let fault: Error | undefined;
    try {
      this.#connection.parser.parseBody(bytes);
    } catch (error) {
      fault = error as Error;
      this.#mayReuse = false;
    }
    for (const chunk of response.chunks) {
      if (this.#isReceiving && !this.handler.onData(chunk)) this.#connection.socket.pause();
    }
    response.chunks = [];
    if (!this.#isReceiving) return;
    if (!response.isComplete) return fault && this.#fail(fault);
    this.#isReceiving = false;
    this.handler.onEnd(response.trailers);
    this.#releaseIfOver();
  }

  #fail(error: Error): void {
    this.#mayReuse = this.#isUploading = this.#isReceiving = false;
    this.handler.onError(error, this.#connection.isReused && this.#isSilent);
    this.#releaseIfOver();
  }

  #releaseIfOver(): void {
    if (this.#isUploading || this.#isReceiving || this.#isReleased) return;
    this.#isReleased = true;
    this.#connection.release(this.#mayReuse ? this.#response : undefined);
    this.handler.onClose();
  }
}

/** How long upstream's Keep-Alive header lets an idle connection be kept, if it says. */
function keepAliveOf(headers: Header[]): number | undefined {
  const [, seconds] = /timeout=(\d+)/.exec(valuesOf(headers, 'keep-alive').join()) ?? [];
  if (seconds === undefined) return undefined;
  return Math.min(Number(seconds) * 1000 - KEEP_ALIVE_MARGIN_MS, LONGEST_KEEP_ALIVE_MS);
}

function announcesBody(headers: Header[]): boolean {
  return valuesOf(headers, 'transfer-encoding').length > 0 || Number(valuesOf(headers, 'content-length')[0]) > 0;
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
