/** Reads records from the database, and converts them to the form that the API returns. */
import { z } from 'zod';
import type { Sql } from '../../db/database.js';
import { found } from '../responses/errors.js';
import { RawJson } from '../responses/json.js';
import { type Page, type Paging, sizedPage } from '../responses/page.js';
import {
  type Actor,
  actorView,
  fieldsView,
  type MoneyColumns,
  moneyFrom,
  moneyView,
  personView,
} from '../responses/views.js';
import { endingView, WITH_ENDING } from './ending.js';

export const recordView = z.object({
  id: z.string(),
  at: z.date(),
  via: z.enum(['policy', 'person']),
  by: personView.describe('Who answered, or who set the policy.'),
  policy_id: z.string().nullable(),
  policy_version: z.int().nullable(),
  approval_id: z.string().nullable(),
  retry_of: z.string().nullable().describe('The record of the first try. A retry spends nothing.'),
  request_id: z.string().describe('The same for the records of all the gates of one request.'),
  agent_id: z.string(),
  turn_id: z.string(),
  session_id: z.string().nullable(),
  gate_key: z.string(),
  rules_version: z.string().nullable(),
  requires: z.string(),
  method: z.string(),
  host: z.string(),
  path: z.string(),
  bound: fieldsView,
  money: moneyView.nullable(),
  ...endingView.shape,
  dispute: z.object({ at: z.date(), by: actorView, reason: z.string() }).nullable(),
});
export type RecordView = z.infer<typeof recordView>;

interface RecordRow extends Omit<RecordView, 'bound' | 'money' | 'dispute'>, MoneyColumns {
  bound: string;
  dispute: { at: string; by: Actor; reason: string } | null;
}

const COLUMNS = `
  r.id, r.at, case when r.policy_id is null then 'person' else 'policy' end as via, person(r.workspace, r.person_id) as by,
  r.policy_id, r.policy_version, r.approval_id, r.retry_of, r.request_id, r.agent_id, r.turn_id, r.session_id,
  r.gate_key, r.rules_version, r.requires, r.method, r.host, r.path, r.bound, r.amount, r.currency, r.minor_units,
  ending.*,
  (select jsonb_build_object('at', d.at, 'by', d.actor, 'reason', d.reason) from disputes d where d.record_id = r.id) as dispute`;

const WITH_OUTCOMES = `r ${WITH_ENDING} where r.workspace = $1`;

function viewOf(row: RecordRow): RecordView {
  const { amount: _amount, currency: _currency, minor_units: _units, ...rest } = row;
  const dispute = row.dispute && { ...row.dispute, at: new Date(row.dispute.at) };
  return { ...rest, bound: new RawJson(row.bound), money: moneyFrom(row), dispute };
}

export async function readRecord(sql: Sql, workspace: string, id: string): Promise<RecordView> {
  const [row] = await sql.query<RecordRow>(`select ${COLUMNS} from records ${WITH_OUTCOMES} and r.id = $2`, [
    workspace,
    id,
  ]);
  return viewOf(found(row, 'record'));
}

/** Returns a page of the records that have these `seqs`. */
export function recordsAt(sql: Sql, workspace: string, seqs: string[], paging: Paging): Promise<Page<RecordView>> {
  const listing = {
    columns: COLUMNS,
    bytes: 'octet_length(r.bound)',
    // `offset 0` stops PostgreSQL from merging this list with the page's own. Given two lists on one column, it looks
    // up every pair.
    from: `(select * from records where workspace = $1 and seq = any ($2) offset 0) ${WITH_OUTCOMES}`,
    values: [workspace, seqs],
  };
  return sizedPage(sql, listing, paging, viewOf);
}
