/** Gathers calls into batches, so that they share a round trip and a commit. */
import { setImmediate, setTimeout } from 'node:timers/promises';
import { MAX_BATCH } from '../protocol/ledger.js';

/** A batch that takes longer, behind a lock or on a dead connection, no longer keeps the next one waiting. */
const PATIENCE_MS = 100;
const PATIENCE_MS_PER_CALL = 10;

interface ItemOptions {
  agent?: string;
  /** The number of calls in the item. */
  size?: number;
  /** If this aborts while the item waits for a batch, the item is never sent. */
  signal?: AbortSignal | undefined;
}

interface Waiting<Item, Result> {
  item: Item;
  size: number;
  signal: AbortSignal | undefined;
  resolve(result: Result): void;
  reject(error: unknown): void;
}

interface BatcherOptions {
  /** How long to pause after a batch of this many items, unless it was full. That makes the next one larger. */
  restMs?: (items: number) => number;
  /** Whether a failed batch is certain to have written nothing. Its items are then tried one by one. */
  isUndone?: (error: unknown) => boolean;
}

/**
 * Whatever arrives while one batch is under way goes into the next. A batch is filled
 * round-robin by agent, so that one agent's backlog delays another by a batch or two, however long it is.
 */
export class Batcher<Item, Result> {
  readonly #send: (items: Item[]) => Promise<Result[]>;
  readonly #restMs: (items: number) => number;
  readonly #isUndone: (error: unknown) => boolean;
  /** By agent, in the order in which they are served. */
  readonly #waiting = new Map<string, Waiting<Item, Result>[]>();
  #isRunning = false;

  /** `send` gives a result for each item. */
  constructor(
    send: (items: Item[]) => Promise<Result[]>,
    { restMs = () => 0, isUndone = () => false }: BatcherOptions = {},
  ) {
    this.#send = send;
    this.#restMs = restMs;
    this.#isUndone = isUndone;
  }

  add(item: Item, { agent = '', size = 1, signal }: ItemOptions = {}): Promise<Result> {
    return new Promise((resolve, reject) => {
      const own = this.#waiting.get(agent) ?? [];
      own.push({ item, size, signal, resolve, reject });
      this.#waiting.set(agent, own);
      if (!this.#isRunning) void this.#run();
    });
  }

  async #run(): Promise<void> {
    this.#isRunning = true;
    await setImmediate();
    while (this.#waiting.size > 0) {
      const { batch, size } = this.#take();
      if (batch.length === 0) continue;
      await new Promise<void>((resolve) => {
        const timer = globalThis.setTimeout(resolve, Math.max(PATIENCE_MS, size * PATIENCE_MS_PER_CALL));
        void this.#deliver(batch).then(() => resolve(clearTimeout(timer)));
      });
      const restMs = size < MAX_BATCH ? this.#restMs(batch.length) : 0;
      if (restMs > 0) await setTimeout(restMs);
    }
    this.#isRunning = false;
  }

  #take(): { batch: Waiting<Item, Result>[]; size: number } {
    const batch: Waiting<Item, Result>[] = [];
    let size = 0;
    // An agent that is set again goes to the end of the map, where this loop meets it once more.
    for (const [agent, own] of this.#waiting) {
      const next = own[0]!;
      if (next.signal?.aborted) {
        next.reject(new Error('the proxy stopped waiting'));
      } else {
        if (size > 0 && size + next.size > MAX_BATCH) break;
        size += next.size;
        batch.push(next);
      }
      own.shift();
      this.#waiting.delete(agent);
      if (own.length > 0) this.#waiting.set(agent, own);
    }
    return { batch, size };
  }

  async #deliver(batch: Waiting<Item, Result>[]): Promise<void> {
    try {
      const results = await this.#send(batch.map(({ item }) => item));
      if (results.length !== batch.length) throw new Error('the ledger did not answer for every request');
      for (const [index, waiting] of batch.entries()) waiting.resolve(results[index]!);
    } catch (error) {
      // One bad request must not fail the rest.
      if (batch.length > 1 && this.#isUndone(error)) {
        await Promise.all(batch.map((waiting) => this.#deliver([waiting])));
      } else {
        for (const waiting of batch) waiting.reject(error);
      }
    }
  }
}
