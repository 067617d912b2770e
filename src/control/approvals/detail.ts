/** Loads one approval, with the context that a person needs in order to answer it. */
import { z } from 'zod';
import type { Database } from '../../db/database.js';
import type { When } from '../../engine/gate.js';
import { labelsOf } from '../../engine/labels.js';
import type { Caller } from '../auth/callers.js';
import { labelsView } from '../responses/views.js';
import { loadCatalog } from '../storage/catalog.js';
import { operationsByKey } from '../storage/operations.js';
import { loadAsked } from './asked.js';
import { payeesOf, payeesView } from './payees.js';
import { similarTo, similarView } from './similar.js';
import { approvalView, readApproval } from './view.js';

export const approvalDetail = approvalView.extend({
  prose: z.string().nullable().describe("The operation's own description."),
  when: z
    .custom<When>()
    .meta({ type: 'object' })
    .nullable()
    .describe('What picks this operation from the others on its path.'),
  amount_field: z.string().nullable().describe('Where its gate finds the amount, if it moves money.'),
  answerers: z.array(z.string()).describe('The names of up to twenty people who can approve it, and have not.'),
  labels: labelsView,
  similar: z.array(similarView).describe('While it is open: the same and like requests of the last 24 hours.'),
  payees: payeesView.nullable().describe('While it is open: whether each payee or recipient is a new one.'),
});
type Detail = z.infer<typeof approvalDetail>;

export async function readApprovalDetail(sql: Database, caller: Caller, id: string): Promise<Detail> {
  const approval = await readApproval(sql, caller, id);
  const { gate_key, skill_id, requires } = approval;
  // A whole host and an unlisted write have no operation, so none is searched for.
  const keys = skill_id === null || requires === 'unlisted' ? [] : [gate_key];
  const operation = (await operationsByKey(sql, caller.workspace, keys)).get(gate_key);
  const catalog = await loadCatalog(sql, caller.workspace);
  const { exclude_requester } = catalog.routes[approval.risk];
  const passedOver = [...(exclude_requester ? approval.requested_by : []), ...approval.answers.map(({ by }) => by)];
  const answerers = await sql.query<{ name: string }>(
    `select name from members join people on id = person_id
     where workspace = $1 and role_ids && $2 and email <> all ($3) order by name limit 20`,
    [caller.workspace, approval.asked_role_ids, passedOver.map(({ email }) => email)],
  );
  const asked = approval.status === 'open' ? await loadAsked(sql, catalog, [id]) : [];
  const [[similar = []], [payees = null]] = await sql.transaction(
    async (inside) => [await similarTo(inside, asked), await payeesOf(inside, caller.workspace, asked)] as const,
  );
  return {
    ...approval,
    labels: labelsOf(operation?.gate),
    similar,
    payees,
    prose: operation?.prose ?? null,
    when: operation?.gate?.when ?? null,
    amount_field: operation?.gate?.amount?.field ?? null,
    answerers: answerers.map(({ name }) => name),
  };
}
