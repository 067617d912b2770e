import { readdirSync } from 'node:fs';
import { join, relative } from 'node:path';
import t from 'tap';
import { openEmbedded } from '#src/db/embedded.js';
import { lockFolder } from '#src/db/lock.js';
import { copyEmbeddedStore } from '../support/embedded.js';
import { folderWith } from '../support/folders.js';
import { deferred } from '../support/waiting.js';

await t.test('a folder has one holder at a time, however its path is written and however long it is', async (t) => {
  const folder = join(folderWith(), 'long'.repeat(40), 'lock');
  const release = await lockFolder(folder);
  await t.rejects(lockFolder(folder), /in use by another process/);
  await t.rejects(lockFolder(relative('.', folder)), /in use by another process/);
  await release();
  await (
    await lockFolder(folder)
  )();
  t.strictSame(readdirSync(folder), []);
});

await t.test('of many that contend for a folder, no two win', async (t) => {
  const folder = folderWith();
  const results = await Promise.allSettled(Array.from({ length: 20 }, () => lockFolder(folder)));
  const winners = results.filter(({ status }) => status === 'fulfilled');
  t.ok(winners.length <= 1);
  for (const { value: release } of winners) await release();
});

await t.test(
  "a statement is never rolled back with someone else's transaction, and a closed store is unavailable",
  async (t) => {
    const dataDir = folderWith();
    await copyEmbeddedStore(dataDir);
    const store = await openEmbedded(dataDir);
    await store.script('create table notes (n bigint)');

    const [begun, overlapped] = [deferred(), deferred()];
    const failing = store.transaction(async (sql) => {
      await sql.query('insert into notes values (1)');
      begun.resolve();
      await overlapped.promise;
      await sql.query('select 1 / 0');
    });
    await begun.promise;
    const outside = store.query('insert into notes values (2)');
    overlapped.resolve();
    await t.rejects(failing, { code: '22012', isUnavailable: false });
    await outside;
    t.strictSame(await store.query('select n from notes'), [{ n: '2' }]);

    await store.close();
    await t.rejects(store.query('select 1'), { isUnavailable: true });
  },
);
