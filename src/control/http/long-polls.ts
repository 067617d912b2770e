/** Holds proxies' long polls open, and checks the database for all of them at once. */
import { setTimeout } from 'node:timers/promises';

/** A change may be made at another replica, and LISTEN does not work through a pooler, so the database is polled. */
const EVERY_MS = 200;

export interface Poll<Question> {
  question: Question;
  /** By `performance.now()`. */
  askedAt: number;
}

/** The current answer to one poll. Unless it is news, the poll stays open until its time is over. */
export interface Checked<Answer> {
  answer: Answer;
  isNews: boolean;
}

interface Waiter<Question, Answer> extends Poll<Question> {
  waitMs: number;
  signal: AbortSignal;
  resolve(answer: Answer): void;
  reject(error: unknown): void;
}

export class LongPolls<Question, Answer> {
  readonly #check: (polls: Poll<Question>[]) => Promise<Checked<Answer>[]>;
  readonly #waiters = new Set<Waiter<Question, Answer>>();
  #isWatching = false;
  #isClosed = false;

  /** `check` returns one result for each poll, in order. If it throws, those polls fail. */
  constructor(check: (polls: Poll<Question>[]) => Promise<Checked<Answer>[]>) {
    this.#check = check;
  }

  /** Resolves when there is news, or else with the current answer once `waitMs` has passed or `signal` has aborted. */
  wait(question: Question, waitMs: number, signal: AbortSignal): Promise<Answer> {
    return new Promise((resolve, reject) => {
      this.#waiters.add({ question, askedAt: performance.now(), waitMs, signal, resolve, reject });
      if (!this.#isWatching) void this.#watch();
    });
  }

  /** Ends every poll at the next check. */
  close(): void {
    this.#isClosed = true;
  }

  async #watch(): Promise<void> {
    this.#isWatching = true;
    while (this.#waiters.size > 0) {
      const waiters = [...this.#waiters];
      try {
        for (const [index, checked] of (await this.#check(waiters)).entries()) this.#endIfDue(waiters[index]!, checked);
      } catch (error) {
        for (const waiter of waiters) if (this.#waiters.delete(waiter)) waiter.reject(error);
      }
      if (this.#waiters.size > 0) await setTimeout(EVERY_MS);
    }
    this.#isWatching = false;
  }

  #endIfDue(waiter: Waiter<Question, Answer>, { answer, isNews }: Checked<Answer>): void {
    const isOver = this.#isClosed || waiter.signal.aborted || performance.now() - waiter.askedAt >= waiter.waitMs;
    if ((isNews || isOver) && this.#waiters.delete(waiter)) waiter.resolve(answer);
  }
}
