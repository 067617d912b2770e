/**
 * Calls the ledger for the pipeline: a failure to record becomes a refusal, and outcomes are written in the background.
 */
import type { Histogram } from 'prom-client';
import type { Logger } from 'pino';
import { Refusal } from '../../engine/refusal.js';
import { type Entry, spendRequestOf } from '../../ledger/entry.js';
import type { BodyVerdict, LedgerFindings, Ledger, Settlement } from '../../protocol/ledger.js';
import type { AgentName } from '../../protocol/messages.js';

/** A failed write of an outcome is retried for long enough to outlast a restart of control. */
const RETRY_EVERY_MS = 1000;
const RETRY_FOR_MS = 5 * 60_000;
const MAX_UNWRITTEN = 10_000;

type Outcome = Pick<Settlement, 'outcome' | 'status'> & { body?: Promise<BodyVerdict | undefined> | undefined };

interface Pending {
  settlement: Settlement;
  recordIds: string[];
  until: number;
}

export class LedgerClient {
  readonly #ledger: Ledger;
  readonly #duration: Histogram;
  readonly #log: Logger;
  readonly #writing = new Set<Promise<void>>();
  readonly #unwritten: Pending[] = [];
  #retry: NodeJS.Timeout | undefined;
  #isClosed = false;

  constructor(ledger: Ledger, duration: Histogram, log: Logger) {
    this.#ledger = ledger;
    this.#duration = duration;
    this.#log = log;
  }

  /** Never retries, because a second try could use a cap or a grant twice. */
  async spend(agent: AgentName, entry: Entry): Promise<LedgerFindings> {
    const stop = this.#duration.startTimer();
    try {
      const findings = await this.#ledger.spend(agent, spendRequestOf(entry));
      if (findings && findings.length !== entry.calls.length)
        throw new Error('the ledger did not answer for every call');
      return findings;
    } catch (cause) {
      // The transaction may have committed despite the error. If it did, this gives the person's grant back.
      // In a long outage these would pile up, so half of the backlog is kept for requests that were really sent.
      if (this.#writing.size + this.#unwritten.length < MAX_UNWRITTEN / 2)
        void this.settle(entry, { outcome: 'not_sent' });
      throw cause instanceof Refusal ? cause : ledgerUnavailable(cause);
    } finally {
      stop();
    }
  }

  /**
   * Writes the outcome, once any verdict on the response's body is known. Resolves after the first try, and never
   * rejects. A record with no outcome is shown as `unknown`.
   */
  settle({ id, turn, calls }: Entry, { outcome, status, body }: Outcome): Promise<void> {
    const write = (verdict?: BodyVerdict): Promise<void> =>
      this.#write({
        settlement: { id, turn: turn.sub, proof: turn.proof, outcome, status, body: verdict },
        recordIds: calls.map(({ recordId }) => recordId),
        until: performance.now() + RETRY_FOR_MS,
      });
    return this.#track(body ? body.then(write) : write());
  }

  /** Tries once more to write every outcome that is still unwritten. */
  async close(): Promise<void> {
    this.#isClosed = true;
    this.#retryAll();
    await Promise.all(this.#writing);
  }

  #write(pending: Pending): Promise<void> {
    return this.#ledger.settle(pending.settlement).catch((error: Error) => this.#failed(pending, error));
  }

  /** Makes `close` wait for a write. */
  async #track(writing: Promise<void>): Promise<void> {
    this.#writing.add(writing);
    await writing;
    this.#writing.delete(writing);
  }

  #failed(pending: Pending, error: Error): void {
    if (!this.#isClosed && performance.now() < pending.until && this.#unwritten.length < MAX_UNWRITTEN) {
      this.#unwritten.push(pending);
      this.#retry ??= setTimeout(() => this.#retryAll(), RETRY_EVERY_MS).unref();
      return;
    }
    const { outcome } = pending.settlement;
    const cause = (error.cause instanceof Error ? error.cause : error).message;
    this.#log[outcome === 'not_sent' ? 'debug' : 'warn'](
      { record_ids: pending.recordIds, outcome, cause },
      'outcome not written',
    );
  }

  #retryAll(): void {
    clearTimeout(this.#retry);
    this.#retry = undefined;
    for (const pending of this.#unwritten.splice(0)) void this.#track(this.#write(pending));
  }
}

function ledgerUnavailable(cause: unknown): Refusal {
  const message =
    'Not sent: the request could not be recorded, because the database is unavailable. It is safe to try again.';
  return new Refusal('ledger_unavailable', message, {}, { cause });
}
