import type { Logger } from 'pino';
import type { Database } from '../db/database.js';
import { openEmbedded } from '../db/embedded.js';
import type { Answerer } from '../db/lock.js';
import { migrate } from '../db/migrate.js';
import { openPostgres } from '../db/postgres.js';
import { tryProxyRole } from '../db/proxy-role.js';

const CONTROL_TIMEOUT_MS = 30_000;

/** Control's database, migrated: the server at `url`, or else the embedded store. */
export async function openStore(
  url: string | undefined,
  dataDir: string,
  log: Logger,
  answerer: Answerer,
): Promise<Database> {
  if (url === undefined) {
    const embedded = await openEmbedded(dataDir, answerer, log);
    await migrate(embedded);
    return embedded;
  }

  const database = openPostgres(url, { name: 'countersign control', timeoutMs: CONTROL_TIMEOUT_MS });
  await database.query('select 1');
  // A migration may take as long as it needs, and so has connections of its own.
  const migrating = openPostgres(url, { name: 'countersign migrate', timeoutMs: 0 });
  try {
    await migrate(migrating);
    if (!(await tryProxyRole(migrating))) {
      log.info('this database user may not create roles; for separate proxies, run "db migrate" as one that may');
    }
  } finally {
    await migrating.close();
  }
  return database;
}
