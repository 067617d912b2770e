/** Streams a request's body to upstream, no faster than upstream takes it. */
import { PassThrough, Readable } from 'node:stream';
import type { Header } from '../../engine/request/head.js';
import type { Exchange } from '../downstream/exchange.js';
import type { Outgoing } from '../io/outgoing.js';
import { countStreamed } from '../io/stream-memory.js';
import type { UpstreamStream } from './transport.js';

/** A larger body is written in pieces of this size, so that it does not crowd out the other streams of its connection. */
const PIECE_BYTES = 256 * 1024;

/** How long the body waits for a `100 Continue`. Clients wait this long, since a server need not send one. */
const CONTINUE_WAIT_MS = 1000;

/** The body in one piece if it is small and at hand, and otherwise as a stream. */
export function bodyOf(
  exchange: Exchange,
  { body, stored, isRewritten, recode }: Outgoing,
): Buffer | Readable | undefined {
  if (stored) return recode ? Readable.from(recode(stored)) : stored;
  if (!isRewritten && !exchange.body.isPresent) return undefined;
  if (recode && !isRewritten) return Readable.from(recode(body ? [body] : copyOf(exchange)));
  const whole = body ?? (exchange.body.awaitsContinue ? undefined : exchange.body.takeIfArrived());
  if (!whole) return exchange.body.stream;
  return whole.length <= PIECE_BYTES ? whole : Readable.from(piecesOf(whole));
}

function* piecesOf(body: Buffer): Generator<Buffer> {
  for (let start = 0; start < body.length; start += PIECE_BYTES) yield body.subarray(start, start + PIECE_BYTES);
}

/** An iterator destroys the stream that it gives up on. Destroying the client's own would lose it the response. */
async function* copyOf(exchange: Exchange): AsyncGenerator<Buffer> {
  const copy = exchange.body.stream.pipe(new PassThrough());
  exchange.whenOver(() => {
    exchange.body.stream.unpipe(copy);
    copy.destroy();
  });
  yield* copy;
}

export interface UploadOptions {
  /** Whether the head has `Expect: 100-continue`. */
  expectsContinue: boolean;
  trailers(): Header[];
  onEnd(): void;
}

export class Upload {
  state: 'waiting' | 'flowing' | 'blocked' | 'over' = 'waiting';
  /** Whether the body's end has been sent. */
  isWhole = false;
  readonly #source: Readable;
  readonly #stream: UpstreamStream;
  readonly #options: UploadOptions;
  readonly #waiting: NodeJS.Timeout | undefined;

  constructor(source: Readable, stream: UpstreamStream, options: UploadOptions) {
    this.#source = source;
    this.#stream = stream;
    this.#options = options;
    source.on('error', (error) => this.state === 'over' || stream.abort(error));
    if (options.expectsContinue) this.#waiting = setTimeout(() => this.start(), CONTINUE_WAIT_MS);
    else this.start();
  }

  start(): void {
    if (this.state !== 'waiting') return;
    this.state = 'flowing';
    clearTimeout(this.#waiting);
    if (this.#source.readableEnded) return this.#end();
    this.#source.on('data', this.#send).on('end', this.#end).resume();
  }

  /** Call this when upstream has room again. */
  unblock(): void {
    if (this.state !== 'blocked') return;
    this.state = 'flowing';
    this.#source.resume();
  }

  /** Sends no more, and no end. */
  stop(): void {
    if (this.state === 'over') return;
    this.state = 'over';
    clearTimeout(this.#waiting);
    this.#source.off('data', this.#send).off('end', this.#end).pause();
  }

  readonly #send = (chunk: Buffer): void => {
    countStreamed(chunk);
    if (this.#stream.write(chunk)) return;
    this.state = 'blocked';
    this.#source.pause();
  };

  readonly #end = (): void => {
    this.state = 'over';
    this.isWhole = true;
    this.#stream.end(this.#options.trailers());
    this.#options.onEnd();
  };
}
