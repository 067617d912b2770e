/** Forwards an ordinary HTTP request upstream, and streams the response back. Each side may have either HTTP version. */
import { Readable } from 'node:stream';
import { isGrpcCall } from '../../engine/request/grpc-head.js';
import { type Header, tokensOf } from '../../engine/request/head.js';
import { BodyWatcher, type ResponseReader } from '../answers/body-watcher.js';
import { GrpcWatcher } from '../answers/grpc-watcher.js';
import { type BodyRedactor, bodyRedactorFor } from '../credentials/grpc-redactor.js';
import type { ResponseRedactor } from '../credentials/response-redactor.js';
import type { Exchange, ResponseHead } from '../downstream/exchange.js';
import type { Outgoing } from '../io/outgoing.js';
import { timedOut } from '../io/sockets.js';
import { countStreamed } from '../io/stream-memory.js';
import { CONNECTION_LOST } from '../refusals/grpc-status.js';
import { clientLeft } from '../refusals/responses.js';
import type { Upstream } from './pools.js';
import { failedSend, type SendResult } from './send-result.js';
import { StreamReset, type UpstreamHandler, type UpstreamStream, type WireHead } from './transport.js';
import { bodyOf, Upload } from './upload.js';
import { wireHeadOf } from './wire-head.js';

/** For an ungated request that upstream turns away unread, as it does when it closes an HTTP/2 connection. */
const MAX_TRIES = 3;
/** Clients repeat these when a connection that they kept turns out to be closed. They would not repeat them after a 502. */
const REPEATABLE = new Set(['GET', 'HEAD', 'OPTIONS']);

export interface Forwarding {
  exchange: Exchange;
  outgoing: Outgoing;
  upstream: Upstream;
  redactor: ResponseRedactor | undefined;
  reader: ResponseReader | undefined;
  /** A gated request is written to upstream once, whatever upstream then says. */
  isGated: boolean;
  /** Chooses which of the request's trailers may follow its body. */
  passing(trailers: Header[]): Header[];
}

/** Resolves as soon as upstream's status is known, while the response may still be streaming. */
export function forwardHttp(forwarding: Forwarding): Promise<SendResult> {
  const { exchange, outgoing } = forwarding;
  const head = wireHeadOf(outgoing, exchange);
  const body = bodyOf(exchange, outgoing);
  if (body instanceof Readable && body !== exchange.body.stream) exchange.whenOver(() => body.destroy());
  return new Promise((resolve) => new Relay(forwarding, head, body, resolve, 1).start());
}

/** One try at sending a request. */
class Relay implements UpstreamHandler {
  readonly #forwarding: Forwarding;
  readonly #exchange: Exchange;
  readonly #head: WireHead;
  readonly #body: Buffer | Readable | undefined;
  readonly #resolve: (result: SendResult) => void;
  readonly #try: number;
  /** Undefined until the request is written. */
  #stream: UpstreamStream | undefined;
  #upload: Upload | undefined;
  #letEnd: (() => void) | undefined;
  #silence: NodeJS.Timeout | undefined;
  #watcher: BodyWatcher | GrpcWatcher | undefined;
  #redactor: BodyRedactor | undefined;
  #status: number | undefined;
  #hasWritten = false;
  #hasFilled = false;
  #hasEnded = false;
  #hasAborted = false;
  #isClosed = false;
  #isHalfClosed = false;

  constructor(
    forwarding: Forwarding,
    head: WireHead,
    body: Buffer | Readable | undefined,
    resolve: (result: SendResult) => void,
    nthTry: number,
  ) {
    this.#forwarding = forwarding;
    this.#exchange = forwarding.exchange;
    this.#head = head;
    this.#body = body;
    this.#resolve = resolve;
    this.#try = nthTry;
  }

  start(): void {
    this.#forwarding.upstream.pool.open(this.#head, this.#exchange.isHttp2, this);
  }

  onOpen(stream: UpstreamStream): void {
    const exchange = this.#exchange;
    if (exchange.isOver) return stream.abort(clientLeft());
    this.#stream = stream;
    exchange.whenOver(() => this.#abort(clientLeft));
    if (this.#body instanceof Readable) this.#startUpload(stream, this.#body);
    else stream.sendWhole(this.#body);
    if (!this.#isClosed)
      this.#silence = setTimeout(() => this.#onSilence(), this.#forwarding.upstream.silenceMs).unref();
    if (this.#forwarding.isGated) return;
    exchange.onHalfClose(() => {
      this.#isHalfClosed = true;
      this.#passOnHalfClose();
    });
  }

  onDrain(): void {
    this.#silence?.refresh();
    this.#upload?.unblock();
  }

  onInterim(head: ResponseHead): void {
    this.#silence?.refresh();
    if (head.status !== 100) return this.#exchange.relayInterim(this.#masked(head));
    // Only a client that waits for it is told. Some others would fail on it, after their request has been carried out.
    this.#exchange.body.sendContinue();
    this.#upload?.start();
  }

  onHead(received: ResponseHead, isBodiless: boolean): void {
    const exchange = this.#exchange;
    const { reader, redactor, outgoing, isGated } = this.#forwarding;
    const head = this.#masked(received);
    const { status } = head;
    exchange.relayHead(head, isBodiless);
    this.#status = status;
    this.#redactor = redactor && bodyRedactorFor(redactor, received.headers);
    if (status === 200 && isGated && isGrpcCall(outgoing.head)) this.#watcher = new GrpcWatcher(head.headers);
    else if (status === 200 && reader) this.#watcher = new BodyWatcher(head.headers, reader);
    // Upstream has answered in place of `100 Continue`, and might take the body for another request.
    if (this.#upload?.state === 'waiting') this.#upload.stop();
    if (!this.#upload) clearTimeout(this.#silence);
    // If no body came with the head, as with an event stream, send the head without waiting for the first chunk.
    // `queueMicrotask` is slower, because of its async tracking.
    void Promise.resolve().then(() => this.#hasWritten || this.#hasEnded || exchange.flushHead());
    this.#resolve({ outcome: 'sent', status, body: this.#watcher?.verdict });
  }

  onData(chunk: Buffer): boolean {
    countStreamed(chunk);
    let bytes: Buffer;
    try {
      bytes = this.#redactor?.next(chunk) ?? chunk;
    } catch (error) {
      // What cannot be searched for secrets is not passed on.
      this.#abort(() => error as Error);
      return true;
    }
    this.#watcher?.add(bytes);
    this.#hasWritten ||= bytes.length > 0;
    if (bytes.length === 0 || this.#exchange.write(bytes)) return true;
    if (!this.#hasFilled) this.#exchange.onDrain(() => this.#stream!.resume());
    this.#hasFilled = true;
    return false;
  }

  onEnd(trailers: Header[]): void {
    this.#hasEnded = true;
    const last = this.#redactor?.last();
    if (last) this.#watcher?.add(last);
    this.#watcher?.end(trailers);
    if (trailers.length > 0) this.#exchange.trailers(this.#maskedHeaders(trailers));
    this.#exchange.end(last);
    // A server may accept an upload before it has read it all. After any other answer, the rest is not wanted.
    const upload = this.#upload;
    if (upload && !upload.isWhole && (this.#status! >= 300 || upload.state === 'over')) this.#abort(clientLeft);
  }

  onError(error: Error, mayBeStale = false): void {
    const exchange = this.#exchange;
    const { outgoing, isGated } = this.#forwarding;
    this.#hasEnded = true;
    this.#upload?.stop();
    this.#watcher?.end();
    const reset = error instanceof StreamReset ? error : undefined;
    if (this.#status !== undefined) return this.#cutResponse(reset);
    const isRepeatable = mayBeStale && REPEATABLE.has(this.#head.method) && !this.#hasAborted && !this.#isHalfClosed;
    if ((reset?.isUnprocessed || isRepeatable) && !isGated && !exchange.isOver) {
      if (!this.#upload && this.#try < MAX_TRIES)
        return new Relay(this.#forwarding, this.#head, this.#body, this.#resolve, this.#try + 1).start();
      // The client has the body, and its library knows that this code makes it safe to send again.
      if (reset && exchange.isHttp2) exchange.abortAfterFlush(reset.resetCode);
    }
    // A server that closes on a half-closed connection takes its client to have left, and is probably right.
    this.#resolve(failedSend(outgoing.head, this.#isHalfClosed ? clientLeft() : error, this.#stream !== undefined));
  }

  onClose(): void {
    this.#isClosed = true;
    clearTimeout(this.#silence);
    this.#upload?.stop();
    this.#letEnd?.();
  }

  /** A partial response must not look complete, so the client gets what did arrive and then an error. */
  #cutResponse(reset: StreamReset | undefined): void {
    const exchange = this.#exchange;
    if (reset || this.#hasAborted || !exchange.isHttp2 || !isGrpcCall(this.#forwarding.outgoing.head))
      return exchange.abortAfterFlush(reset?.isUnprocessed ? undefined : reset?.resetCode);
    exchange.trailers(CONNECTION_LOST);
    exchange.end();
  }

  #startUpload(stream: UpstreamStream, source: Readable): void {
    const { body } = this.#exchange;
    const expectsContinue = tokensOf(this.#head.headers, 'expect').includes('100-continue');
    if (!expectsContinue) body.sendContinue();
    this.#letEnd = this.#exchange.keepOpen();
    stream.sendHead();
    this.#upload = new Upload(source, stream, {
      expectsContinue,
      trailers: () => (body.trailers.length > 0 ? this.#forwarding.passing(body.trailers) : []),
      onEnd: () => {
        this.#silence?.refresh();
        this.#passOnHalfClose();
      },
    });
  }

  #passOnHalfClose(): void {
    if (this.#isHalfClosed && !this.#isClosed && (this.#upload?.isWhole ?? true)) this.#stream!.halfClose();
  }

  /** Upstream has a time limit to begin its response, and to take an upload. A response may pause for any time. */
  #onSilence(): void {
    const state = this.#upload?.state;
    const isResponding = this.#status !== undefined && !this.#hasEnded;
    const awaitsAgent = state === 'flowing' && !this.#exchange.body.awaitsContinue;
    if (isResponding || awaitsAgent) this.#silence!.refresh();
    else this.#abort(timedOut);
  }

  /** Takes a function, because making an error is slow and most exchanges are closed by the time that they are over. */
  #abort(cause: () => Error): void {
    if (this.#isClosed) return;
    this.#hasAborted = true;
    this.#upload?.stop();
    this.#stream!.abort(cause());
  }

  #masked(head: ResponseHead): ResponseHead {
    if (!this.#forwarding.redactor) return head;
    return { ...head, phrase: this.#maskedText(head.phrase), headers: this.#maskedHeaders(head.headers) };
  }

  #maskedHeaders(headers: Header[]): Header[] {
    return headers.map(([name, value]) => [this.#maskedText(name), this.#maskedText(value)]);
  }

  #maskedText(text: string): string {
    return this.#forwarding.redactor?.whole(Buffer.from(text, 'latin1')).toString('latin1') ?? text;
  }
}
