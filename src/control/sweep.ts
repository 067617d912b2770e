/** Periodically marks expired rows, and deletes those that are no longer needed. */
import type { Sql } from '../db/database.js';
import { pruneActivity } from './activity/store.js';
import { dateBackSpending, pullInFutureDates, writeOffExpired } from './storage/clock-steps.js';
import { pruneManifests, pruneTurns } from './turns/prune.js';

/** Nothing depends on this running on time, because every read checks the clock itself. */
export async function sweep(sql: Sql): Promise<void> {
  await sql.query(
    `update approvals set status = 'expired' where id in (
       select id from approvals where status = 'open' and expires_at <= (select clock()) for no key update skip locked)`,
  );
  await sql.query(
    `with abandoned as (
       update agent_keys set revoked_at = clock() where revoked_at is null and lapses_at < clock() - interval '1 day'
       returning id)
     update turns set ended_at = clock() where key_id in (select id from abandoned) and ended_at is null`,
  );
  await sql.query(`delete from cancellations where at < clock() - interval '2 hours'`);
  await sql.query('delete from sessions where expires_at <= clock()');
  await sql.query('delete from logins where expires_at <= clock()');
  await sql.query('delete from sign_in_attempts where resets_at <= clock()');
  await sql.query('delete from retired_signing_keys where honoured_until <= clock()');
  await writeOffExpired(sql);
  await pullInFutureDates(sql);
  await dateBackSpending(sql);
  await pruneTurns(sql);
  await pruneManifests(sql);
  await pruneActivity(sql);
}
