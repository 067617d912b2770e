import { one, type Sql } from '../../db/database.js';
import { type Call, readCalls } from '../../engine/call.js';
import { findCover } from '../../engine/cover.js';
import { hostOf } from '../../engine/hosts.js';
import { newId } from '../../engine/ids.js';
import { decide, type Objection, REASON_IN_WORDS, trialMarks } from '../../engine/policies/verdict.js';
import type { Raised, RaiseRequest } from '../../engine/protocol.js';
import type { AskReason } from '../../engine/refusal.js';
import { toJsonObject } from '../../engine/request/fields.js';
import type { RequestHead } from '../../engine/request/head.js';
import type { Context } from '../context.js';
import { ApiError } from '../http/errors.js';
import { fullCap } from '../policies/room.js';
import { standingTurn, type TurnRow } from '../turns/turns.js';

interface Question extends Pick<Objection, 'reason' | 'why'> {
  call: Call;
  trialPolicyIds: string[];
}

/** Raises one approval for each unsatisfied gate of a refused request, or none of them. */
export async function raise(context: Context, request: RaiseRequest): Promise<Raised> {
  const { head, body_base64 } = request;
  const claims = await context.tokens.verify(request.token);
  const turn = await standingTurn(context.database, claims.sub);
  const cover = findCover(await context.manifests.get(claims.root), head);
  const { calls } = readCalls(cover, head, body_base64 === undefined ? undefined : Buffer.from(body_base64, 'base64'));

  const questions = await Promise.all(
    request.unsatisfied.map(({ key, reason }) => {
      const call = calls.find((each) => each.key === key);
      if (!call) throw new ApiError('conflict', 'Control reads this request differently from the proxy.');
      return questionAbout(context.database, turn, call, reason ?? 'policy_withdrawn');
    }),
  );

  const approvals = await context.database.transaction(async (sql) => {
    const agent = [turn.workspace, turn.agent_id];
    // One agent's approvals are raised one at a time, so that merging and the limit are exact.
    await sql.query('select pg_advisory_xact_lock(hashtext($1), hashtext($2))', agent);
    await sql.query(
      `update approvals set status = 'expired'
       where workspace = $1 and agent_id = $2 and status = 'open' and expires_at <= clock()`,
      agent,
    );
    const raised: Raised['approvals'] = [];
    for (const question of questions) {
      const id = (await merge(sql, turn, question)) ?? (await insert(sql, turn, head, question));
      raised.push({ id, requires: question.call.gate.requires, url: `${context.publicUrl()}/approvals/${id}` });
    }
    return raised;
  });
  return { reason: questions[0]?.reason ?? 'no_policy', approvals };
}

/** Where a policy admits the call, only the ledger knows why it did not go out. That is `found`. */
async function questionAbout(sql: Sql, turn: TurnRow, call: Call, found: AskReason): Promise<Question> {
  const now = new Date();
  const verdict = decide(call, now);
  const trialPolicyIds = trialMarks(call, now);
  if (verdict.kind === 'ask') return { call, reason: verdict.reason, why: verdict.why, trialPolicyIds };
  const cap = await fullCap(sql, call, verdict.commitment, turn.id);
  return { call, reason: found, why: cap?.reason === found ? cap.why : REASON_IN_WORDS[found], trialPolicyIds };
}

/** The same request asked twice is one approval, also if it was answered in the moment since the ledger looked. */
async function merge(
  sql: Sql,
  turn: TurnRow,
  { call, reason, why, trialPolicyIds }: Question,
): Promise<string | undefined> {
  const key = [turn.workspace, turn.agent_id, call.key];
  const [open] = await sql.query<{ id: string }>(
    `update approvals set times_asked = times_asked + 1, risk = $4, reason = $5, why = $6, trial_policy_ids = $7
     where (workspace, agent_id, call_key) = ($1, $2, $3) and status = 'open' returning id`,
    [...key, call.risk, reason, why, trialPolicyIds],
  );
  if (open) return open.id;
  const [answered] = await sql.query<{ id: string }>(
    `select id from approvals where (workspace, agent_id, call_key) = ($1, $2, $3)
       and answered_at > clock() - interval '1 hour' and stands_until > clock() and spent_by is null and holder_id is null`,
    key,
  );
  return answered?.id;
}

async function insert(sql: Sql, turn: TurnRow, head: RequestHead, question: Question): Promise<string> {
  const { open, limit } = await one(
    sql.query<{ open: number; limit: number }>(
      `select (operator->>'open_approvals_per_agent')::int as limit,
         (select count(*)::int from approvals where workspace = $1 and agent_id = $2 and status = 'open') as open
       from deployment`,
      [turn.workspace, turn.agent_id],
    ),
  );
  if (open >= limit) {
    const what = `this needs a person's approval, and the agent already has the ${limit} that may wait at once`;
    throw new ApiError('too_many_approvals', `Not sent: ${what}. Send it again when some have been answered.`);
  }

  const { call } = question;
  const { gate } = call;
  const amount = call.amount === undefined ? undefined : gate.amount;
  const row = {
    id: newId('apr'),
    workspace: turn.workspace,
    agent_id: turn.agent_id,
    turn_id: turn.id,
    gate_key: gate.key,
    call_key: call.key,
    unit_key: call.unitKey,
    skill_id: gate.skill_id,
    requires: gate.requires,
    matches: gate.matches,
    covers: call.unitKey && gate.covers,
    method: head.method,
    host: hostOf(head.origin),
    path: head.path,
    bound: toJsonObject(call.bound),
    undeclared: toJsonObject(call.undeclared),
    risk: call.risk,
    amount: call.amount?.toString(),
    currency: amount?.currency,
    minor_units: amount?.minor_units,
    reason: question.reason,
    why: question.why,
    trial_policy_ids: question.trialPolicyIds,
  };
  const columns = Object.keys(row);
  await sql.query(
    `insert into approvals (${columns.join(', ')}, expires_at)
     values (${columns.map((_, index) => `$${index + 1}`).join(', ')}, clock() + interval '24 hours')`,
    Object.values(row).map((value) => value ?? null),
  );
  return row.id;
}
