import type { Settings } from '../../config/schema.js';
import { ambiguous, Refusal } from '../../engine/refusal.js';
import { clientLeft } from '../refusals/responses.js';
import { BodyBudget } from './body-budget.js';
import type { Exchange } from './exchange.js';

const ARRIVAL_MS = 60_000;
/** Past this size, a buffer takes its final size at once. A copy would stall others, and unwritten pages cost nothing. */
const LAST_COPY = 2 ** 20;
const NOTHING = Buffer.alloc(0);

/** How many bytes are needed, as far as the first ones tell. */
type Wanted = (beginning: Buffer) => number;

/** Bodies that are kept in memory until they are decided, each within its agent's share of the budget. */
export class BodyBuffer {
  limits: Settings['limits'];
  readonly #budget = new BodyBudget();
  readonly #bodies = new WeakMap<Exchange, Promise<Buffer>>();

  readonly #sent = new WeakSet<Exchange>();
  /** Each new buffer of many megabytes sets off a full collection, which stalls every request. So they are used again. */
  readonly #spares: WeakRef<Buffer>[] = [];

  constructor(limits: Settings['limits']) {
    this.limits = limits;
  }

  /**
   * Reads the body, once however often it is asked for. It counts against the budget until the exchange is over.
   * Where less than all is `wanted`, that much is read and put back, so that the request can still be streamed.
   */
  async hold(exchange: Exchange, agent: string, wanted: Wanted = () => Infinity): Promise<Buffer> {
    const held = await this.#bodies.get(exchange);
    if (held && (exchange.body.isRead || held.length >= wanted(held))) return held;
    const body = this.#takeAtOnce(exchange, agent, wanted) ?? this.#read(exchange, agent, wanted);
    this.#bodies.set(exchange, body);
    return body;
  }

  /** As much of the body as was ever held. */
  of(exchange: Exchange): Promise<Buffer> | undefined {
    return this.#bodies.get(exchange);
  }

  /** Call this before a held body goes upstream. Otherwise its memory may be used again once the exchange is over. */
  keepForSending(exchange: Exchange): void {
    this.#sent.add(exchange);
  }

  #largeBuffer(size: number): Buffer {
    const spare = this.#spares.pop()?.deref();
    return spare && spare.length >= size ? spare : Buffer.allocUnsafeSlow(Math.max(size, this.limits.gated_body));
  }

  #takeAtOnce(exchange: Exchange, agent: string, wanted: Wanted): Promise<Buffer> | undefined {
    const size = exchange.body.declaredLength ?? 0;
    const mayTake = exchange.body.hasArrived && size <= this.limits.gated_body && wanted(NOTHING) === Infinity;
    if (!mayTake || this.#budget.take(agent, size, this.limits)) return undefined;
    exchange.whenOver(() => this.#budget.release(agent, size));
    return Promise.resolve(exchange.body.takeIfArrived()!);
  }

  #read(exchange: Exchange, agent: string, wanted: Wanted): Promise<Buffer> {
    const { body } = exchange;
    const { stream, declaredLength } = body;
    const limit = this.limits.gated_body;
    const tooLarge = (): Refusal =>
      new Refusal('body_too_large', `Not sent: a gated request's body may have at most ${limit} bytes.`);

    return new Promise((resolve, reject) => {
      const declared = declaredLength ?? limit;
      if (!body.isPresent) return resolve(NOTHING);
      let enough = wanted(NOTHING);
      if (Math.min(declared, enough) > limit) return reject(tooLarge());

      // The budget is charged in steps that double, so a body sent a byte at a time costs no more than any other. A
      // declared length must fit at every step, but costs nothing until its bytes come.
      let buffer: Buffer = NOTHING;
      let length = 0;
      let charged = 0;
      let isStopped = false;
      const release = (): void => {
        this.#budget.release(agent, charged);
        // One that went upstream may still be in a socket's queue.
        if (buffer.length > LAST_COPY && !this.#sent.has(exchange)) this.#spares.push(new WeakRef(buffer));
        [buffer, charged] = [NOTHING, 0];
      };
      const stop = (refusal?: Refusal): void => {
        isStopped = true;
        clearTimeout(timer);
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
          const larger = charged > LAST_COPY ? this.#largeBuffer(final) : Buffer.allocUnsafeSlow(charged);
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
        if (length < enough) return;
        stop();
        stream.pause().unshift(beginning);
      };

      const timer = setTimeout(() => stop(incomplete()), ARRIVAL_MS);
      stream.on('data', take).on('end', stop).resume();
      exchange.whenOver(() => (stream.readableEnded ? release() : stop(clientLeft())));
      body.sendContinue();
    });
  }
}

function incomplete(): Refusal {
  return ambiguous('malformed_body', `the body did not arrive whole within ${ARRIVAL_MS / 1000} seconds.`);
}
