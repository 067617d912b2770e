import { existsSync, renameSync, rmSync } from 'node:fs';
import { parentPort, workerData } from 'node:worker_threads';
import { PGlite, types } from '@electric-sql/pglite';

export type Question =
  { kind: 'query'; text: string; values: unknown[] } | { kind: 'script'; text: string } | { kind: 'close' };

export type Answer = { rows: unknown[] } | { error: { message: string; code: string | undefined } };

const store = workerData as string;

if (!existsSync(store)) {
  // Made aside and moved into place, so that a first start which is killed leaves no half-made store.
  const draft = `${store}.new`;
  rmSync(draft, { recursive: true, force: true });
  await (await PGlite.create(draft)).close();
  renameSync(draft, store);
}

// As pg does, so that one set of row types serves both.
const database = await PGlite.create(store, { parsers: { [types.INT8]: (text) => text } });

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

const reply = (message: Answer): void => parentPort?.postMessage(message, []);
parentPort?.on('message', (question: Question) => void answer(question).then(reply));
reply({ rows: [] });
