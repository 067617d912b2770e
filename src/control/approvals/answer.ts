/** Records a person's answer to an approval. */
import { z } from 'zod';
import { strict } from '../../config/value-schemas.js';
import type { Caller } from '../auth/callers.js';
import type { Context } from '../context.js';
import { ApiError, invalid } from '../responses/errors.js';
import { recomputeRisks } from '../storage/approval-risk.js';
import { loadCatalog } from '../storage/catalog.js';
import { riskOfLimit } from './unit-limit.js';
import { type Approval, readApproval } from './view.js';

export const answerBody = strict({
  decision: z.enum(['approve', 'decline'], 'must be approve or decline'),
  extent: z.enum(['call', 'unit'], 'must be call or unit').default('call'),
  up_to: z
    .int()
    .min(0, 'must not be negative')
    .nullish()
    .describe(
      "A unit grant's limit for each request, in the minor units of `money`. By default, this request's amount.",
    ),
  note: z.string().max(2000).nullish(),
});

/**
 * The first answer wins. A grant must first be used within an hour, and a decline also lasts an hour. Approval to write
 * to a host does not expire.
 */
export async function answer(
  context: Context,
  caller: Caller,
  id: string,
  given: z.infer<typeof answerBody>,
): Promise<Approval> {
  // Recompute the risk first. The approval may have been raised under the old bands just as they changed.
  await recomputeRisks(context.database, await loadCatalog(context.database, caller.workspace), id);
  const answered = await context.database.transaction(async (sql) => {
    await sql.query('select from approvals where workspace = $1 and id = $2 for no key update', [caller.workspace, id]);
    const approval = await readApproval(sql, caller, id);
    const { status, answered_by, asked_role_ids } = approval;
    if (status !== 'open') {
      const how = answered_by ? `was already ${status} by ${answered_by.name}` : 'has expired';
      throw new ApiError('conflict', `This approval ${how}.`, { status, answered_by });
    }
    if (!approval.can_answer) {
      throw new ApiError('forbidden', `This approval is put to other roles: ${asked_role_ids.join(', ')}.`);
    }
    const approves = given.decision === 'approve';
    if (approves && given.extent === 'unit' && approval.covers === null) {
      throw invalid(
        'extent',
        'this approval offers no unit grant; its gate has no covers, or the request names no unit',
      );
    }

    const upTo = given.up_to ?? null;
    if (upTo !== null && !(approves && given.extent === 'unit')) {
      throw invalid('up_to', 'goes only with the decision approve and the extent unit');
    }
    const upToRisk = upTo === null ? null : await riskOfLimit(sql, caller, approval, BigInt(upTo));

    const extent = approval.skill_id === null ? 'host' : given.extent;
    await sql.query(
      `update approvals set status = $2, extent = $3, note = $4, answered_by = $5, answered_at = clock(),
         stands_until = case when $8 then 'infinity' else clock() + interval '1 hour' end, up_to = $6, up_to_risk = $7
       where id = $1`,
      [
        id,
        approves ? 'approved' : 'declined',
        approves ? extent : null,
        given.note || null,
        caller.actor.id,
        upTo,
        upToRisk,
        approves && extent === 'host' && approval.requires === 'write',
      ],
    );
    return readApproval(sql, caller, id);
  });
  context.metrics.approvalWait.observe((Number(answered.answered_at) - Number(answered.created_at)) / 1000);
  return answered;
}
