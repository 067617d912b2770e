/** Opens the database for a CLI command, and closes it afterwards. */
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { readEnvironment } from '../config/environment.js';
import { SetupError } from '../config/errors.js';
import { findConfiguration, loadSettings } from '../config/load.js';
import type { Database } from '../db/database.js';
import { openEmbedded } from '../db/embedded.js';
import { openPostgres } from '../db/postgres.js';

export interface CommandStore {
  database: Database;
  isEmbedded: boolean;
}

/**
 * Runs `work` on the PostgreSQL server at COUNTERSIGN_DATABASE_URL, in which case no configuration file is needed. If
 * that variable is unset, it uses the embedded store.
 */
export async function withStore<T>(
  { command, config, mayCreate = false }: { command: string; config: string | undefined; mayCreate?: boolean },
  work: (store: CommandStore) => Promise<T>,
): Promise<T> {
  const { databaseUrl } = readEnvironment(process.env);
  const database =
    databaseUrl === undefined
      ? await embedded(loadSettings(findConfiguration(config)).settings.data_dir, mayCreate)
      : openPostgres(databaseUrl, { name: `countersign ${command}`, timeoutMs: 0 });
  try {
    return await work({ database, isEmbedded: databaseUrl === undefined });
  } finally {
    await database.close();
  }
}

function embedded(dataDir: string, mayCreate: boolean): Promise<Database> {
  if (!mayCreate) requireEmbeddedStore(dataDir);
  return openEmbedded(dataDir);
}

export function requireEmbeddedStore(dataDir: string): void {
  if (existsSync(join(dataDir, 'store'))) return;
  throw new SetupError(`There is no store in ${dataDir}, and COUNTERSIGN_DATABASE_URL is unset.`);
}
