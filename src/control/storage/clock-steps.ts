/**
 * Repairs stored times after the clock has jumped.
 *
 * Deadlines are stored as dates, because there is no monotonic clock that replicas share or that survives a restart.
 */
import type { Sql } from '../../db/database.js';

const NOW = '(select clock())';
const AHEAD = `${NOW} + interval '1 minute'`;
/** The current time plus a small offset for each row. The queue is paginated by time, so rows need distinct times. */
const DISTINCT_NOW = `${NOW} + seq % 1000000 * interval '1 microsecond'`;

/**
 * Each deadline column. `life` is the longest that it is ever set for, and `since` is the column that holds the start
 * of that period, if there is one.
 */
const DEADLINES: { table: string; column: string; life: string; since?: string; where?: string }[] = [
  { table: 'turns', column: 'ends_by', life: '24 hours', since: 'opened_at', where: 'not is_kept' },
  { table: 'approvals', column: 'expires_at', life: '24 hours', since: 'created_at', where: `status = 'open'` },
  { table: 'approvals', column: 'stands_until', life: '1 hour', where: `stands_until > 'epoch'` },
  { table: 'approvals', column: 'held_until', life: '24 hours', where: `held_until > 'epoch'` },
  { table: 'agent_keys', column: 'lapses_at', life: '30 seconds' },
  { table: 'sessions', column: 'expires_at', life: '12 hours', where: `kind <> 'link'` },
  { table: 'sessions', column: 'expires_at', life: '1 hour', where: `kind = 'link'` },
  { table: 'logins', column: 'expires_at', life: '10 minutes' },
  { table: 'invitations', column: 'expires_at', life: '7 days' },
  { table: 'sign_in_attempts', column: 'resets_at', life: '15 minutes' },
  { table: 'retired_signing_keys', column: 'honoured_until', life: '24 hours' },
];

/** Treats anything that is dated in the future as having happened now, and shortens its deadline to match. */
export async function pullInFutureDates(sql: Sql): Promise<void> {
  for (const { table, column, life, since, where = 'true' } of DEADLINES) {
    await updateUnlocked(
      sql,
      table,
      `${column} = ${NOW} + interval '${life}'${since ? `, ${since} = ${DISTINCT_NOW}` : ''}`,
      `${where} and ${column} > ${AHEAD} + interval '${life}' and isfinite(${column})`,
    );
  }
  await updateUnlocked(
    sql,
    'outbox',
    `created_at = least(created_at, ${NOW}), due_at = ${NOW}`,
    `created_at > ${AHEAD} or due_at > ${AHEAD} + interval '6 hours'`,
  );
  await updateUnlocked(sql, 'events', `waiting_since = ${DISTINCT_NOW}`, `waiting_since > ${AHEAD}`);
  await sql.query(`delete from cancellations where at > ${AHEAD}`);
}

/**
 * Backdates spending that a cap or a spend rule counted with a future date. It waits for a day after noticing the date,
 * in case that date was right and the clock is wrong now.
 */
export async function dateBackSpending(sql: Sql): Promise<void> {
  await sql.query('select notice_clock_step(id) from (select id from policies where revoked_at is null order by id) p');
  await updateUnlocked(sql, 'clock_steps', 'is_past = true', `not is_past and is_past(through_at, noticed_at, ${NOW})`);
  const isAhead = `request_id is not null and at > ${AHEAD}`;
  await updateUnlocked(sql, 'payments', `noticed_at = ${NOW}`, `${isAhead} and noticed_at is null`);
  await updateUnlocked(sql, 'payments', 'at = noticed_at', `${isAhead} and is_past(at, noticed_at, ${NOW})`);
}

/** Marks expired rows as permanently expired, so that setting the clock back cannot make them valid again. */
export async function writeOffExpired(sql: Sql): Promise<void> {
  for (const column of ['stands_until', 'held_until'])
    await updateUnlocked(sql, 'approvals', `${column} = 'epoch'`, `${column} > 'epoch' and ${column} <= ${NOW}`);
  await updateUnlocked(sql, 'turns', 'ended_at = ends_by', `not is_kept and ended_at is null and ends_by <= ${NOW}`);
  await updateUnlocked(sql, 'invitations', `expires_at = 'epoch'`, `expires_at > 'epoch' and expires_at <= ${NOW}`);
}

/** Updates one batch of unlocked rows, so that it never blocks the ledger for long. The next sweep does the rest. */
async function updateUnlocked(sql: Sql, table: string, change: string, condition: string): Promise<void> {
  await sql.query(
    `update ${table} set ${change} where ctid = any (array(
       select ctid from ${table} where ${condition} limit 10000 for no key update skip locked))`,
  );
}
