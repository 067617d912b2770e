/** What an `Exchange` does alike in both HTTP versions: it tracks when it is over, and discards a body that nobody wants. */
import { finished, type Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { AgentQueues } from '../io/agent-queues.js';
import { countStreamed } from '../io/stream-memory.js';
import type { RequestBody } from './exchange.js';

/** How long a client may keep sending a body after it has had the response. */
const DISCARD_MS = 30_000;

/** A body's reader pauses after this many bytes. Node would read 2 MiB from one connection before it serves the next. */
const YIELD_AFTER_BYTES = 64 * 1024;

/**
 * An agent's refused bodies are discarded one at a time, so opening more connections gets it no more CPU time. Switching
 * between them at every chunk would keep chunks alive long enough to need full garbage collections. A slow body delays
 * the next one by at most this long.
 */
const DISCARD_SLOT_MS = 500;
const discards = new AgentQueues(1);

export abstract class BaseBody {
  abstract readonly stream: Readable;
  awaitsContinue = false;
  #bytesSinceYield = 0;

  sendContinue(): void {
    if (this.awaitsContinue) this.writeContinue();
    this.awaitsContinue = false;
  }

  yieldAfter(chunk: Buffer): void {
    countStreamed(chunk);
    this.#bytesSinceYield += chunk.length;
    if (this.#bytesSinceYield < YIELD_AFTER_BYTES) return;
    this.#bytesSinceYield = 0;
    this.stream.pause();
    setTimeout(() => this.stream.resume(), 1);
  }

  protected abstract writeContinue(): void;
}

export abstract class BaseExchange {
  readonly startedAt = performance.now();
  abstract readonly body: RequestBody;
  isOver = false;
  agent = '';
  recheck: (() => Promise<void>) | undefined;
  onSuspended: (() => void) | undefined;
  protected isFinished = false;
  readonly #cleanups: (() => void)[] = [];
  #isKeptOpen = false;
  #isAnswered = false;

  interrupt(): void {
    this.isOver = true;
    for (const cleanup of this.#cleanups.splice(0)) cleanup();
  }

  whenOver(cleanup: () => void): void {
    if (this.isOver) cleanup();
    else this.#cleanups.push(cleanup);
  }

  keepOpen(): () => void {
    this.#isKeptOpen = true;
    return () => {
      this.#isKeptOpen = false;
      if (this.#isAnswered) this.finish();
    };
  }

  /** Marks the exchange as over, because it is complete or its client has gone. */
  finish(): void {
    if (this.isFinished) return;
    this.isFinished = true;
    this.interrupt();
    this.afterFinish();
  }

  /** Call this when the whole response has been written. */
  protected noteAnswered(): void {
    this.#isAnswered = true;
    if (!this.#isKeptOpen) this.finish();
  }

  protected abstract afterFinish(): void;

  /** Stopping a client that is still sending could lose it the response. Calls `cutOff` if it goes on for too long. */
  protected discardBody(cutOff: () => void): Promise<void> {
    const { stream } = this.body;
    const timer = setTimeout(cutOff, DISCARD_MS).unref();
    stream.on('data', (chunk: Buffer) => this.body.yieldAfter(chunk)).pause();
    const ended = new Promise<void>((resolve) => finished(stream, () => resolve())).then(() => clearTimeout(timer));
    void discards.run(this.agent, () => {
      stream.resume();
      return Promise.race([ended, sleep(DISCARD_SLOT_MS, undefined, { ref: false })]);
    });
    return ended;
  }
}
