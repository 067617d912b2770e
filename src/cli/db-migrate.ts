import { readEnvironment } from '../config/environment.js';
import { findConfiguration, loadSettings } from '../config/load.js';
import { openEmbedded } from '../db/embedded.js';
import { migrate } from '../db/migrate.js';
import { openPostgres } from '../db/postgres.js';
import { ensureProxyRole, PROXY_ROLE } from '../db/proxy-role.js';

export async function dbMigrate(config: string | undefined): Promise<void> {
  const { databaseUrl, proxyDatabasePassword } = readEnvironment(process.env);
  const database =
    databaseUrl === undefined
      ? await openEmbedded(loadSettings(findConfiguration(config)).settings.data_dir)
      : openPostgres(databaseUrl, { name: 'countersign migrate', timeoutMs: 0 });
  try {
    const { version, applied } = await migrate(database);
    console.log(`The schema is at version ${version}; ${applied === 0 ? 'nothing to apply' : `applied ${applied}`}.`);
    if (databaseUrl === undefined) return;

    await ensureProxyRole(database, proxyDatabasePassword);
    console.log(`The role ${PROXY_ROLE} can execute the ledger's functions and nothing else.`);
    if (proxyDatabasePassword === undefined) {
      console.log('To give it a password, run this with COUNTERSIGN_PROXY_DATABASE_PASSWORD set.');
    }
  } finally {
    await database.close();
  }
}
