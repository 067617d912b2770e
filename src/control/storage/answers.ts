/** Reads who asked for a request and who answered it, for an approval or a record. */
import { z } from 'zod';
import { type MoneyColumns, moneyFrom, moneyView, personView } from '../responses/views.js';

export const requestersView = z
  .array(z.object({ email: z.string(), name: z.string().nullable().describe('Null unless they are a member.') }))
  .describe('The people for whom the agent acted, where that is known.');

/** SQL for a `requestersView`. Both arguments are SQL. */
export function requestersIn(workspace: string, emails: string): string {
  return `to_json(array(
    select json_build_object('email', address, 'name',
      (select m.name from members m join people p on p.id = m.person_id where m.workspace = ${workspace} and p.email = address))
    from unnest(${emails}) as address))`;
}

export const answerView = z.object({
  by: personView,
  decision: z.enum(['approve', 'decline']),
  extent: z.enum(['call', 'unit', 'host']).nullable(),
  up_to: moneyView.nullable().describe('The limit that this person typed for a unit grant.'),
  note: z.string().nullable(),
  at: z.date(),
});
export type Answer = z.infer<typeof answerView>;
export type AnswerRow = Omit<Answer, 'at' | 'up_to'> & { at: string; up_to: MoneyColumns };

/** SQL for the `AnswerRow`s of the approval `a`, oldest first. */
export const ANSWERS = `to_json(array(
  select json_build_object('by', person(a.workspace, y.person_id), 'decision', y.decision, 'extent', y.extent,
    'up_to', json_build_object('amount', y.up_to::text, 'currency', a.currency, 'minor_units', a.minor_units),
    'note', y.note, 'at', y.at)
  from answers y where y.approval_id = a.id order by y.seq))`;

/** SQL for the people whose yes granted an approval, in order. The argument is SQL. */
export function approversOf(approvalId: string): string {
  return `to_json(array(
    select person(granted.workspace, giver) from approvals granted,
      unnest(coalesce(granted.approved_by, array[granted.answered_by])) as giver
    where granted.id = ${approvalId} and granted.status = 'approved'))`;
}

export function answersFrom(rows: AnswerRow[]): Answer[] {
  return rows.map((row) => ({ ...row, up_to: moneyFrom(row.up_to), at: new Date(row.at) }));
}
