/** The queue of notifications that have yet to be sent. */
import type { Channel } from '../../config/connections.js';
import type { Sql } from '../../db/database.js';
import { reveal } from '../../engine/hidden-characters.js';
import type { Money } from '../../engine/money.js';
import { stringify } from '../responses/json.js';
import type { MoneyColumns } from '../responses/views.js';
import type { NotifiedKind } from './queue-titles.js';

/** How long to wait after each failed attempt. When the list runs out, the notification is dropped. */
const BACK_OFF_SECONDS = [5, 30, 120, 600, 1800, 3600, 3 * 3600, 6 * 3600];

/** Far longer than an attempt may take, so a claim expires only if its replica has died. */
const CLAIM_SECONDS = 60;

const EVENTS_PER_SLACK_MESSAGE = 5000;

export interface Notification extends MoneyColumns {
  seq: string;
  id: string;
  workspace: string;
  channel: Channel;
  kind: NotifiedKind;
  subject_id: string;
  title: string;
  created_at: Date;
  attempts: number;
}

/** Adds notifications to the outbox, and sends nothing. Call it in the transaction that adds the items to the queue. */
export async function notify(
  sql: Sql,
  workspace: string,
  kind: NotifiedKind,
  items: { id: string; title: string; money?: Money | null }[],
): Promise<void> {
  if (items.length === 0) return;
  await sql.query(
    `insert into outbox (workspace, channel, kind, subject_id, title, amount, currency, minor_units)
     select $1, channel, $2, item.* from deployment,
       jsonb_array_elements_text(operator->'workspaces'->$1::text->'notifications') as channel,
       jsonb_to_recordset($3) as item (id text, title text, amount numeric, currency text, minor_units integer)`,
    [workspace, kind, stringify(items.map(({ id, title, money }) => ({ ...money, id, title: reveal(title) })))],
  );
}

/**
 * Claims the notifications for the next message to a destination.
 *
 * Events go last, because hundreds can arrive while an agent is waiting for an approval. People read Slack, so there
 * the events that are due share one message. With `next`, that notification is taken instead of the oldest.
 */
export async function claim(
  sql: Sql,
  { workspace, channel }: { workspace: string; channel: Channel },
  next?: string,
): Promise<Notification[]> {
  const take = (events: boolean, limit: number): Promise<Notification[]> =>
    sql.query<Notification>(
      `with due as materialized (
         select seq from outbox where (workspace, channel, kind = 'event') = ($1, $2, $3) and due_at <= (select clock())
           and ($3 or $6::bigint is null or seq = $6)
         order by seq limit $4 for update skip locked),
       claimed as (
         update outbox o set attempts = attempts + 1, due_at = clock() + make_interval(secs => $5)
         from due where o.seq = due.seq returning o.*)
       select * from claimed order by seq`,
      [workspace, channel, events, limit, CLAIM_SECONDS, next ?? null],
    );
  const urgent = await take(false, 1);
  return urgent.length > 0 ? urgent : take(true, channel === 'webhook' ? 1 : EVENTS_PER_SLACK_MESSAGE);
}

export async function remove(sql: Sql, notifications: Notification[]): Promise<void> {
  await sql.query('delete from outbox where seq = any ($1)', [notifications.map(({ seq }) => seq)]);
}

/** Gives up a claim without counting it as an attempt, for a receiver that has asked us to wait. */
export async function release(sql: Sql, notifications: Notification[]): Promise<void> {
  await sql.query('update outbox set attempts = attempts - 1, due_at = clock() where seq = any ($1)', [
    notifications.map(({ seq }) => seq),
  ]);
}

/** Schedules the next attempt. Deletes and returns the notifications that have no attempts left. */
export async function scheduleRetry(sql: Sql, notifications: Notification[]): Promise<Notification[]> {
  await sql.query(
    `update outbox set due_at = clock() + make_interval(secs => ($2::int[])[attempts])
     where seq = any ($1) and attempts <= cardinality($2::int[])`,
    [notifications.map(({ seq }) => seq), BACK_OFF_SECONDS],
  );
  const exhausted = notifications.filter(({ attempts }) => attempts > BACK_OFF_SECONDS.length);
  await remove(sql, exhausted);
  return exhausted;
}

/** Deletes the unsent notifications of channels that are no longer in the operator's file. */
export async function dropForRemovedChannels(sql: Sql): Promise<void> {
  await sql.query(
    `delete from outbox using deployment
     where not coalesce(operator->'workspaces'->workspace->'notifications' ? channel, false)`,
  );
}
