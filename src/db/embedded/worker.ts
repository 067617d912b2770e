/** The thread that runs PGlite: it creates or checks the store, opens it, and handles one request at a time. */
import { chmodSync, lstatSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { parentPort, workerData } from 'node:worker_threads';
import { PGlite } from '@electric-sql/pglite';
import { flush } from '../flush.js';
import { checkStore } from './damage.js';
import { startEngine } from './engine.js';
import { FlushingFS } from './flushing-fs.js';

export type Question =
  { kind: 'query'; text: string; values: unknown[] } | { kind: 'script'; text: string } | { kind: 'close' };

export type Answer =
  | { rows: unknown[] }
  | { error: { message: string; code: string | undefined } }
  /** The thread's last message. */
  | { died: string; isDamaged: boolean };

const store = workerData as string;
const reply = (message: Answer): void => parentPort?.postMessage(message, []);

function die(cause: string, isDamaged = false): never {
  reply({ died: cause, isDamaged });
  // In a worker, this ends only the thread.
  process.exit(1);
}

/** Builds the store in another folder and renames it, so that an interrupted first start leaves no partial store. */
async function create(): Promise<void> {
  const draft = `${store}.new`;
  rmSync(draft, { recursive: true, force: true });
  await (await PGlite.create(draft)).close();
  for (const name of readdirSync(draft, { recursive: true, encoding: 'utf8' })) flush(join(draft, name));
  flush(draft);
  renameSync(draft, store);
  flush(dirname(store));
}

if (lstatSync(store, { throwIfNoEntry: false })) await checkStore(store, (damage) => die(damage, true));
else await create();
// The store contains the signing key, and PGlite creates files that anyone can read and write.
chmodSync(store, 0o700);
const database = await startEngine(new FlushingFS(store), die);

async function answer(question: Question): Promise<Answer> {
  try {
    if (question.kind === 'query') return { rows: (await database.query(question.text, question.values)).rows };
    await (question.kind === 'script' ? database.exec(question.text) : database.close());
    return { rows: [] };
  } catch (error) {
    const { message, code } = error as NodeJS.ErrnoException;
    return { error: { message, code } };
  }
}

parentPort?.on('message', (question: Question) => void answer(question).then(reply));
reply({ rows: [] });
