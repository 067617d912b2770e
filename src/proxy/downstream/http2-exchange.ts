/** Implements `Exchange` for one HTTP/2 stream. Nothing that is done to it touches the other streams of its connection. */
import { constants, type ServerHttp2Stream } from 'node:http2';
import type { Socket } from 'node:net';
import { Readable } from 'node:stream';
import { endToEnd, type Header, tokensOf, valuesOf, withoutHeaders } from '../../engine/request/head.js';
import type { Http2Data } from '../io/http2-data.js';
import { type Http2Headers, http2HeadersOf } from '../io/http2-headers.js';
import type { OwnResponse } from '../refusals/responses.js';
import { BaseBody, BaseExchange } from './base-exchange.js';
import type { Exchange, ReceivedHead, RequestBody, ResponseHead, Tunnel } from './exchange.js';

/** Some clients take CANCEL for a normal end. */
const BROKEN = constants.NGHTTP2_INTERNAL_ERROR;
const STOPPED_SENDING_MS = 1000;
const UNREAD_REFUSAL_MS = 5000;
const EMPTY = Buffer.alloc(0);

class Http2Body extends BaseBody implements RequestBody {
  readonly isPresent: boolean;
  readonly declaredLength: number | undefined;
  readonly #stream: ServerHttp2Stream;
  readonly #data: Http2Data | undefined;
  #readable: Readable | undefined;
  #wasTaken = false;

  constructor(stream: ServerHttp2Stream, data: Http2Data | undefined, headers: Header[]) {
    super();
    const [length] = valuesOf(headers, 'content-length');
    this.#stream = stream;
    this.#data = data;
    this.declaredLength = length === undefined ? undefined : Number(length);
    // A stream that is still open has a body even if it states a length of 0, so that a gate waits for its end.
    this.isPresent = data !== undefined && !data.isEmpty;
    this.awaitsContinue = this.isPresent && tokensOf(headers, 'expect').includes('100-continue');
  }

  /** Made only on demand, since a small body is taken whole. */
  get stream(): Readable {
    if (this.#readable) return this.#readable;
    const reader = { onData: (chunk: Buffer) => readable.push(chunk), onEnd: () => readable.push(null) };
    const read = (): unknown => (this.#data ? this.#data.flowTo(reader) : reader.onEnd());
    // With no room of its own, it never holds more than one chunk.
    const readable = new Readable({ read, highWaterMark: 0 });
    return (this.#readable = readable);
  }

  /** Call this when the stream has been reset. */
  cutOff(): void {
    this.#readable?.destroy();
  }

  get trailers(): Header[] {
    return this.#data?.trailers ?? [];
  }

  get hasArrived(): boolean {
    const data = this.#data;
    return (
      this.isPresent && data!.isComplete && data!.unreadLength === this.declaredLength && data!.trailers.length === 0
    );
  }

  get isRead(): boolean {
    return this.#wasTaken || (this.#readable?.readableEnded ?? false);
  }

  takeIfArrived(): Buffer | undefined {
    if (!this.hasArrived) return undefined;
    this.#wasTaken = true;
    return this.#data!.takeUnread();
  }

  protected writeContinue(): void {
    if (!this.#stream.closed && !this.#stream.headersSent) this.#stream.additionalHeaders({ ':status': 100 });
  }
}

export class Http2Exchange extends BaseExchange implements Exchange {
  readonly isHttp2 = true;
  readonly upgrade = undefined;
  readonly head: ReceivedHead;
  readonly body: Http2Body;
  readonly connection: Socket;
  readonly tunnel: Tunnel;
  readonly #stream: ServerHttp2Stream;
  readonly #data: Http2Data | undefined;
  #trailers: Header[] = [];
  #closesConnection = false;

  /** `data` is undefined if the stream ended with its head. */
  constructor(stream: ServerHttp2Stream, data: Http2Data | undefined, head: ReceivedHead, tunnel: Tunnel) {
    super();
    this.#stream = stream;
    this.#data = data;
    this.head = head;
    this.body = new Http2Body(stream, data, head.headers);
    this.connection = tunnel.socket;
    this.tunnel = tunnel;
    stream.on('close', () => {
      // An upload that has arrived whole may still be on its way upstream.
      if (data?.isComplete && stream.rstCode === 0 && !stream.aborted) return this.noteAnswered();
      this.finish();
      this.body.cutOff();
    });
    // The stream itself stays open until the request has ended too.
    if (data?.isComplete === false) stream.on('finish', () => data.isComplete || this.noteAnswered());
  }

  get hasResponded(): boolean {
    return this.#stream.headersSent;
  }

  respond(response: OwnResponse): void {
    if (this.hasResponded) return this.abort();
    const send = (): void => this.#sendOwn(response);
    // A dialect's status 200 tells a client to go on uploading, and git loses its place if it is then cut short. A gRPC
    // status has no body, and must not wait for a call that stays open.
    const isUploading = this.#data?.isComplete === false && !this.#stream.closed && !this.body.awaitsContinue;
    if (isUploading && response.status < 300 && response.body !== '') void this.discardBody(send).then(send);
    else send();
  }

  #sendOwn({ status, headers, body }: OwnResponse): void {
    if (this.#stream.closed || this.hasResponded) return;
    this.#stream.respond(this.#finalHead(status, headers), { endStream: body === '' });
    if (this.#stream.writable) this.#stream.end(body);
    // A request past its agent's share is counted nowhere, so it must not be able to linger unread.
    if (status === 503) this.#stream.setTimeout(UNREAD_REFUSAL_MS, () => this.abort());
    if (this.#closesConnection) this.#stream.session?.close();
  }

  relayInterim({ status, headers }: ResponseHead): void {
    if (status > 101 && !this.#stream.closed) this.#stream.additionalHeaders(blockOf(status, endToEnd(headers)));
  }

  relayHead({ status, headers, mayHaveTrailers }: ResponseHead, isBodiless: boolean): void {
    if (tokensOf(headers, 'transfer-encoding').some((coding) => coding !== 'chunked' && coding !== 'identity'))
      throw Object.assign(new Error('HTTP/2 cannot carry a transfer coding'), { code: 'TRANSFER_CODING' });
    if (this.#stream.closed) return;
    // While Node waits for trailers it sends no END_STREAM. Without a length, only that keeps a reset from passing for
    // the end of the body.
    const block = this.#finalHead(status, endToEnd(headers));
    const waitForTrailers = !isBodiless && (mayHaveTrailers || block['content-length'] === undefined);
    const options = { endStream: isBodiless, waitForTrailers, sendDate: false };
    this.#stream.respond(block, options);
    if (waitForTrailers) this.#stream.on('wantTrailers', () => this.#sendTrailers());
  }

  /** Node sends a head without waiting for the body. */
  flushHead(): void {}

  write(chunk: Buffer): boolean {
    return !this.#stream.writable || this.#stream.write(chunk);
  }

  onDrain(listener: () => void): void {
    this.#stream.on('drain', listener);
  }

  trailers(trailers: Header[]): void {
    this.#trailers = trailers;
  }

  end(lastChunk?: Buffer): void {
    if (this.#stream.writable) this.#stream.end(lastChunk?.length ? lastChunk : undefined);
  }

  /** HTTP/2 ends a request with END_STREAM, and a client that closes its connection has left. */
  onHalfClose(): void {}

  abort(): void {
    this.#stream.close(BROKEN);
    this.finish();
  }

  abortAfterFlush(resetCode?: number): void {
    const stream = this.#stream;
    const reset = (): void => stream.close(resetCode || BROKEN);
    if (stream.writable && stream.writableLength > 0) stream.write(EMPTY, reset);
    else reset();
  }

  /** The streams in progress go on. */
  closeAfterResponse(): void {
    this.#closesConnection = true;
  }

  /** Some clients read the response only once they have sent everything. Others stop sending, and wait for a reset. */
  protected afterFinish(): void {
    const stream = this.#stream;
    if (this.#data?.isComplete !== false || stream.closed) return;
    const close = (): void => stream.close();
    stream.setTimeout(STOPPED_SENDING_MS, close);
    void this.discardBody(close);
  }

  /**
   * curl 7.88, and the git that uses it, hang on a success that comes before the end of their upload. They stop reading
   * at its stated length, and so miss the next window update. And they notice that their own last frame has closed the
   * stream only when another frame arrives. So such a response states no length, and is followed by a ping.
   */
  #finalHead(status: number, headers: Header[]): Http2Headers {
    if (status >= 300 || !this.body.isPresent || this.#data!.isComplete) return blockOf(status, headers);
    const session = this.#stream.session!;
    this.#stream.once('close', () => session.destroyed || session.ping(() => undefined));
    return blockOf(status, withoutHeaders(headers, ['content-length']));
  }

  #sendTrailers(): void {
    try {
      this.#stream.sendTrailers(http2HeadersOf(endToEnd(this.#trailers)));
    } catch {
      this.abort();
    }
  }
}

function blockOf(status: number, headers: Header[]): Http2Headers {
  const block = http2HeadersOf(headers);
  // HTTP/1 clients overlook a length on a status that has no body. In HTTP/2 it is an error.
  if (status < 200 || status === 204 || status === 205) delete block['content-length'];
  block[':status'] = String(status);
  return block;
}
