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

/** Runs a command's work on the server at COUNTERSIGN_DATABASE_URL, which needs no file, or else on the embedded store. */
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
