import { fileURLToPath } from 'node:url';
import Postgrator from 'postgrator';
import { SetupError } from '../config/faults.js';
import type { Database } from './database.js';

const MIGRATIONS = fileURLToPath(new URL('../../src/db/migrations/', import.meta.url));

/** Brings the schema up to date in one transaction. Replicas that start together take turns. */
export async function migrate(database: Database): Promise<{ version: number; applied: number }> {
  return database.transaction(async (sql) => {
    await sql.script(`set local search_path = public; select pg_advisory_xact_lock(hashtext('countersign schema'))`);
    const postgrator = new Postgrator({
      driver: 'pg',
      migrationPattern: `${MIGRATIONS.replace(/[*?[\](){}!+@]/g, '\\$&')}*.sql`,
      schemaTable: 'public.schema_version',
      newline: 'LF',
      execQuery: async (text) => ({ rows: await sql.query(text) }),
      execSqlScript: (text) => sql.script(text),
    });

    const [stored, version] = [await postgrator.getDatabaseVersion(), await postgrator.getMaxVersion()];
    if (stored > version) {
      throw new SetupError(
        `The database has schema version ${stored}, and this Countersign knows only up to ${version}. ` +
          'Run the newer Countersign that wrote it. Nothing was changed.',
      );
    }
    return { version, applied: (await postgrator.migrate()).length };
  });
}
