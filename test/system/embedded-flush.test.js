import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import t from 'tap';
import { openEmbedded } from '#src/db/embedded.js';
import { copyEmbeddedStore } from '../support/embedded.js';
import { folderWith } from '../support/folders.js';
import { needs } from '../support/needs.js';
import { eventually } from '../support/waiting.js';

const needsLinux = needs(process.platform === 'linux', 'run this on Linux');

await t.test('a new store is flushed before it is named, and then each commit is', needsLinux, async (t) => {
  const dataDir = folderWith({ flushed: '' });
  const flushed = () => readFileSync(join(dataDir, 'flushed'), 'utf8').replaceAll(dataDir, '.').split('\n');
  const { NODE_OPTIONS = '' } = process.env;
  const preload = fileURLToPath(new URL('../support/count-flushes.cjs', import.meta.url));
  Object.assign(process.env, { FLUSHED: join(dataDir, 'flushed'), NODE_OPTIONS: `--require "${preload}"` });
  const store = await openEmbedded(dataDir);
  process.env.NODE_OPTIONS = NODE_OPTIONS;
  t.teardown(() => store.close());
  for (const path of ['./store.new/global/pg_control', './store.new/base/5', './store.new', '.'])
    t.ok(flushed().includes(path), path);

  await store.script('create table notes (n integer)');
  const logFlushes = () => flushed().filter((path) => path.startsWith('./store/pg_wal/0')).length;
  const before = logFlushes();
  for (let n = 0; n < 200; n++) await store.query('insert into notes values ($1)', [n]);
  t.ok(logFlushes() - before >= 200, `${logFlushes() - before} flushes`);

  const [{ file }] = await store.query(`select pg_relation_filepath('notes') as file`);
  await store.script('checkpoint');
  for (const path of [`./store/${file}`, './store/pg_xact']) t.ok(flushed().includes(path), path);
});

await t.test('a running store checkpoints and vacuums, so rows that come and go take no lasting room', async (t) => {
  const dataDir = folderWith();
  await copyEmbeddedStore(dataDir);
  const store = await openEmbedded(dataDir);
  t.teardown(() => store.close());
  await store.script(`create table notes (note text); alter table notes alter note set storage external`);
  for (let n = 0; n < 9; n++) await store.script(`insert into notes values (repeat('x', 10000000)); delete from notes`);

  const size = async () => Number((await store.query(`select pg_total_relation_size('notes') as size`))[0].size);
  await t.resolves(eventually('the table shrinks', async () => (await size()) < 5e6));
  const segments = () => readdirSync(join(dataDir, 'store/pg_wal')).filter((name) => name.startsWith('0'));
  await t.resolves(eventually('the log shrinks', () => segments().length <= 5 && !segments()[0].endsWith('01')));
});
