/** Applies the numbered migrations, and installs the ledger's functions. */
import Postgrator from 'postgrator';
import { digest } from '../engine/digest.js';
import type { Database, Sql } from './database.js';
import { FUNCTIONS, knownVersion, LATEST_VERSION, MIGRATIONS, sqlIn } from './schema-version.js';

/** Brings the schema up to date in one transaction. Replicas that start together take turns. */
export async function migrate(database: Database): Promise<{ version: number; applied: number }> {
  return database.transaction(async (sql) => {
    await lockSchema(sql);
    return { version: LATEST_VERSION, applied: await migrateTo(sql, LATEST_VERSION) };
  });
}

/** Locks the schema until the transaction ends, and returns its version. Throws if it is newer than this code knows. */
export async function lockSchema(sql: Sql): Promise<number> {
  await sql.script(`set local search_path = public; select pg_advisory_xact_lock(hashtext('countersign schema'))`);
  return knownVersion(sql);
}

/**
 * Returns the number of migrations applied. The caller must have locked the schema, which must not be past `version`.
 */
export async function migrateTo(sql: Sql, version: number): Promise<number> {
  const postgrator = new Postgrator({
    driver: 'pg',
    migrationPattern: `${MIGRATIONS.replace(/[*?[\](){}!+@]/g, '\\$&')}*.sql`,
    schemaTable: 'public.schema_version',
    newline: 'LF',
    execQuery: async (text) => ({ rows: await sql.query(text) }),
    execSqlScript: (text) => sql.script(text),
  });
  const { length } = await postgrator.migrate(String(version));
  if (version === LATEST_VERSION) await installFunctions(sql);
  return length;
}

/** Replaces the ledger's functions, unless the database already has identical ones. */
async function installFunctions(sql: Sql): Promise<void> {
  const text = sqlIn(FUNCTIONS);
  const mark = digest(text);
  const installed = await sql.query(`select where obj_description('ledger_spend'::regproc, 'pg_proc') = $1`, [mark]);
  if (installed.length > 0) return;
  // The functions call each other, so their bodies are not checked until they run.
  await sql.script(`set local check_function_bodies = off; ${text}; comment on function ledger_spend is '${mark}'`);
}
