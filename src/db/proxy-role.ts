import pg from 'pg';
import type { Database } from './database.js';

export const PROXY_ROLE = 'countersign_proxy';

/**
 * Gives proxies a role that can execute the ledger's two functions and nothing else. With a password, it can log in.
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
      grant execute on function ledger_spend, ledger_settle to ${PROXY_ROLE};
      ${password === undefined ? '' : `alter role ${PROXY_ROLE} login password ${pg.escapeLiteral(password)};`}
    `),
  );
}
