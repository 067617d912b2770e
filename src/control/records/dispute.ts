/** Defines the route that disputes a record, and returns the policy that approved it to trial. */
import { z } from 'zod';
import { strict } from '../../config/value-schemas.js';
import { route, type Route } from '../http/route.js';
import { addVersion } from '../policies/store.js';
import { ApiError } from '../responses/errors.js';
import type { Change } from '../storage/audited.js';
import { change } from '../storage/change.js';
import { readPolicy } from '../storage/policies.js';
import { retallyRequest } from './tallies.js';
import { readRecord } from './view.js';

const disputeView = z.object({
  record_id: z.string(),
  reason: z.string(),
  suspended_policy_id: z.string().nullable().describe('The policy that this returned to trial.'),
});

/**
 * A dispute must never allow more. The policy keeps its author and its precedence, so no broader policy takes over from
 * it.
 */
async function suspend(changing: Change, policyId: string): Promise<string | null> {
  const { terms, author, revoked_at } = await readPolicy(changing.sql, changing.workspace, policyId);
  if (revoked_at || terms.mode !== 'on') return null;
  await addVersion(changing, policyId, { ...terms, mode: 'trial' }, author.id, 'suspended');
  return policyId;
}

export const disputeRoutes: Route[] = [
  route(
    {
      at: 'POST /v1/records/{id}/dispute',
      summary: 'Mark a record as wrong. If a policy approved it, that policy goes back to trial',
      needs: ['records:dispute'],
      body: strict({ reason: z.string().trim().min(1, 'must say what is wrong').max(2000) }),
      answer: disputeView,
      status: 201,
    },
    ({ context, caller, id, body: { reason } }) =>
      change(context, caller, async (changing) => {
        const { sql, workspace, actor, audit } = changing;
        const { policy_id, request_id, dispute } = await readRecord(sql, workspace, id);
        if (dispute) throw new ApiError('conflict', `This record was already disputed by ${dispute.by.name}.`);
        await sql.query('insert into disputes (record_id, actor, reason) values ($1, $2, $3)', [
          id,
          JSON.stringify(actor),
          reason,
        ]);
        await retallyRequest(sql, workspace, request_id);
        await audit('record.disputed', id, { reason, policy_id });
        return { record_id: id, reason, suspended_policy_id: policy_id && (await suspend(changing, policy_id)) };
      }),
  ),
];
