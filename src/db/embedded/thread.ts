/** Starts the embedded store's worker thread, and sends it statements until it is closed or dies. */
import { statfsSync } from 'node:fs';
import { dirname } from 'node:path';
import { Worker } from 'node:worker_threads';
import { SetupError } from '../../config/errors.js';
import { DatabaseError, type Sql } from '../database.js';
import type { Answer, Question } from './worker.js';

/** The free space that the store needs. A new segment of the write-ahead log takes 16 MiB at once. */
const MIN_FREE_MIB = 20;

/** Returns a message if the disk that holds `store` is too full for the store to work. */
export function diskFull(store: string): string | undefined {
  const { bavail, bsize } = statfsSync(dirname(store));
  const free = Math.floor((bavail * bsize) / 2 ** 20);
  return free < MIN_FREE_MIB ? `the disk is full: ${free} MiB is free, and the store needs ${MIN_FREE_MIB}` : undefined;
}

export class StoreThread implements Sql {
  /** Why the thread stopped, or undefined while it is running. */
  death: string | undefined;
  readonly #worker: Worker;
  #waiting: ((answer: Answer) => void) | undefined;

  /** `onFailure` is called when a statement fails because the thread has died or the disk is full. */
  private constructor(
    store: string,
    private readonly onFailure: (cause: string) => void,
  ) {
    this.#worker = new Worker(new URL('worker.js', import.meta.url), { workerData: store, execArgv: [] });
    const onAnswer = (answer: Answer): void => {
      if ('died' in answer) this.death ??= answer.died;
      this.#waiting?.(answer);
    };
    this.#worker.on('message', onAnswer);
    this.#worker.on('error', (error) =>
      onAnswer({ died: error.message ?? 'a file could not be written', isDamaged: false }),
    );
    this.#worker.on('exit', () => onAnswer({ died: 'it is closed', isDamaged: false }));
  }

  static async start(store: string, onFailure: (cause: string) => void): Promise<StoreThread> {
    const thread = new StoreThread(store, onFailure);
    const answer = await thread.#next();
    if (!('died' in answer)) return thread;
    await thread.#worker.terminate();
    throw new SetupError(
      answer.isDamaged
        ? `The embedded store in ${store} is damaged: ${answer.died}. Nothing was changed. ` +
            'Restore a backup, or move that folder away to start with an empty record.'
        : `The embedded store in ${store} does not open: ${[answer.died, diskFull(store) ?? []].flat().join('; ')}.`,
    );
  }

  query<Row>(text: string, values: unknown[] = []): Promise<Row[]> {
    return this.#ask({ kind: 'query', text, values }) as Promise<Row[]>;
  }

  async script(text: string): Promise<void> {
    await this.#ask({ kind: 'script', text });
  }

  /** A last checkpoint that fails loses nothing: the next start replays the log. */
  async close(): Promise<void> {
    await this.#ask({ kind: 'close' }).catch(() => undefined);
    await this.#worker.terminate();
  }

  #next(): Promise<Answer> {
    return new Promise((resolve) => (this.#waiting = resolve));
  }

  async #ask(question: Question): Promise<unknown[]> {
    if (this.death === undefined) {
      this.#worker.postMessage(question, []);
      const answer = await this.#next();
      if ('rows' in answer) return answer.rows;
      if ('error' in answer) {
        if (answer.error.code === '53100') this.onFailure(answer.error.message);
        throw new DatabaseError(answer.error.message, answer.error.code);
      }
      this.onFailure(answer.died);
    }
    throw new DatabaseError(`the embedded store has stopped: ${this.death}`, undefined);
  }
}
