/** A connection pool that, like libpq, can retry with TLS after a plain connection fails, or the other way round. */
import pg from 'pg';
import { transportOf } from './tls.js';

export interface Pool {
  connect(): Promise<pg.PoolClient>;
  query(text: string, values?: unknown[]): Promise<pg.QueryResult>;
  end(): Promise<void>;
}

export function createPool(url: string, config: pg.PoolConfig): Pool {
  const transport = transportOf(url);
  let attempts = transport.attempts.map((isTls) => {
    const pool = new pg.Pool({ ...config, connectionString: transport.url, ssl: false });
    // An idle connection that dies emits an error that no caller handles. Ignore it: its next statement will fail.
    pool.on('error', () => undefined);
    pool.on('connect', (client) => client.on('error', () => undefined));
    return { pool, isTls };
  });

  async function connect(): Promise<pg.PoolClient> {
    let failure: Error | undefined;
    for (const attempt of attempts) {
      try {
        if (attempt.isTls && attempt.pool.idleCount === 0) attempt.pool.options.ssl = transport.tls();
        const client = await attempt.pool.connect();
        // From now on, try first the kind of connection that worked.
        if (attempt !== attempts[0]) attempts = attempts.toReversed();
        return client;
      } catch (error) {
        if (!failure || !/does not support SSL/.test(String(error))) failure = error as Error;
        if (!isTlsMismatch(error as Error)) break;
      }
    }
    throw failure;
  }

  return {
    connect,
    async query(text, values) {
      const client = await connect();
      const result = await client.query(text, values).catch((error: unknown) => {
        client.release(true);
        throw error;
      });
      client.release();
      return result;
    },
    async end() {
      await Promise.all(attempts.map(({ pool }) => pool.end()));
    },
  };
}

/** The server has no TLS, its certificate is not accepted, or pg_hba.conf wants the other kind of connection. */
function isTlsMismatch(error: Error): boolean {
  return error instanceof pg.DatabaseError
    ? ['28000', '08P01'].includes(error.code ?? '')
    : /SSL|TLS|certificate/.test(error.message);
}
