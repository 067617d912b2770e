/** Buffers request bodies in memory until their requests are decided, within each agent's share of the budget. */
import type { Settings } from '../../config/schema.js';
import { ambiguous, Refusal } from '../../engine/refusal.js';
import { clientLeft } from '../refusals/responses.js';
import { BodyBudget } from './body-budget.js';
import type { Exchange } from './exchange.js';

const BODY_TIMEOUT_MS = 60_000;
/**
 * Past this size, a buffer is allocated at its final size. Copying it to grow would stall other requests, and pages
 * that are never written cost nothing.
 */
const LARGE_BODY_BYTES = 2 ** 20;
const PATIENCE_MS = 1000;
const EMPTY = Buffer.alloc(0);

/** Says how many bytes of a body are needed, judging by its first bytes. */
type Wanted = (beginning: Buffer) => number;

export class BodyBuffer {
  limits: Settings['limits'];
  readonly #budget = new BodyBudget();
  readonly #bodies = new WeakMap<Exchange, Promise<Buffer>>();
  readonly #standIns = new WeakMap<Exchange, Buffer>();
  readonly #sent = new WeakSet<Exchange>();
  /**
   * Large buffers are reused, because allocating many megabytes triggers a full garbage collection, which stalls every
   * request.
   */
  readonly #spares: WeakRef<Buffer>[] = [];

  constructor(limits: Settings['limits']) {
    this.limits = limits;
  }

  /**
   * Buffers the body. Calling this again returns the same bytes. They count against the budget until the exchange is
   * over. If only the start is `wanted`, that much is read and then put back, so that the body can still be streamed.
   */
  async buffer(exchange: Exchange, agent: string, wanted: Wanted = () => Infinity): Promise<Buffer> {
    const held = await this.#bodies.get(exchange);
    if (held && (exchange.body.isRead || held.length >= wanted(held))) return held;
    const body = this.#takeAtOnce(exchange, agent, wanted) ?? this.#read(exchange, agent, wanted);
    this.#bodies.set(exchange, body);
    return body;
  }

  /**
   * Like `buffer`, for a body that may not end until it is answered. Each second that it has not, `willDo` is asked about
   * what has arrived. If that will do, it is put back and given.
   */
  async bufferUnlessOpen(exchange: Exchange, agent: string, willDo: (beginning: Buffer) => boolean): Promise<Buffer> {
    const all: Wanted = () => Infinity;
    const body =
      this.#bodies.get(exchange) ?? this.#takeAtOnce(exchange, agent, all) ?? this.#read(exchange, agent, all, willDo);
    this.#bodies.set(exchange, body);
    return body;
  }

  /** Whatever `buffer` has buffered of this body. Undefined if it was never called. */
  of(exchange: Exchange): Promise<Buffer> | undefined {
    return this.#bodies.get(exchange);
  }

  /** Counts bytes that were made from this body against the budget, until the exchange is over. Throws if they do not fit. */
  charge(exchange: Exchange, agent: string, size: number): void {
    // The bytes would be given back at once, and could then wait for a thread without being counted.
    if (exchange.isOver) throw clientLeft();
    const refusal = this.#budget.take(agent, size, this.limits);
    if (refusal) throw refusal;
    exchange.whenOver(() => this.#budget.release(agent, size));
  }

  /** Keeps what is read in place of the body: its unpacked bytes, or the outline of an upload. `charge` for them first. */
  setStandIn(exchange: Exchange, bytes: Buffer): void {
    this.#standIns.set(exchange, bytes);
  }

  standInFor(exchange: Exchange): Buffer | undefined {
    return this.#standIns.get(exchange);
  }

  /**
   * Call this before sending a buffered body upstream. Otherwise its memory may be reused once the exchange is over.
   */
  keepForSending(exchange: Exchange): void {
    this.#sent.add(exchange);
  }

  #largeBuffer(size: number): Buffer {
    const spare = this.#spares.pop()?.deref();
    return spare && spare.length >= size ? spare : Buffer.allocUnsafeSlow(Math.max(size, this.limits.gated_body));
  }

  #takeAtOnce(exchange: Exchange, agent: string, wanted: Wanted): Promise<Buffer> | undefined {
    const size = exchange.body.declaredLength ?? 0;
    const mayTake = exchange.body.hasArrived && size <= this.limits.gated_body && wanted(EMPTY) === Infinity;
    if (!mayTake || this.#budget.take(agent, size, this.limits)) return undefined;
    exchange.whenOver(() => this.#budget.release(agent, size));
    return Promise.resolve(exchange.body.takeIfArrived()!);
  }

  #read(exchange: Exchange, agent: string, wanted: Wanted, willDo?: (beginning: Buffer) => boolean): Promise<Buffer> {
    const { body } = exchange;
    const { stream, declaredLength } = body;
    const limit = this.limits.gated_body;
    const tooLarge = (): Refusal =>
      new Refusal('body_too_large', `Not sent: a gated request's body may have at most ${limit} bytes.`);

    return new Promise((resolve, reject) => {
      const declared = declaredLength ?? limit;
      if (!body.isPresent) return resolve(EMPTY);
      let enough = wanted(EMPTY);
      if (Math.min(declared, enough) > limit) return reject(tooLarge());

      // The budget is charged in steps that double, so a body sent a byte at a time costs no more than any other. The
      // declared length must fit in the budget at every step, but is not charged until its bytes arrive.
      let buffer: Buffer = EMPTY;
      let length = 0;
      let charged = 0;
      let isStopped = false;
      const release = (): void => {
        this.#budget.release(agent, charged);
        // A buffer that was sent upstream cannot be reused, since it may still be in a socket's write queue.
        if (buffer.length > LARGE_BODY_BYTES && !this.#sent.has(exchange)) this.#spares.push(new WeakRef(buffer));
        [buffer, charged] = [EMPTY, 0];
      };
      const stop = (refusal?: Refusal): void => {
        isStopped = true;
        clearTimeout(timer);
        clearInterval(patience);
        stream.off('data', take).off('end', stop);
        if (!refusal) return resolve(buffer.subarray(0, length));
        release();
        reject(refusal);
      };
      const take = (chunk: Buffer): void => {
        const needed = length + chunk.length;
        if (Math.min(needed, enough) > limit) return stop(tooLarge());
        if (needed > charged) {
          const size = Math.max(needed, Math.min(declared, charged * 2));
          const expected = declaredLength === undefined ? size : Math.max(size, Math.min(declared, enough));
          const refusal = this.#budget.take(agent, expected - charged, this.limits);
          if (refusal) return stop(refusal);
          this.#budget.release(agent, expected - size);
          charged = size;
        }
        if (needed > buffer.length) {
          const final = Math.max(charged, Math.min(declared, limit));
          const larger = charged > LARGE_BODY_BYTES ? this.#largeBuffer(final) : Buffer.allocUnsafeSlow(charged);
          buffer.copy(larger, 0, 0, length);
          buffer = larger;
        }
        length += chunk.copy(buffer, length);
        if (length >= enough) stopIfEnough();
        if (!isStopped) body.yieldAfter(chunk);
      };
      const stopIfEnough = (): void => {
        const beginning = buffer.subarray(0, length);
        try {
          enough = wanted(beginning);
        } catch (refusal) {
          return stop(refusal as Refusal);
        }
        if (length >= enough) putBack();
      };
      const putBack = (): void => {
        stop();
        stream.pause().unshift(buffer.subarray(0, length));
      };

      const timer = setTimeout(() => stop(incomplete()), BODY_TIMEOUT_MS);
      const patience = willDo && setInterval(() => willDo(buffer.subarray(0, length)) && putBack(), PATIENCE_MS);
      stream.on('data', take).on('end', stop).resume();
      exchange.whenOver(() => (stream.readableEnded ? release() : stop(clientLeft())));
      body.sendContinue();
    });
  }
}

function incomplete(): Refusal {
  return ambiguous('malformed_body', `the body did not arrive whole within ${BODY_TIMEOUT_MS / 1000} seconds.`);
}
