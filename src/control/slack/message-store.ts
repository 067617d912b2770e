/** Stores which Slack message shows which approval, and finds the messages that are out of date. */
import { one, type Sql } from '../../db/database.js';
import { APPROVAL_COLUMNS } from '../approvals/view.js';
import type { Subject } from './approval-message.js';
import { ALLOWS_HIGH_RISK } from './settings.js';

export interface StoredMessage extends Subject {
  channel_id: string;
  ts: string;
  content: string;
}

export interface State {
  state: string;
  is_open: boolean;
  is_final: boolean;
}

/**
 * SQL for the state of an approval in the workspace `$1`. Comparing it with what a message was built from notices every
 * change, whichever replica or command made it. A used grant is not final, because the ledger may give it back.
 */
const stateOf = (id: string): string => `
  select md5(row(status, risk, "grant", is_usable, names, answers, requested_by, escalated_at, ${ALLOWS_HIGH_RISK},
      (select approval_routes from workspaces where name = $1))::text) as state,
    status = 'open' as is_open, status <> 'open' and (status <> 'approved' or not stands) as is_final
  from (select ${APPROVAL_COLUMNS}, greatest(a.stands_until, a.held_until) > clock() as stands
    from approvals a where a.id = ${id}) as approval`;

/** An open approval's message also depends on other requests and on people's roles, so it is built again on a timer. */
const REBUILD_AT = `clock() + interval '1 minute'`;

const THIS_ONE = '(workspace, channel_id, ts) = ($1, $2, $3)';
const keyOf = ({ workspace, channel_id, ts }: StoredMessage): string[] => [workspace, channel_id, ts];

/** Read it before building a message. A change in between then causes an update. */
export function readState(sql: Sql, { workspace, approval_id }: Subject): Promise<State> {
  return one(sql.query<State>(stateOf('$2'), [workspace, approval_id]));
}

export async function insertMessage(sql: Sql, message: StoredMessage, { state, is_final }: State): Promise<void> {
  await sql.query(
    `insert into slack_messages (workspace, channel_id, ts, approval_id, content, is_refused, state, is_final, rebuild_at)
     values ($1, $2, $3, $4, $5, $6, $7, $8, ${REBUILD_AT})`,
    [...keyOf(message), message.approval_id, message.content, message.is_refused, state, is_final],
  );
}

export async function findMessage(
  sql: Sql,
  workspaces: string[],
  channelId: string,
  ts: string,
): Promise<StoredMessage | undefined> {
  const [message] = await sql.query<StoredMessage>(
    'select * from slack_messages where workspace = any ($1) and (channel_id, ts) = ($2, $3)',
    [workspaces, channelId, ts],
  );
  return message;
}

/**
 * Claims one message that may be out of date, so that two replicas cannot update it in the wrong order. Those whose
 * approval has changed come first.
 */
export async function claimStale(sql: Sql, workspace: string): Promise<StoredMessage | undefined> {
  const [message] = await sql.query<StoredMessage>(
    `with stale as materialized (
       select m.channel_id, m.ts from slack_messages m, lateral (${stateOf('m.approval_id')}) as now
       where m.workspace = $1 and not m.is_final and m.claimed_until <= (select clock())
         and (now.state <> m.state or now.is_final or m.rebuild_at <= (select clock()))
       order by now.state = m.state, m.rebuild_at, m.ts limit 1 for update of m skip locked)
     update slack_messages m set claimed_until = clock() + interval '1 minute' from stale
     where (m.workspace, m.channel_id, m.ts) = ($1, stale.channel_id, stale.ts) returning m.*`,
    [workspace],
  );
  return message;
}

/** Records what Slack now shows, and ends the claim. */
export async function saveMessage(
  sql: Sql,
  message: StoredMessage,
  { state, is_open, is_final }: State,
): Promise<void> {
  await sql.query(
    `update slack_messages set content = $4, is_refused = $5, state = $6, is_final = $7, claimed_until = 'epoch',
       rebuild_at = case when $8 then ${REBUILD_AT} end where ${THIS_ONE}`,
    [...keyOf(message), message.content, message.is_refused, state, is_final, is_open],
  );
}

/** Ends the claim after a failed update. Slack may have applied it all the same, so the next attempt is never skipped. */
export async function retryAfter(sql: Sql, message: StoredMessage, seconds: number): Promise<void> {
  await sql.query(
    `update slack_messages set state = '', content = '', claimed_until = clock() + make_interval(secs => $4)
     where ${THIS_ONE}`,
    [...keyOf(message), seconds],
  );
}

export async function markStale(sql: Sql, message: StoredMessage): Promise<void> {
  await sql.query(`update slack_messages set state = '' where ${THIS_ONE}`, keyOf(message));
}
