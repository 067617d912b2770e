import { readEnvironment } from '../../config/environment.js';
import { migrate } from '../../db/migrate.js';
import { ensureProxyRole, PROXY_ROLE } from '../../db/proxy-role.js';
import { withStore } from '../command-store.js';

export function dbMigrate(config: string | undefined): Promise<void> {
  return withStore({ command: 'migrate', config, mayCreate: true }, async ({ database, isEmbedded }) => {
    const { version, applied } = await migrate(database);
    console.log(`The schema is at version ${version}; ${applied === 0 ? 'nothing to apply' : `applied ${applied}`}.`);
    if (isEmbedded) return;

    const { proxyDatabasePassword } = readEnvironment(process.env);
    await ensureProxyRole(database, proxyDatabasePassword);
    console.log(`The role ${PROXY_ROLE} can execute the ledger's functions and nothing else.`);
    if (proxyDatabasePassword === undefined) {
      console.log('To give it a password, run this with COUNTERSIGN_PROXY_DATABASE_PASSWORD set.');
    }
  });
}
