import { setImmediate, setTimeout } from 'node:timers/promises';
import { DatabaseError } from '../db/database.js';

/** Each request takes a subtransaction, and PostgreSQL slows down for everyone once a transaction has more than 64. */
const MAX_BATCH = 50;
/** A batch that takes longer, behind a lock or on a dead connection, no longer keeps the next one waiting. */
const PATIENCE_MS = 100;

interface Waiting<Item, Result> {
  item: Item;
  resolve(result: Result): void;
  reject(error: unknown): void;
}

/** Whatever arrives while one call to the database is under way shares the next, and so its commit. */
export class Batcher<Item, Result> {
  readonly #send: (items: Item[]) => Promise<Result[]>;
  readonly #restMs: number;
  readonly #waiting: Waiting<Item, Result>[] = [];
  #isRunning = false;

  /** `send` is one transaction, and gives a result for each item. Under load, `restMs` makes batches larger. */
  constructor(send: (items: Item[]) => Promise<Result[]>, restMs = 0) {
    this.#send = send;
    this.#restMs = restMs;
  }

  add(item: Item): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.#waiting.push({ item, resolve, reject });
      if (!this.#isRunning) void this.#run();
    });
  }

  async #run(): Promise<void> {
    this.#isRunning = true;
    await setImmediate();
    while (this.#waiting.length > 0) {
      const batch = this.#waiting.splice(0, MAX_BATCH);
      await new Promise<void>((resolve) => {
        const timer = globalThis.setTimeout(resolve, PATIENCE_MS);
        void this.#deliver(batch).then(() => resolve(clearTimeout(timer)));
      });
      if (this.#restMs > 0 && batch.length > 1 && this.#waiting.length < MAX_BATCH) await setTimeout(this.#restMs);
    }
    this.#isRunning = false;
  }

  async #deliver(batch: Waiting<Item, Result>[]): Promise<void> {
    try {
      const results = await this.#send(batch.map(({ item }) => item));
      if (results.length !== batch.length) throw new Error('the ledger did not answer for every request');
      for (const [index, waiting] of batch.entries()) waiting.resolve(results[index]!);
    } catch (error) {
      // The database found fault with something, and has written nothing. One bad request must not fail the rest.
      if (batch.length > 1 && error instanceof DatabaseError && error.isUndone) {
        await Promise.all(batch.map((waiting) => this.#deliver([waiting])));
      } else {
        for (const waiting of batch) waiting.reject(error);
      }
    }
  }
}
