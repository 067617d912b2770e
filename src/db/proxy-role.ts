import { createHash, createHmac, pbkdf2Sync, randomBytes } from 'node:crypto';
import { type Database, DatabaseError } from './database.js';

export const PROXY_ROLE = 'countersign_proxy';

/**
 * Gives proxies a role that can execute the ledger's functions and nothing else. With a password, it can log in.
 * It is apart from the migrations because a role belongs to the server, and the database's owner may not make one.
 */
export async function ensureProxyRole(database: Database, password: string | undefined): Promise<void> {
  await database.transaction((sql) =>
    sql.script(`
      select pg_advisory_xact_lock(hashtext('countersign schema'));
      do $$ begin
        if not exists (select from pg_roles where rolname = '${PROXY_ROLE}') then create role ${PROXY_ROLE}; end if;
      exception when duplicate_object or unique_violation then
        null; -- Another database on the same server got there first.
      end $$;
      grant execute on function ledger_spend, ledger_settle, ledger_schema_version to ${PROXY_ROLE};
      ${password === undefined ? '' : `alter role ${PROXY_ROLE} login password '${scramVerifier(password)}';`}
    `),
  );
}

/** What PostgreSQL stores for a password (RFC 5803). It logs a statement that fails, so the password is never in one. */
function scramVerifier(password: string): string {
  const [salt, rounds] = [randomBytes(16), 4096];
  // SASLprep, as clients apply it: other spaces become a plain one, and invisible characters go.
  const prepared = password
    .replace(/[\p{Zs}\u200B]/gu, ' ')
    .replace(/[\u00AD\u1806\u2060\uFEFF]|\u034F|\u200C|\u200D|[\u180B-\u180D]|[\uFE00-\uFE0F]/g, '');
  const salted = pbkdf2Sync(prepared.normalize('NFKC'), salt, rounds, 32, 'sha256');
  const keyFor = (side: string): Buffer => createHmac('sha256', salted).update(`${side} Key`).digest();
  const stored = createHash('sha256').update(keyFor('Client')).digest('base64');
  return `SCRAM-SHA-256$${rounds}:${salt.toString('base64')}$${stored}:${keyFor('Server').toString('base64')}`;
}

/** The same as `ensureProxyRole`, with no password, for where it is no fault that this database user may not make roles. Says if it could. */
export function tryProxyRole(database: Database): Promise<boolean> {
  return ensureProxyRole(database, undefined).then(
    () => true,
    (error: unknown) => {
      if (error instanceof DatabaseError && error.code === '42501') return false;
      throw error;
    },
  );
}
