/** Turns a click on Approve or Decline into an answer by the person who linked that Slack user. */
import { z } from 'zod';
import type { Sql } from '../../db/database.js';
import { answer } from '../approvals/answer.js';
import { readApproval } from '../approvals/view.js';
import { type Caller, callerNow, requireAuthorities } from '../auth/callers.js';
import type { Context } from '../context.js';
import { ApiError } from '../responses/errors.js';
import type { Person } from '../responses/views.js';
import { recomputeRisks } from '../storage/approval-risk.js';
import { loadCatalog } from '../storage/catalog.js';
import { show } from './approval-message.js';
import { markStale, type StoredMessage } from './message-store.js';
import { slackSettings } from './settings.js';

export const clickPayload = z.object({
  type: z.literal('block_actions'),
  // In a shared channel, the user's own team is not the one that installed the app.
  user: z.object({ id: z.string(), team_id: z.string().nullish() }),
  container: z.object({ channel_id: z.string(), message_ts: z.string() }),
  actions: z.tuple([z.object({ action_id: z.enum(['approve', 'decline']), value: z.string() })]),
});
export type Click = z.infer<typeof clickPayload>;

const refusal = (why: string): ApiError => new ApiError('forbidden', why);

/**
 * Control learns that the provider has dropped someone only when they next sign in. So a person who uses single sign-on
 * can answer in Slack for only as long as they could in the console.
 */
async function callerFor(sql: Sql, workspace: string, { user }: Click, accountUrl: string): Promise<Caller> {
  // The payload's `team` cannot stand in, because a user from another organisation would pass for one of that team.
  if (!user.team_id)
    throw refusal('Slack did not say which team you belong to. Use the link in the message to answer.');
  const [linked] = await sql.query<{ person: Person; must_sign_in: boolean }>(
    `select person(l.workspace, l.person_id), p.sso_subject is not null and not exists (
         select from sessions s where s.person_id = p.id and s.kind = 'cookie' and s.via <> 'password'
           and s.expires_at > clock() and l.workspace <> all (s.ended_in)) as must_sign_in
     from slack_links l join people p on p.id = l.person_id where (l.workspace, l.team_id, l.user_id) = ($1, $2, $3)`,
    [workspace, user.team_id, user.id],
  );
  if (!linked) throw refusal(`Your Slack user is not linked to anyone in ${workspace}. Link it at ${accountUrl}`);
  if (linked.must_sign_in) throw refusal(`Your single sign-on session has ended. Sign in again at ${accountUrl}`);
  return callerNow(sql, { actor: { kind: 'person', ...linked.person }, workspace, roleIds: [], authorities: [] });
}

/** A second yes to an open approval is not always a repeat. If fewer people are needed by now, it completes it. */
async function isRepeated(sql: Sql, caller: Caller, approvalId: string, decision: string): Promise<boolean> {
  const { status, answers, cannot_answer_because } = await readApproval(sql, caller, approvalId);
  const hasGiven = answers.findLast(({ by }) => by.id === caller.actor.id)?.decision === decision;
  return hasGiven && (status !== 'open' || cannot_answer_because === 'already_approved');
}

/**
 * Throws an `ApiError` whose message tells the person why their click did not count. The approval is the one that we
 * stored for the message, and nothing that the message showed is taken to be true still.
 */
export async function answerClick(
  context: Context,
  message: StoredMessage,
  click: Click,
): Promise<'answered' | 'repeated'> {
  const { database } = context;
  const { workspace, approval_id } = message;
  const [{ action_id: decision, value }] = click.actions;
  const [named, ...seen] = value.split(' ');
  if (named !== approval_id) throw refusal('This button does not belong to this message.');
  if (!(await slackSettings(database, workspace)).isOn) throw refusal('Answering in Slack has been turned off.');
  const caller = await callerFor(database, workspace, click, `${context.publicUrl()}/account?workspace=${workspace}`);
  requireAuthorities(caller, ['approvals:answer']);

  await recomputeRisks(database, await loadCatalog(database, workspace), [approval_id]);
  const { approval, linkOnly, alerts } = await show(context, message);
  if (await isRepeated(database, caller, approval_id, decision)) return 'repeated';
  const isUnseen = decision === 'approve' && alerts.some((alert) => !seen.includes(alert));
  if (approval.status === 'open' && (linkOnly || isUnseen)) {
    await markStale(database, message);
    throw refusal(linkOnly ?? 'It has a new warning or a new risk. Read the updated message, and then answer again.');
  }

  try {
    await answer(context, caller, [approval_id], { decision, extent: 'call', at_risk: approval.risk });
    return 'answered';
  } catch (error) {
    // The other half of a double click may have got there first.
    if (error instanceof ApiError && (await isRepeated(database, caller, approval_id, decision))) return 'repeated';
    throw error;
  }
}
