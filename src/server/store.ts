/** Opens control's database. */
import type { Logger } from 'pino';
import type { Database } from '../db/database.js';
import { openEmbedded } from '../db/embedded.js';
import type { Answerer } from '../db/lock.js';
import { migrate } from '../db/migrate.js';
import { openPostgres } from '../db/postgres.js';

const CONTROL_TIMEOUT_MS = 30_000;
const LEDGER_TIMEOUT_MS = 10_000;

export interface Store {
  database: Database;
  /** The same database, through connections of its own where there can be several. */
  forLedger: Database;
  close(): Promise<unknown>;
}

/** Control's database, migrated: the server at `url`, or else the embedded store. */
export async function openStore(
  url: string | undefined,
  dataDir: string,
  log: Logger,
  answerer: Answerer,
): Promise<Store> {
  if (url === undefined) {
    const embedded = await openEmbedded(dataDir, answerer, log);
    await migrate(embedded);
    return { database: embedded, forLedger: embedded, close: () => embedded.close() };
  }

  const database = openPostgres(url, { name: 'countersign control', timeoutMs: CONTROL_TIMEOUT_MS });
  await database.query('select 1');
  // A migration may take as long as it needs, and so has connections of its own.
  const migrating = openPostgres(url, { name: 'countersign migrate', timeoutMs: 0 });
  try {
    await migrate(migrating);
  } finally {
    await migrating.close();
  }
  const forLedger = openPostgres(url, { name: 'countersign ledger', timeoutMs: LEDGER_TIMEOUT_MS });
  return { database, forLedger, close: () => Promise.all([database.close(), forLedger.close()]) };
}
