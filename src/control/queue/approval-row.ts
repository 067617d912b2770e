/** Picks the facts that a person needs in order to sort one approval from the rest, without opening it. */
import { z } from 'zod';
import type { Sql } from '../../db/database.js';
import { decidingFieldsOf } from '../../engine/deciding-fields.js';
import { labelsOf } from '../../engine/labels.js';
import { toJsonObject } from '../../engine/request/fields.js';
import { ALONE_BECAUSE, type AloneReason, aloneReasons } from '../approvals/alone.js';
import type { Asked } from '../approvals/asked.js';
import { payeesOf } from '../approvals/payees.js';
import { similarTo } from '../approvals/similar.js';
import { RawJson } from '../responses/json.js';
import { fieldsView, labelsView, namesView } from '../responses/views.js';

/** A longer value is left out whole. Cutting it could hide the last of several recipients. */
const LONGEST_IN_ROW = 400;

export const approvalRowView = z.object({
  agent_id: z.string(),
  requires: z.string(),
  skill_id: z.string().nullable(),
  method: z.string(),
  host: z.string(),
  path: z.string(),
  bound: fieldsView.describe('Its deciding fields, exactly as sent.'),
  left_out: z.array(z.string()).describe(`The deciding fields that have over ${LONGEST_IN_ROW} characters.`),
  labels: labelsView,
  names: namesView,
  amount_field: z.string().nullable().describe('Where its gate finds the amount, if it moves money.'),
  approve_alone: z
    .array(z.enum(Object.keys(ALONE_BECAUSE) as AloneReason[]))
    .describe('Why it cannot be approved together with others. Empty if it can.'),
  has_new_payee: z.boolean(),
});
type ApprovalRow = z.infer<typeof approvalRowView>;

/** Returns a row for each approval, in the order of `all`. */
export async function approvalRows(sql: Sql, workspace: string, all: Asked[]): Promise<ApprovalRow[]> {
  const similar = await similarTo(sql, all);
  const payees = await payeesOf(sql, workspace, all);
  return all.map((asked, index) => {
    const { agent_id, requires, skill_id, method, host, path, gate, bound, is_loaded } = asked;
    // An amount that cannot be read as money is shown as it was sent.
    const unread = asked.money || !gate?.amount ? [] : [gate.amount.field, gate.amount.currency_field ?? 'currency'];
    const deciding = gate ? [...new Set([...decidingFieldsOf(gate), ...unread])] : [...bound.keys()];
    const fits = (field: string): boolean => is_loaded && (bound.get(field)?.length ?? 0) <= LONGEST_IN_ROW;
    const shown = deciding.filter((field) => bound.has(field) && fits(field));
    return {
      agent_id,
      requires,
      skill_id,
      method,
      host,
      path,
      bound: new RawJson(toJsonObject(new Map(shown.map((field) => [field, bound.get(field)!])))),
      left_out: deciding.filter((field) => !fits(field) && (bound.has(field) || gate?.binds.includes(field))),
      labels: labelsOf(gate),
      names: asked.names,
      amount_field: gate?.amount?.field ?? null,
      approve_alone: aloneReasons(asked, similar[index]!, all),
      has_new_payee: payees[index]!.compared.some(({ last }) => last === null),
    };
  });
}
