import pg from 'pg';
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
      ${password === undefined ? '' : `alter role ${PROXY_ROLE} login password ${pg.escapeLiteral(password)};`}
    `),
  );
}

/** The same, with no password, for where it is no fault that this database user may not make roles. Says if it could. */
export function tryProxyRole(database: Database): Promise<boolean> {
  return ensureProxyRole(database, undefined).then(
    () => true,
    (error: unknown) => {
      if (error instanceof DatabaseError && error.code === '42501') return false;
      throw error;
    },
  );
}
