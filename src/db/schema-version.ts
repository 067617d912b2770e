/** Finds the SQL files, and checks that a database's schema is one that this version knows. */
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { SetupError } from '../config/errors.js';
import { one, type Sql } from './database.js';

export const MIGRATIONS = fileURLToPath(new URL('../../src/db/migrations/', import.meta.url));

/** The ledger's functions, one to a file. A migration is never edited, so logic that changes cannot live in one. */
export const FUNCTIONS = fileURLToPath(new URL('../../src/ledger/sql/', import.meta.url));

/** The text of every SQL file in a folder. */
export function sqlIn(folder: string): string {
  const names = readdirSync(folder).filter((name) => name.endsWith('.sql'));
  return names.map((name) => readFileSync(join(folder, name), 'utf8')).join('\n');
}

export const LATEST_VERSION = Math.max(...readdirSync(MIGRATIONS).map((name) => parseInt(name) || 0));

/** Throws if `version` is newer than this code knows. `holder` names what has that version, and starts the message. */
export function refuseNewer(version: number, holder = 'The database'): void {
  if (version <= LATEST_VERSION) return;
  throw new SetupError(
    `${holder} has schema version ${version}, and this Countersign knows only up to ${LATEST_VERSION}. ` +
      'Run the newer Countersign that wrote it. Nothing was changed.',
  );
}

/** The database's schema version, which is 0 before its first migration. A newer one than ours is refused. */
export async function knownVersion(sql: Sql): Promise<number> {
  if ((await sql.query(`select where to_regclass('public.schema_version') is not null`)).length === 0) return 0;
  const { version } = await one(
    sql.query<{ version: number }>('select coalesce(max(version), 0)::integer as version from public.schema_version'),
  );
  refuseNewer(version);
  return version;
}
