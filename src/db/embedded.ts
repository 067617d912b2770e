/** The embedded store: PGlite, on a thread of its own, because it blocks whichever thread it runs on. */
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import pLimit, { type LimitFunction } from 'p-limit';
import type { Logger } from 'pino';
import { type Database, inTransaction, type Sql } from './database.js';
import { diskFull, StoreThread } from './embedded/thread.js';
import { checkpointIfDue, vacuumIfDue } from './embedded/upkeep.js';
import { type Answerer, lockFolder } from './lock.js';

const UPKEEP_MS = 2000;
const REOPEN_MS = 30_000;

export async function openEmbedded(dataDir: string, answerer?: Answerer, log?: Logger): Promise<Database> {
  const unlock = await lockFolder(join(dataDir, 'lock'), answerer);
  const store = join(dataDir, 'store');
  let failure: string | undefined;
  const fail = (cause: string): void => {
    if (failure === undefined) log?.error({ cause, store }, 'the embedded store has failed');
    failure = cause;
  };
  let thread = await StoreThread.start(store, fail).catch(async (error: unknown) => {
    await unlock();
    throw error;
  });

  // There is one connection, so queue its users. Otherwise a ledger call could run inside another caller's open
  // transaction, and be rolled back with it.
  const connectionQueue = pLimit(1);
  const sql = queued(connectionQueue, () => thread);

  let lastTry: { at: number; wasShort: boolean } | undefined;
  async function recover(): Promise<void> {
    const isShort = diskFull(store) !== undefined;
    if (thread.death !== undefined) {
      // A restart costs seconds of CPU. After one that did not help, wait until disk space is freed or REOPEN_MS has
      // passed.
      if (lastTry && performance.now() < lastTry.at + REOPEN_MS && (isShort || !lastTry.wasShort)) return;
      lastTry = { at: performance.now(), wasShort: isShort };
      thread = await StoreThread.start(store, fail);
    }
    if (isShort) return;
    failure = lastTry = undefined;
    log?.info({ store }, 'the embedded store has recovered');
  }

  const closing = new AbortController();
  const upkeepLoop = (async () => {
    while (await setTimeout(UPKEEP_MS, true, { signal: closing.signal, ref: false }).catch(() => false)) {
      try {
        if (failure !== undefined) await recover();
        if (failure !== undefined) continue;
        await vacuumIfDue(sql);
        await checkpointIfDue(sql);
      } catch (error) {
        log?.error({ cause: (error as Error).message, store }, "the embedded store's upkeep failed");
      }
    }
  })();

  return {
    ...sql,
    transaction: (work) =>
      connectionQueue(() => {
        // If this thread dies, the remaining statements must fail, and not run on a new thread outside the transaction.
        const own = thread;
        return inTransaction(
          queued(pLimit(1), () => own),
          work,
        );
      }),
    failure: () => failure,
    async close() {
      closing.abort();
      await upkeepLoop;
      await connectionQueue(() => thread.close());
      await unlock();
    },
  };
}

function queued(queue: LimitFunction, connection: () => Sql): Sql {
  return {
    query: (text, values) => queue(() => connection().query(text, values)),
    script: (text) => queue(() => connection().script(text)),
  };
}
