/** Starts PGlite with settings for durable storage, and detects when it crashes. */
import { PGlite, type PGliteOptions, types } from '@electric-sql/pglite';

const SETTINGS = {
  // PGlite's fdatasync does nothing.
  wal_sync_method: 'fsync',
  // How much of the log a checkpoint keeps for reuse.
  min_wal_size: '32MB',
  max_wal_size: '64MB',
  // PGlite has no background writer to flush an asynchronous commit later, so this stops ledger_settle from using one.
  'countersign.flush_every_commit': 'on',
  // `analyze` blocks the only connection, so it samples a tenth of the usual number of rows.
  default_statistics_target: '10',
};

/** The exit status by which PGlite unwinds from an ordinary SQL error. */
const SQL_ERROR = 100;

/** `die` must end the thread. PGlite would otherwise call its dead engine in a loop, for ever. */
export async function startEngine(
  fs: PGliteOptions['fs'],
  die: (cause: string) => never,
  settings: Record<string, string> = {},
): Promise<PGlite> {
  const database = await PGlite.create({
    fs,
    // -F turns flushing off.
    startParams: [
      ...PGlite.defaultStartParams.filter((each) => each !== '-F'),
      ...Object.entries({ ...SETTINGS, ...settings }).flatMap(([name, value]) => ['-c', `${name}=${value}`]),
    ],
    // Return bigint as text, as pg does, so that the same row types work for both.
    parsers: { [types.INT8]: (text) => text },
    onStderr(line) {
      // Report only PANIC and FATAL lines. Other lines can quote a statement's values.
      const cause = /^[\d :.-]+UTC \[\d+\] (?:PANIC|FATAL): +(.*)/.exec(line)?.[1];
      return cause !== undefined && die(cause.replaceAll(`${PGlite.paths.PGDATA}/`, ''));
    },
  });

  const step = database.Module['_PostgresMainLoopOnce'];
  database.Module['_PostgresMainLoopOnce'] = () => {
    try {
      step();
    } catch (error) {
      if ((error as { status?: number }).status === SQL_ERROR) throw error;
      die(String((error as Error).message ?? error));
    }
  };
  return database;
}
