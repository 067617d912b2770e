import { createHash } from 'node:crypto';
import {
  cpSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { openEmbedded } from '#src/db/embedded.js';
import { copyEmbeddedStore } from '../support/embedded.js';
import { folderWith } from '../support/folders.js';

const [closed, crashed] = [folderWith(), folderWith()];
await copyEmbeddedStore(closed);
const original = await openEmbedded(closed);
await original.script(`create table notes (n integer primary key, note text);
  insert into notes select n, repeat('x', 100) from generate_series(1, 900) n`);
const [{ table, index }] = await original.query(
  `select pg_relation_filepath('notes') as table, pg_relation_filepath('notes_pkey') as index`,
);
// A copy taken between two statements is what a killed process leaves.
await original.transaction(async () => cpSync(join(closed, 'store'), join(crashed, 'store'), { recursive: true }));
await original.close();
const segment = `pg_wal/${readdirSync(join(closed, 'store/pg_wal')).toSorted()[0]}`;

function copyOf(dataDir) {
  const copy = folderWith();
  cpSync(join(dataDir, 'store'), join(copy, 'store'), { recursive: true });
  return copy;
}

/** Every name, mode, time and byte. */
function fingerprint(path, hash = createHash('sha1')) {
  const stats = lstatSync(path);
  hash.update(`${path} ${stats.mode} ${stats.ctimeMs}`);
  if (stats.isFile()) hash.update(readFileSync(path));
  if (stats.isDirectory()) for (const name of readdirSync(path)) fingerprint(join(path, name), hash);
  return hash;
}

const remove = (path) => rmSync(path, { recursive: true });
const cutTo = (bytes) => (path) => truncateSync(path, bytes);
const scribble = (from, to) => (path) => writeFileSync(path, readFileSync(path).fill(0x5a, from, to));
const replace = (make) => (path) => [remove(path), make(path)];

for (const [what, name, damage, said, source = closed] of [
  ['no PG_VERSION', 'PG_VERSION', remove, 'PG_VERSION is missing'],
  ['an empty PG_VERSION', 'PG_VERSION', cutTo(0), 'PG_VERSION holds no version'],
  ['another version', 'PG_VERSION', (path) => writeFileSync(path, '12\n'), 'incompatible'],
  ['an empty folder', '.', replace(mkdirSync), 'PG_VERSION is missing'],
  ['a plain file', '.', replace((path) => writeFileSync(path, '')), 'not a folder'],
  ['a link to a disk that is not mounted', '.', replace((path) => symlinkSync('gone', path)), 'not a folder'],
  ['no control file', 'global/pg_control', remove, 'pg_control is missing'],
  ['a wrong control file', 'global/pg_control', scribble(40, 60), 'checksum in control file'],
  ['no log', segment, remove, 'pg_wal is missing'],
  ['a log cut short', segment, cutTo(2 ** 23), `${segment} has the wrong size`, crashed],
  ['an overwritten log', segment, scribble(), 'checkpoint record'],
  ['its commits zeroed', 'pg_xact/0000', (path) => writeFileSync(path, Buffer.alloc(8192)), 'pg_xact holds no commits'],
  ['no catalogue', 'base/5/1259', remove, 'base/5/1259'],
  ['no table', table, remove, `${table}, which holds notes, is missing`],
  ['a table cut short', table, cutTo(8192), 'notes'],
  ['an empty table', table, cutTo(0), 'notes'],
  ['a wrong byte in a table', table, scribble(15_000, 15_001), 'notes cannot be read: invalid page'],
  ['an empty index', index, cutTo(0), 'notes_pkey, is empty'],
]) {
  await t.test(`a store with ${what} is refused by name and left untouched`, async (t) => {
    const dataDir = copyOf(source);
    const store = join(dataDir, 'store');
    damage(join(store, name));
    const before = fingerprint(store).digest('hex');
    const refusal = await openEmbedded(dataDir).then(
      (opened) => opened.close(),
      ({ message }) => message,
    );
    t.match(refusal, `The embedded store in ${store} is damaged: `);
    t.match(refusal, said);
    t.equal(fingerprint(store).digest('hex'), before);
    t.strictSame(readdirSync(dataDir), ['lock', 'store']);
  });
}

await t.test('a store that was not closed is not damaged, and opens for its owner alone', async (t) => {
  const dataDir = copyOf(crashed);
  const store = await openEmbedded(dataDir);
  t.teardown(() => store.close());
  t.strictSame(await store.query('select count(*) from notes'), [{ count: '900' }]);
  t.equal(statSync(join(dataDir, 'store')).mode & 0o777, 0o700);
});
