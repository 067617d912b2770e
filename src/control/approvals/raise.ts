import { one, type Sql } from '../../db/database.js';
import { type Call, callFrom } from '../../engine/call.js';
import { gatesAt } from '../../engine/cover.js';
import { hostOf } from '../../engine/hosts.js';
import { newId } from '../../engine/ids.js';
import type { Manifest } from '../../engine/manifest.js';
import { decide, type Objection, REASON_IN_WORDS, trialMarks } from '../../engine/policies/verdict.js';
import type { Raised, RaiseRequest } from '../../engine/protocol.js';
import type { LedgerReason } from '../../engine/refusal.js';
import { toJsonObject } from '../../engine/request/fields.js';
import { withoutKnownShapes } from '../../engine/request/secrets.js';
import { flagsOf, type Screening } from '../../engine/rules/before-send.js';
import type { Context } from '../context.js';
import { ApiError } from '../http/errors.js';
import { moneyFrom } from '../http/views.js';
import { notify } from '../notifications/outbox.js';
import { fullCap } from '../policies/room.js';
import { approvalTitle } from '../queue/titles.js';
import { screenNow } from '../rules/windows.js';
import type { TurnRow } from '../turns/turns.js';

interface Question extends Pick<Objection, 'reason' | 'why'> {
  call: Call;
  trialPolicyIds: string[];
  screening: Screening | undefined;
}

/** Raises one approval for each unsatisfied gate of a refused request, or none of them. */
export async function raise(
  context: Context,
  turn: TurnRow,
  manifest: Manifest,
  request: RaiseRequest,
): Promise<Raised> {
  const { head } = request;
  const gates = new Map(gatesAt(manifest, head.origin).map((committed) => [committed.gate.key, committed]));
  const calls = request.calls.map(({ gate_key, key, unit_key, place, bound, shown_bound, undeclared, unsatisfied }) => {
    const committed = gates.get(gate_key);
    if (!committed)
      throw new ApiError('conflict', 'The proxy names a gate that this agent does not have on that host.');
    const values = { bound: new Map(bound), shownBound: new Map(shown_bound), undeclared: new Map(undeclared) };
    return { call: callFrom(committed, values, { key, unitKey: unit_key, place }, head), unsatisfied };
  });

  const asked = calls.flatMap(({ call, unsatisfied }, index) => (unsatisfied ? { call, index, ...unsatisfied } : []));
  const questions = await Promise.all(
    asked.map(async ({ call, index, reason }) => {
      const all = calls.map((each) => each.call);
      const screening = await screenNow(context.database, turn.workspace, call, manifest.rules, all);
      const counted = calls.slice(0, index).flatMap((each) => (each.unsatisfied ? [] : each.call));
      return { call, screening, ...(await causeOf(context.database, turn, { call, screening }, reason, counted)) };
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
      const url = `${context.publicUrl()}/approvals/${id}?workspace=${turn.workspace}`;
      raised.push({ id, requires: question.call.gate.requires, url });
    }
    return raised;
  });
  return { reason: questions[0]?.reason ?? 'no_policy', approvals };
}

/** Where a policy admits the call, only the ledger knows why it did not go out. That is `found`. */
async function causeOf(
  sql: Sql,
  turn: TurnRow,
  { call, screening }: Pick<Question, 'call' | 'screening'>,
  found: LedgerReason | null,
  counted: Call[],
): Promise<Omit<Question, 'call' | 'screening'>> {
  if (found === 'rule_flagged' || screening?.findings.length) {
    return { reason: 'rule_flagged', why: REASON_IN_WORDS.rule_flagged, trialPolicyIds: [] };
  }
  const now = new Date();
  const verdict = decide(call, now);
  const trialPolicyIds = trialMarks(call, now);
  if (verdict.kind === 'ask') return { reason: verdict.reason, why: verdict.why, trialPolicyIds };
  const reason = found ?? 'policy_withdrawn';
  const cap = await fullCap(sql, call, verdict.commitment, turn.id, counted);
  return { reason, why: cap?.reason === reason ? cap.why : REASON_IN_WORDS[reason], trialPolicyIds };
}

/** The same request asked twice is one approval, also if it was answered in the moment since the ledger looked. */
async function merge(sql: Sql, turn: TurnRow, question: Question): Promise<string | undefined> {
  const { call, reason, why, trialPolicyIds, screening } = question;
  const key = [turn.workspace, turn.agent_id, call.key];
  // A new finding makes a new question. Added to one that somebody is reading, it could be approved unseen.
  if (screening?.findings.length) {
    await sql.query(
      `update approvals set status = case status when 'open' then 'expired' else status end,
         expires_at = least(expires_at, clock()), stands_until = case status when 'approved' then clock() end
       where (workspace, agent_id, call_key) = ($1, $2, $3) and not flags @> $4
         and (status = 'open' or (status = 'approved' and spent_by is null and holder_id is null and stands_until > clock()))`,
      [...key, flagsOf(screening)],
    );
  }
  const [open] = await sql.query<{ id: string }>(
    `update approvals set times_asked = times_asked + 1, risk = $4, reason = $5, why = $6, trial_policy_ids = $7,
       last_turn_id = $8
     where (workspace, agent_id, call_key) = ($1, $2, $3) and status = 'open' returning id`,
    [...key, call.risk, reason, why, trialPolicyIds, turn.id],
  );
  if (open) return open.id;
  const [answered] = await sql.query<{ id: string }>(
    `select id from approvals where (workspace, agent_id, call_key) = ($1, $2, $3)
       and answered_at > clock() - interval '1 hour' and stands_until > clock() and spent_by is null and holder_id is null`,
    key,
  );
  return answered?.id;
}

async function insert(sql: Sql, turn: TurnRow, head: RaiseRequest['head'], question: Question): Promise<string> {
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
    path: withoutKnownShapes(head.path),
    bound: toJsonObject(call.shownBound),
    undeclared: toJsonObject(call.undeclared),
    risk: call.risk,
    amount: call.amount?.toString() ?? null,
    currency: amount?.currency ?? null,
    minor_units: amount?.minor_units ?? null,
    reason: question.reason,
    why: question.why,
    trial_policy_ids: question.trialPolicyIds,
    findings: JSON.stringify(question.screening?.findings ?? []),
    flags: flagsOf(question.screening),
  };
  const columns = Object.keys(row);
  await sql.query(
    `insert into approvals (${columns.join(', ')}, expires_at)
     values (${columns.map((_, index) => `$${index + 1}`).join(', ')}, clock() + interval '24 hours')`,
    Object.values(row).map((value) => value ?? null),
  );
  const money = moneyFrom(row);
  await notify(sql, turn.workspace, 'approval', [{ id: row.id, title: approvalTitle(row, money), money }]);
  return row.id;
}
