/** Implements `Exchange` for HTTP/1, over the request and response objects of node:http. */
import { type IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { endToEnd, type Header, tokensOf, valuesOf, withoutHeaders } from '../../engine/request/head.js';
import { endsByClosing, headOf, pairsOf, rawOf } from '../io/raw-headers.js';
import { holdEarlyBytes } from '../io/sockets.js';
import type { OwnResponse } from '../refusals/responses.js';
import { BaseBody, BaseExchange } from './base-exchange.js';
import type { Exchange, ReceivedHead, RequestBody, ResponseHead, Tunnel, Upgrade } from './exchange.js';

/** A client that has closed its sending half is taken to have left after this long with nothing sent to it. */
const HALF_CLOSED_MS = 60_000;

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

class Http1Body extends BaseBody implements RequestBody {
  readonly stream: IncomingMessage;
  readonly isPresent: boolean;
  readonly declaredLength: number | undefined;
  readonly #response: ServerResponse;
  #wasTaken = false;

  constructor(request: IncomingMessage, response: ServerResponse, awaitsContinue: boolean) {
    super();
    const { 'content-length': length, 'transfer-encoding': coding } = request.headers;
    this.stream = request;
    this.declaredLength = length === undefined ? undefined : Number(length);
    this.isPresent = coding !== undefined || (this.declaredLength ?? 0) > 0;
    this.#response = response;
    this.awaitsContinue = awaitsContinue;
  }

  get trailers(): Header[] {
    return pairsOf(this.stream.rawTrailers);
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

  protected writeContinue(): void {
    if (!this.#response.headersSent) this.#response.writeContinue();
  }
}

export class Http1Exchange extends BaseExchange implements Exchange {
  readonly isHttp2 = false;
  readonly head: ReceivedHead;
  readonly body: RequestBody;
  readonly connection: Socket;
  readonly tunnel: Tunnel | undefined;
  readonly upgrade: Upgrade | undefined;
  readonly #request: IncomingMessage;
  readonly #response: ServerResponse;
  #closesAfterBody = false;
  #endsByClosing = false;
  #isHalfClosed = false;
  #onHalfClose: (() => void) | undefined;

  constructor(request: IncomingMessage, response: ServerResponse, tunnel: Tunnel | undefined, kind: RequestKind) {
    super();
    const { socket } = request;
    this.#request = request;
    this.#response = response;
    this.head = receivedHeadOf(request);
    this.body = new Http1Body(request, response, kind === 'expects-continue');
    this.connection = tunnel?.socket ?? socket;
    this.tunnel = tunnel;
    if (kind !== 'plain' && kind !== 'expects-continue') this.upgrade = waitingUpgrade(kind, socket);
    else if (!response.shouldKeepAlive) this.closeAfterResponse();
    response.on('close', () => (socket.destroyed ? this.finish() : this.noteAnswered()));
  }

  get hasResponded(): boolean {
    return this.#response.headersSent;
  }

  respond({ status, phrase, headers, body }: OwnResponse): void {
    if (this.hasResponded) this.abort();
    else if (!this.isFinished) this.#response.writeHead(status, phrase, rawOf(headers)).end(body);
  }

  /** Writes to the socket, because Node has no method for most 1xx statuses. */
  relayInterim({ status, phrase, headers }: ResponseHead): void {
    const { socket } = this.#response;
    if (status <= 101 || this.#request.httpVersion === '1.0' || !socket?.writable || socket.writableNeedDrain) return;
    socket.write(headOf(`HTTP/1.1 ${status} ${phrase}`, endToEnd(headers)));
  }

  relayHead({ status, phrase, headers: received, mayHaveTrailers }: ResponseHead, isBodiless: boolean): void {
    // HTTP/2 can have both a length and trailers. Here the trailers need chunks.
    if (mayHaveTrailers && !isBodiless && valuesOf(received, 'trailer').length > 0)
      received = [
        ...withoutHeaders(received, ['content-length', 'transfer-encoding']),
        ['transfer-encoding', 'chunked'],
      ];
    const codings = tokensOf(received, 'transfer-encoding');
    const isChunked = codings.at(-1) === 'chunked' && this.#request.httpVersion !== '1.0';
    let headers = endToEnd(received);
    if (isChunked) headers.push(['Transfer-Encoding', codings.join(', ')]);
    // Node throws if trailers are announced where none can follow.
    if (!isChunked || status === 204 || status === 304)
      headers = headers.filter(([name]) => name.toLowerCase() !== 'trailer');

    // Node re-encodes a non-ASCII Content-Disposition, or throws on it, if a Content-Length comes before it.
    if (valuesOf(headers, 'content-disposition').some((value) => /[\x80-\xff]/.test(value))) {
      const isLength = ([name]: Header): number => Number(name.toLowerCase() === 'content-length');
      headers.sort((a, b) => isLength(a) - isLength(b));
    }
    // If upstream ends its response by closing the connection, so do we. Node would send it in chunks.
    this.#endsByClosing = !isBodiless && endsByClosing(headers);
    if (this.#endsByClosing) this.#response.useChunkedEncodingByDefault = false;
    this.#response.sendDate = false;
    this.#response.writeHead(status, phrase, rawOf(headers));
  }

  /** Node's `flushHeaders` would encode the head's bytes as UTF-8. */
  flushHead(): void {
    this.#response.write('', 'latin1');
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

  onHalfClose(listener: () => void): void {
    this.#onHalfClose = listener;
    if (this.#isHalfClosed) listener();
  }

  /** The listener calls this when the client closes its sending half. */
  noteHalfClose(): void {
    if (this.upgrade) return;
    this.#isHalfClosed = true;
    this.#request.socket.setTimeout(HALF_CLOSED_MS);
    this.#onHalfClose?.();
  }

  abort(): void {
    // An orderly close would pass for the end of such a body.
    if (this.#endsByClosing && this.#request.socket.writable) this.connection.resetAndDestroy();
    this.#request.socket.destroy();
  }

  abortAfterFlush(): void {
    // A pipelined response has no socket until those before it are complete.
    const { socket } = this.#response;
    this.flushHead();
    if (!socket) this.abort();
    else if (this.#endsByClosing) socket.write('', () => this.abort());
    else socket.destroySoon();
  }

  /** Node would close as soon as the response is written. If the client may still be sending, we close later ourselves. */
  closeAfterResponse(): void {
    this.#response.shouldKeepAlive = this.#closesAfterBody = this.body.isPresent;
    if (this.body.isPresent) this.#response.removeHeader('Connection');
  }

  protected afterFinish(): void {
    if (this.#request.complete || this.#request.destroyed) this.#closeIfAsked();
    else void this.discardBody(() => this.abort()).then(() => this.#closeIfAsked());
  }

  #closeIfAsked(): void {
    if (this.#closesAfterBody) this.#request.socket.destroySoon();
  }
}
