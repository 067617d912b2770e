/** Implements `Exchange` for HTTP/1, over the request and response objects of node:http. */
import { type IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { finished } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { endToEnd, type Header, tokensOf, valuesOf } from '../../engine/request/head.js';
import { AgentQueues } from '../io/agent-queues.js';
import { headOf, pairsOf, rawOf } from '../io/raw-headers.js';
import { holdEarlyBytes } from '../io/sockets.js';
import { countStreamed } from '../io/stream-memory.js';
import type { OwnResponse } from '../refusals/responses.js';
import type { Exchange, ReceivedHead, RequestBody, ResponseHead, Tunnel, Upgrade } from './exchange.js';

/** How long a client may keep sending a body after it has had the response. */
const DISCARD_MS = 30_000;

/** A body's reader pauses after this many bytes. Node would read 2 MiB from one connection before it serves the next. */
const YIELD_AFTER_BYTES = 64 * 1024;

/**
 * An agent's refused bodies are discarded one at a time, so opening more connections gets it no more CPU time. Switching
 * between them at every chunk would keep chunks alive long enough to need full garbage collections. A slow body delays
 * the next one by at most this long.
 */
const DISCARD_SLOT_MS = 500;
const discards = new AgentQueues(1);

export type RequestKind = 'plain' | 'expects-continue' | Upgrade['to'];

export function receivedHeadOf({ method = '', url = '', rawHeaders }: IncomingMessage): ReceivedHead {
  return { method, target: url, headers: pairsOf(rawHeaders) };
}

/** A response for a request after which Node has stopped parsing. The connection closes once it is sent. */
export function soleResponseTo(request: IncomingMessage): ServerResponse {
  const response = new ServerResponse(request);
  response.shouldKeepAlive = false;
  response.assignSocket(request.socket);
  return response.once('finish', () => request.socket.destroySoon());
}

function waitingUpgrade(to: Upgrade['to'], socket: Socket): Upgrade {
  const putBack = holdEarlyBytes(socket);
  const leave = (): void => socket.destroySoon();
  socket.once('end', leave);
  const release = (): void => {
    socket.off('end', leave);
    putBack();
  };
  return { to, socket, release };
}

class Http1Body implements RequestBody {
  readonly stream: IncomingMessage;
  readonly isPresent: boolean;
  readonly declaredLength: number | undefined;
  /** Set while the client waits for a `100 Continue`. */
  #continueOn: ServerResponse | undefined;
  #wasTaken = false;
  #bytesSinceYield = 0;

  constructor(request: IncomingMessage, continueOn: ServerResponse | undefined) {
    const { 'content-length': length, 'transfer-encoding': coding } = request.headers;
    this.stream = request;
    this.declaredLength = length === undefined ? undefined : Number(length);
    this.isPresent = coding !== undefined || (this.declaredLength ?? 0) > 0;
    this.#continueOn = continueOn;
  }

  get hasArrived(): boolean {
    return this.isPresent && this.stream.readableLength === this.declaredLength;
  }

  get isRead(): boolean {
    return this.#wasTaken || this.stream.readableEnded;
  }

  takeIfArrived(): Buffer | undefined {
    if (!this.hasArrived) return undefined;
    this.#wasTaken = true;
    return this.stream.read() as Buffer;
  }

  sendContinue(): void {
    this.#continueOn?.writeContinue();
    this.#continueOn = undefined;
  }

  yieldAfter(chunk: Buffer): void {
    countStreamed(chunk);
    this.#bytesSinceYield += chunk.length;
    if (this.#bytesSinceYield < YIELD_AFTER_BYTES) return;
    this.#bytesSinceYield = 0;
    this.stream.pause();
    setTimeout(() => this.stream.resume(), 1);
  }
}

export class Http1Exchange implements Exchange {
  readonly startedAt = performance.now();
  readonly head: ReceivedHead;
  readonly body: RequestBody;
  readonly connection: Socket;
  readonly tunnel: Tunnel | undefined;
  readonly upgrade: Upgrade | undefined;
  isOver = false;
  agent = '';
  recheck: (() => Promise<void>) | undefined;
  onSuspended: (() => void) | undefined;
  readonly #request: IncomingMessage;
  readonly #response: ServerResponse;
  readonly #cleanups: (() => void)[] = [];
  #closesAfterBody = false;
  #isFinished = false;

  constructor(request: IncomingMessage, response: ServerResponse, tunnel: Tunnel | undefined, kind: RequestKind) {
    const { socket } = request;
    this.#request = request;
    this.#response = response;
    this.head = receivedHeadOf(request);
    this.body = new Http1Body(request, kind === 'expects-continue' ? response : undefined);
    this.connection = tunnel?.socket ?? socket;
    this.tunnel = tunnel;
    if (kind !== 'plain' && kind !== 'expects-continue') this.upgrade = waitingUpgrade(kind, socket);
    else if (!response.shouldKeepAlive) this.closeAfterResponse();
    response.on('close', () => this.finish());
  }

  get hasResponded(): boolean {
    return this.#response.headersSent;
  }

  respond({ status, phrase, headers, body }: OwnResponse): void {
    if (this.hasResponded) this.abort();
    else if (!this.#isFinished) this.#response.writeHead(status, phrase, rawOf(headers)).end(body);
  }

  /** Writes to the socket, because Node has no method for most 1xx statuses. */
  relayInterim({ status, phrase, headers }: ResponseHead): void {
    const { socket } = this.#response;
    if (status <= 101 || this.#request.httpVersion === '1.0' || !socket?.writable || socket.writableNeedDrain) return;
    socket.write(headOf(`HTTP/1.1 ${status} ${phrase}`, endToEnd(headers)));
  }

  relayHead({ status, phrase, headers: received }: ResponseHead, isBodiless: boolean): void {
    const codings = tokensOf(received, 'transfer-encoding');
    const isChunked = codings.at(-1) === 'chunked' && this.#request.httpVersion !== '1.0';
    let headers = endToEnd(received);
    if (isChunked) headers.push(['Transfer-Encoding', codings.join(', ')]);
    else headers = headers.filter(([name]) => name.toLowerCase() !== 'trailer');

    // Node re-encodes a non-ASCII Content-Disposition, or throws on it, if a Content-Length comes before it.
    if (valuesOf(headers, 'content-disposition').some((value) => /[\x80-\xff]/.test(value))) {
      const isLength = ([name]: Header): number => Number(name.toLowerCase() === 'content-length');
      headers.sort((a, b) => isLength(a) - isLength(b));
    }
    // If upstream ends its response by closing the connection, so do we. Node would send it in chunks.
    if (!isBodiless && !isChunked && valuesOf(headers, 'content-length').length === 0)
      this.#response.useChunkedEncodingByDefault = false;
    this.#response.sendDate = false;
    this.#response.writeHead(status, phrase, rawOf(headers));
  }

  flushHead(): void {
    this.#response.flushHeaders();
  }

  write(chunk: Buffer): boolean {
    return this.#response.write(chunk);
  }

  onDrain(listener: () => void): void {
    this.#response.on('drain', listener);
  }

  trailers(trailers: Header[]): void {
    this.#response.addTrailers(trailers);
  }

  end(lastChunk?: Buffer): void {
    this.#response.end(lastChunk);
  }

  interrupt(): void {
    this.isOver = true;
    for (const cleanup of this.#cleanups.splice(0)) cleanup();
  }

  abort(): void {
    this.#request.socket.destroy();
  }

  abortAfterFlush(): void {
    // A pipelined response has no socket until those before it are complete.
    const { socket } = this.#response;
    this.flushHead();
    if (socket) socket.destroySoon();
    else this.abort();
  }

  /** Node would close as soon as the response is written. If the client may still be sending, we close later ourselves. */
  closeAfterResponse(): void {
    this.#response.shouldKeepAlive = this.#closesAfterBody = this.body.isPresent;
    if (this.body.isPresent) this.#response.removeHeader('Connection');
  }

  whenOver(cleanup: () => void): void {
    if (this.isOver) cleanup();
    else this.#cleanups.push(cleanup);
  }

  /** Marks the exchange as over. The listener calls this where Node emits no `close` on the response. */
  finish(): void {
    if (this.#isFinished) return;
    this.#isFinished = true;
    this.interrupt();
    if (!this.#request.complete && !this.#request.destroyed) this.#discardBody();
    else this.#closeIfAsked();
  }

  /** Closing while the client is still sending would reset the connection, and the client would lose the response. */
  #discardBody(): void {
    const timer = setTimeout(() => this.abort(), DISCARD_MS).unref();
    this.#request.on('data', (chunk: Buffer) => this.body.yieldAfter(chunk)).pause();
    const ended = new Promise<void>((resolve) => finished(this.#request, () => resolve())).then(() => {
      clearTimeout(timer);
      this.#closeIfAsked();
    });
    void discards.run(this.agent, () => {
      this.#request.resume();
      return Promise.race([ended, sleep(DISCARD_SLOT_MS, undefined, { ref: false })]);
    });
  }

  #closeIfAsked(): void {
    if (this.#closesAfterBody) this.#request.socket.destroySoon();
  }
}
