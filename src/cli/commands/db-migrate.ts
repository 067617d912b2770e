/** The `db migrate` command: brings the database schema up to date. */
import { migrate } from '../../db/migrate.js';
import { withStore } from '../command-store.js';

export function dbMigrate(config: string | undefined): Promise<void> {
  return withStore({ command: 'migrate', config, mayCreate: true }, async ({ database }) => {
    const { version, applied } = await migrate(database);
    console.log(`The schema is at version ${version}; ${applied === 0 ? 'nothing to apply' : `applied ${applied}`}.`);
  });
}
