import type { Logger } from 'pino';
import type { Sql } from '../../db/database.js';
import type { Manifest } from '../../engine/manifest/manifest.js';
import { Refusal } from '../../engine/refusal.js';
import { Batcher } from '../../ledger/batcher.js';
import { type Entry, type Finding, type Outcome, settle, spend } from '../../ledger/ledger.js';
import type { ProxyMetrics } from '../telemetry/metrics.js';

const OUTCOMES_REST_MS = 20;

/** The proxy's side of the ledger: any failure becomes a refusal, and outcomes are written without holding anyone up. */
export class LedgerClient {
  readonly #sql: Sql | undefined;
  /** A batcher for each workspace, so that a lock held in one delays no other. */
  readonly #spending = new Map<string, Batcher<Entry, Finding[] | null>>();
  readonly #outcomes: Batcher<[Entry, Outcome], unknown> | undefined;
  readonly #metrics: ProxyMetrics;
  readonly #log: Logger;
  readonly #settling = new Set<Promise<unknown>>();

  constructor(sql: Sql | undefined, metrics: ProxyMetrics, log: Logger) {
    this.#sql = sql;
    this.#outcomes = sql && new Batcher((endings) => settle(sql, endings).then(() => endings), OUTCOMES_REST_MS);
    this.#metrics = metrics;
    this.#log = log;
  }

  async spend({ workspace, agent_id }: Manifest, entry: Entry): Promise<Finding[] | null> {
    const sql = this.#sql;
    if (!sql) {
      const message = 'Not sent: this proxy has no COUNTERSIGN_DATABASE_URL, so it cannot record a gated request.';
      throw new Refusal('ledger_unavailable', message);
    }
    const batcher = this.#spending.get(workspace) ?? new Batcher((entries: Entry[]) => spend(sql, workspace, entries));
    this.#spending.set(workspace, batcher);
    const start = performance.now();
    try {
      return await batcher.add(entry, agent_id, entry.calls.length);
    } catch (cause) {
      // The commit may have gone through all the same. If so, this gives the person's grant back.
      void this.settle(entry, { outcome: 'not_sent' });
      const message =
        'Not sent: the request could not be recorded, because the database is away. It is safe to try again.';
      throw new Refusal('ledger_unavailable', message, {}, { cause });
    } finally {
      this.#metrics.ledger.observe((performance.now() - start) / 1000);
    }
  }

  /** Best effort, and never throws: a record without an outcome reads as `unknown`. */
  async settle(entry: Entry, outcome: Outcome): Promise<void> {
    if (!this.#outcomes) return;
    const settling = this.#outcomes.add([entry, outcome]).catch((error: Error) => {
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
