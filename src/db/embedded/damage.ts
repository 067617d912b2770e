/** Looks for damage in a store, and writes nothing to it. */
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { PGlite } from '@electric-sql/pglite';
import { startEngine } from './engine.js';
import { OverlayFS } from './overlay-fs.js';

const SEGMENT_BYTES = 16 * 2 ** 20;

/** PostgreSQL writes as soon as it starts, so the store is first opened, recovered and read through an overlay. */
export async function checkStore(store: string, refuse: (damage: string) => never): Promise<void> {
  checkFiles(store, refuse);
  try {
    const trial = await startEngine(new OverlayFS(store), refuse, { shared_buffers: '2MB' });
    await checkTables(trial, refuse);
    await trial.close();
  } catch (error) {
    refuse((error as Error).message);
  }
}

/**
 * Finds damage that PGlite would mistake for an absent store or the end of the write-ahead log, or would reject without
 * saying why.
 */
function checkFiles(store: string, refuse: (damage: string) => never): void {
  if (!statSync(store, { throwIfNoEntry: false })?.isDirectory()) refuse('it is not a folder');
  for (const name of ['PG_VERSION', 'postgresql.conf', 'global', 'global/pg_control', 'base', 'pg_wal', 'pg_xact']) {
    if (!statSync(join(store, name), { throwIfNoEntry: false })) refuse(`${name} is missing`);
  }
  if (!/^\d+\s*$/.test(readFileSync(join(store, 'PG_VERSION'), 'utf8'))) refuse('PG_VERSION holds no version');
  if (statSync(join(store, 'global/pg_control')).size !== 8192) refuse('global/pg_control has the wrong size');

  // Without these statuses, rows would read as never committed.
  const [statuses] = readdirSync(join(store, 'pg_xact')).toSorted();
  if (!statuses || !readFileSync(join(store, 'pg_xact', statuses)).some(Boolean)) refuse('pg_xact holds no commits');

  const segments = readdirSync(join(store, 'pg_wal')).filter((name) => /^[\dA-F]{24}$/.test(name));
  if (segments.length === 0) refuse('the log in pg_wal is missing');
  for (const name of segments) {
    if (statSync(join(store, 'pg_wal', name)).size !== SEGMENT_BYTES) refuse(`pg_wal/${name} has the wrong size`);
  }
}

/** A truncated table file reads as a table with fewer rows, so this compares each table's row count with its index. */
async function checkTables(trial: PGlite, refuse: (damage: string) => never): Promise<void> {
  const { rows: relations } = await trial.query<{ name: string; file: string; bytes: string | null; kind: string }>(
    `select c.oid::regclass::text as name, file, (pg_stat_file(file, true)).size as bytes, relkind::text as kind
     from pg_class c, pg_relation_filepath(c.oid) as file where file is not null`,
  );
  for (const { name, file, bytes, kind } of relations) {
    if (bytes === null) refuse(`${file}, which holds ${name}, is missing`);
    if (bytes === '0' && 'iS'.includes(kind)) refuse(`${file}, which holds ${name}, is empty`);
  }

  const { rows: tables } = await trial.query<{ name: string; file: string }>(
    `select id::regclass::text as name, pg_relation_filepath(id) as file
     from pg_class c, unnest(array[c.oid, c.reltoastrelid]) as id
     where relnamespace = 'public'::regnamespace and relkind = 'r' and id <> 0`,
  );
  for (const { name, file } of tables) {
    const counts = await trial
      .exec(
        `set enable_seqscan = on; set enable_indexscan = off; set enable_bitmapscan = off; select count(*) from ${name};
         set enable_seqscan = off; set enable_indexscan = on; select count(*) from ${name}`,
      )
      .catch((error: Error) => refuse(`${name} cannot be read: ${error.message}`));
    const [found, indexed] = counts.flatMap(({ rows }) => rows.map(({ count }) => String(count)));
    if (found !== indexed) refuse(`${file} holds ${found} rows of ${name}, and its index lists ${indexed}`);
  }
}
