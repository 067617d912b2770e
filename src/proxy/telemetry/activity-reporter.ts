/** Sends the counts of agents' activity to control in batches. No request ever waits for it. */
import type { Logger } from 'pino';
import type { Counter } from 'prom-client';
import type { Refusal } from '../../engine/refusal.js';
import { MAX_REPORTED_LINES } from '../../protocol/messages.js';
import type { ControlClient } from '../control/client.js';
import type { ActivityCounts } from './activity-counts.js';

const REPORT_MS = 5000;
/** How long a proxy that is stopping waits for control to take its last counts. */
const LAST_REPORT_MS = 2000;

export class ActivityReporter {
  readonly #counts: ActivityCounts;
  readonly #control: ControlClient;
  readonly #dropped: Counter;
  readonly #log: Logger;
  readonly #timer: NodeJS.Timeout;
  readonly #givingUp = new AbortController();
  #sending: Promise<void> | undefined;
  #isFailing = false;

  constructor(counts: ActivityCounts, control: ControlClient, dropped: Counter, log: Logger) {
    this.#counts = counts;
    this.#control = control;
    this.#dropped = dropped;
    this.#log = log;
    this.#timer = setInterval(() => {
      this.#sending ??= this.#send().finally(() => (this.#sending = undefined));
    }, REPORT_MS).unref();
  }

  /** Sends what is left. */
  async close(): Promise<void> {
    clearInterval(this.#timer);
    const deadline = setTimeout(() => this.#givingUp.abort(), LAST_REPORT_MS);
    await this.#sending;
    await this.#send();
    clearTimeout(deadline);
  }

  /** A batch that fails is not sent again, because control may have stored it, and would then count it twice. */
  async #send(): Promise<void> {
    const unsent = this.#counts.take();
    try {
      while (unsent.length > 0) {
        await this.#control.report(unsent.slice(0, MAX_REPORTED_LINES), this.#givingUp.signal);
        unsent.splice(0, MAX_REPORTED_LINES);
        this.#isFailing = false;
      }
    } catch (error) {
      this.#dropped.inc(unsent.reduce((sum, { count }) => sum + count, 0));
      // Logged once for each outage. A control that is too old to have the route refuses every batch.
      const cause = ((error as Refusal).cause as Error | undefined) ?? (error as Error);
      if (!this.#isFailing) this.#log.warn({ cause: cause.message }, 'activity could not be reported');
      this.#isFailing = true;
    }
  }
}
