import { once } from 'node:events';
import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { SetupError } from '../config/faults.js';
import { type Database, DatabaseError, inTransaction, type Sql } from './database.js';
import type { Answer, Question } from './embedded-worker.js';
import { type Answerer, lockFolder } from './lock.js';

/** PGlite, on a thread of its own, because it blocks whichever thread it runs on. */
export async function openEmbedded(dataDir: string, answerer?: Answerer): Promise<Database> {
  const unlock = await lockFolder(join(dataDir, 'lock'), answerer);
  const store = join(dataDir, 'store');
  const worker = new Worker(new URL('embedded-worker.js', import.meta.url), { workerData: store, execArgv: [] });
  try {
    await once(worker, 'message');
  } catch (error) {
    await unlock();
    throw new SetupError(`The embedded store in ${store} does not open: ${(error as Error).message}`);
  }

  let waiting: ((answer: Answer) => void) | undefined;
  let stopped: Answer | undefined;
  const stop = (message: string): void => waiting?.((stopped ??= { error: { message, code: undefined } }));
  worker.on('message', (answer: Answer) => waiting?.(answer));
  worker.on('error', (error) => stop(`the embedded store failed: ${error.message}`));
  worker.on('exit', () => stop('the embedded store is closed'));

  const ask = async (question: Question): Promise<unknown[]> => {
    const answer =
      stopped ??
      (await new Promise<Answer>((resolve) => {
        waiting = resolve;
        worker.postMessage(question, []);
      }));
    if ('error' in answer) throw new DatabaseError(answer.error.message, answer.error.code);
    return answer.rows;
  };
  const connection: Sql = {
    query: <Row>(text: string, values: unknown[] = []) => ask({ kind: 'query', text, values }) as Promise<Row[]>,
    async script(text) {
      await ask({ kind: 'script', text });
    },
  };

  const alone = oneAtATime();
  return {
    query: (text, values) => alone(() => connection.query(text, values)),
    script: (text) => alone(() => connection.script(text)),
    transaction: (work) =>
      alone(() => {
        const next = oneAtATime();
        const sql: Sql = {
          query: (text, values) => next(() => connection.query(text, values)),
          script: (text) => next(() => connection.script(text)),
        };
        return inTransaction(sql, work);
      }),
    close: () =>
      alone(async () => {
        await ask({ kind: 'close' });
        await worker.terminate();
        await unlock();
      }),
  };
}

/** There is one connection. A ledger call that slipped into someone's open transaction could be rolled back with it. */
function oneAtATime(): <T>(work: () => Promise<T>) => Promise<T> {
  let last: Promise<unknown> = Promise.resolve();
  return (work) => {
    const result = last.then(work);
    last = result.catch(() => undefined);
    return result;
  };
}
