import type { Logger } from 'pino';
import type { Sql } from '../db/database.js';
import { Refusal } from '../engine/refusal.js';
import { type Entry, type Finding, type Outcome, settle, spend } from '../ledger/ledger.js';
import type { ProxyMetrics } from './metrics.js';

/** The proxy's side of the ledger: any failure becomes a refusal, and outcomes are written without holding anyone up. */
export class Recorder {
  readonly #sql: Sql | undefined;
  readonly #metrics: ProxyMetrics;
  readonly #log: Logger;
  readonly #settling = new Set<Promise<void>>();

  constructor(sql: Sql | undefined, metrics: ProxyMetrics, log: Logger) {
    this.#sql = sql;
    this.#metrics = metrics;
    this.#log = log;
  }

  async spend(entry: Entry): Promise<Finding[] | null> {
    if (!this.#sql) {
      const message = 'Not sent: this proxy has no COUNTERSIGN_DATABASE_URL, so it cannot record a gated request.';
      throw new Refusal('ledger_unavailable', message);
    }
    const stop = this.#metrics.ledger.startTimer();
    try {
      return await spend(this.#sql, entry);
    } catch (cause) {
      // The commit may have gone through all the same. If so, this gives the person's grant back.
      void this.settle(entry, { outcome: 'not_sent' });
      const message =
        'Not sent: the request could not be recorded, because the database is away. It is safe to try again.';
      throw new Refusal('ledger_unavailable', message, {}, { cause });
    } finally {
      stop();
    }
  }

  /** Best effort, and never throws: a record without an outcome reads as `unknown`. */
  async settle(entry: Entry, outcome: Outcome): Promise<void> {
    if (!this.#sql) return;
    const settling = settle(this.#sql, entry, outcome).catch((error: Error) => {
      const fields = { record_ids: entry.calls.map(({ recordId }) => recordId), outcome: outcome.outcome };
      this.#log[outcome.outcome === 'not_sent' ? 'debug' : 'warn'](
        { ...fields, cause: error.message },
        'outcome not written',
      );
    });
    this.#settling.add(settling);
    await settling;
    this.#settling.delete(settling);
  }

  async flush(): Promise<void> {
    await Promise.all(this.#settling);
  }
}
