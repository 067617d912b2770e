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
import { APPROVAL_STATUSES, STATUS } from '../storage/approval-expiry.js';
import { labelledView } from '../storage/labels.js';
import { loadRouting, type Routing } from './routing.js';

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
  can_answer: z.boolean(),
  times_asked: z.int(),
  created_at: z.date(),
  expires_at: z.date(),
  answered_at: z.date().nullable(),
  answered_by: personView.nullable(),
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

export type ApprovalRow = MoneyColumns &
  Omit<Approval, 'bound' | 'undeclared' | 'money' | 'up_to' | 'asked_role_ids' | 'can_answer' | 'can_withdraw'> & {
    is_usable: boolean;
    bound: string;
    undeclared: string;
    up_to: string | null;
  };

export const APPROVAL_COLUMNS = `
  a.id, ${STATUS} as status, a.requires, a.agent_id, a.turn_id, a.gate_key, a.skill_id, a.matches, a.method, a.host,
  a.path, a.bound, a.undeclared, a.reason, a.why, a.findings, a.risk, a.amount, a.currency, a.minor_units,
  a.trial_policy_ids[1] as would_auto_approve, a.covers, a.times_asked, a.created_at, a.expires_at, a.answered_at,
  person(a.workspace, a.answered_by) as answered_by, a.note, a.extent, coalesce(a.names, '{}') as names,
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

function isAsked(caller: Caller, askedRoleIds: string[]): boolean {
  return caller.authorities.includes('approvals:answer') && caller.roleIds.some((id) => askedRoleIds.includes(id));
}

export function viewOf(row: ApprovalRow, routing: Routing, caller: Caller): Approval {
  const { amount: _amount, currency: _currency, minor_units: _units, is_usable, ...rest } = row;
  return {
    ...rest,
    bound: new RawJson(row.bound),
    undeclared: new RawJson(row.undeclared),
    money: moneyFrom(row),
    up_to: moneyFrom({ ...row, amount: row.up_to }),
    asked_role_ids: routing[row.risk],
    can_answer: row.status === 'open' && isAsked(caller, routing[row.risk]),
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
