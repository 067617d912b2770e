/** Reads approvals from the database, and converts them to the form that the API returns. */
import { z } from 'zod';
import type { Sql } from '../../db/database.js';
import { ASK_REASONS } from '../../engine/refusal.js';
import { RISKS } from '../../engine/risk.js';
import type { Caller } from '../auth/callers.js';
import { endingView, WITH_ENDING } from '../records/ending.js';
import { found } from '../responses/errors.js';
import { RawJson } from '../responses/json.js';
import {
  fieldsView,
  findingView,
  type MoneyColumns,
  moneyFrom,
  moneyView,
  namesView,
  personView,
} from '../responses/views.js';
import {
  type AnswerRow,
  ANSWERS,
  answersFrom,
  answerView,
  approversOf,
  requestersIn,
  requestersView,
} from '../storage/answers.js';
import { APPROVAL_STATUSES, STATUS } from '../storage/approval-expiry.js';
import { labelledView } from '../storage/labels.js';
import { loadRouting, type Routing } from '../storage/routing.js';
import { BARS, barTo, mayDecline, quorumOf, TALLY, type Tally } from './quorum.js';

export const approvalView = z.object({
  id: z.string(),
  status: z.enum(APPROVAL_STATUSES),
  requires: z.string(),
  agent_id: z.string(),
  turn_id: z.string(),
  gate_key: z.string(),
  skill_id: z.string().nullable(),
  matches: z.string(),
  method: z.string(),
  host: z.string(),
  path: z.string(),
  bound: fieldsView,
  undeclared: fieldsView,
  names: namesView,
  reason: z.enum(ASK_REASONS),
  why: z.string().describe("The reason in words. It may hold a policy's figures, which the agent is not told."),
  risk: z.enum(RISKS),
  money: moneyView.nullable(),
  would_auto_approve: z.string().nullable().describe('A policy in trial that would have let this out.'),
  findings: z.array(findingView),
  covers: z.string().nullable().describe('What a unit grant would cover, where one is offered.'),
  asked_role_ids: z.array(z.string()),
  requested_by: requestersView,
  approvers_needed: z.int().describe('How many different people must approve it.'),
  approvers_so_far: z
    .int()
    .describe('How many of them have. A yes stops counting if its giver could no longer give it.'),
  approved_by: z.array(personView).describe('Those people, while it is open or once it is approved.'),
  answers: z.array(answerView).describe("Each person's answer, oldest first."),
  escalated_at: z.date().nullable().describe("When it was also put to its route's other roles."),
  can_answer: z.boolean().describe('Whether the caller can approve it.'),
  cannot_answer_because: z.enum(BARS).nullable().describe('Set only while it is open.'),
  can_decline: z.boolean(),
  times_asked: z.int(),
  created_at: z.date(),
  expires_at: z.date(),
  answered_at: z.date().nullable(),
  answered_by: personView.nullable().describe('Who gave the answer that closed it.'),
  note: z.string().nullable(),
  extent: z.enum(['call', 'unit', 'host']).nullable(),
  up_to: moneyView.nullable().describe('The most that each request under a unit grant may be for.'),
  uses_left: z.int().nullable().describe('How many more requests a unit grant may let out, of ten.'),
  grant: z
    .enum(['unused', 'used', 'kept', 'expired'])
    .nullable()
    .describe(
      'A yes to writing to a host is `kept` until it is withdrawn. A withdrawn yes is `expired`, unless it was used.',
    ),
  can_withdraw: z.boolean(),
  record: endingView.extend({ id: z.string() }).nullable().describe('The newest request that used its grant.'),
});
export type Approval = z.infer<typeof approvalView>;

export const listedApprovalView = approvalView.extend(labelledView.shape);

type Routed = 'asked_role_ids' | 'approvers_so_far' | 'can_answer' | 'cannot_answer_because' | 'can_decline';

export type ApprovalRow = MoneyColumns &
  Omit<Approval, Routed | 'bound' | 'undeclared' | 'money' | 'up_to' | 'answers' | 'can_withdraw'> & {
    is_usable: boolean;
    bound: string;
    undeclared: string;
    up_to: string | null;
    answers: AnswerRow[];
    tally: Tally;
  };

export const APPROVAL_COLUMNS = `
  a.id, ${STATUS} as status, a.requires, a.agent_id, a.turn_id, a.gate_key, a.skill_id, a.matches, a.method, a.host,
  a.path, a.bound, a.undeclared, a.reason, a.why, a.findings, a.risk, a.amount, a.currency, a.minor_units,
  a.trial_policy_ids[1] as would_auto_approve, a.covers, a.times_asked, a.created_at, a.expires_at, a.answered_at,
  person(a.workspace, a.answered_by) as answered_by, a.note, a.extent, coalesce(a.names, '{}') as names,
  ${requestersIn('a.workspace', 'a.requested_by')} as requested_by, ${ANSWERS} as answers, ${TALLY} as tally,
  a.approvers_needed, ${approversOf('a.id')} as approved_by, a.escalated_at,
  case when a.extent = 'unit' then coalesce(a.up_to, a.amount) end as up_to,
  case when a.extent = 'unit' then uses_left(a.id) end as uses_left,
  case when a.status <> 'approved' then null
       when a.stands_until = 'infinity' then 'kept'
       when a.spent_by is not null or a.holder_id is not null then 'used'
       when a.stands_until > clock() then 'unused' else 'expired' end as grant,
  a.status = 'approved' and coalesce(a.held_until, a.stands_until) > clock()
    and case a.extent when 'call' then a.spent_by is null when 'unit' then uses_left(a.id) > 0 else true end as is_usable,
  (select to_json(newest) from (
     select r.id, ending.* from (select * from records where approval_id = a.id order by seq desc limit 1) as r
     ${WITH_ENDING}) as newest) as record`;

export function viewOf(row: ApprovalRow, routing: Routing, caller: Caller): Approval {
  const { amount: _amount, currency: _currency, minor_units: _units, is_usable, tally, ...rest } = row;
  const isOpen = row.status === 'open';
  // An approval that has closed does not escalate as it ages.
  const quorum = quorumOf(isOpen || row.escalated_at ? tally : { ...tally, waited_seconds: 0 }, routing);
  const bar = isOpen ? barTo(caller, quorum) : null;
  const approved_by = isOpen ? quorum.counted.map(({ by }) => by) : row.approved_by;
  return {
    ...rest,
    bound: new RawJson(row.bound),
    undeclared: new RawJson(row.undeclared),
    money: moneyFrom(row),
    up_to: moneyFrom({ ...row, amount: row.up_to }),
    answers: answersFrom(row.answers),
    asked_role_ids: quorum.askedRoleIds,
    approvers_needed: row.answered_by ? row.approvers_needed : quorum.needed,
    approvers_so_far: approved_by.length,
    approved_by,
    can_answer: isOpen && !bar,
    cannot_answer_because: bar,
    can_decline: isOpen && mayDecline(caller, quorum),
    can_withdraw: is_usable && caller.authorities.includes('approvals:answer'),
  };
}

/** Returns the approvals in the order of `ids`. Throws if one does not exist. */
export async function readApprovals(sql: Sql, caller: Caller, ids: string[]): Promise<Approval[]> {
  const rows = await sql.query<ApprovalRow>(
    `select ${APPROVAL_COLUMNS} from approvals a where a.workspace = $1 and a.id = any ($2)`,
    [caller.workspace, ids],
  );
  const byId = new Map(rows.map((row) => [row.id, row]));
  const routing = await loadRouting(sql, caller.workspace);
  return ids.map((id) => viewOf(found(byId.get(id), 'approval'), routing, caller));
}

export async function readApproval(sql: Sql, caller: Caller, id: string): Promise<Approval> {
  return (await readApprovals(sql, caller, [id]))[0]!;
}
