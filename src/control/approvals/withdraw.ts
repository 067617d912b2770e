/** Withdraws a grant, and lists the grants that last until someone withdraws them. */
import { z } from 'zod';
import type { Sql } from '../../db/database.js';
import type { Caller } from '../auth/callers.js';
import type { Context } from '../context.js';
import { ApiError } from '../responses/errors.js';
import { personView } from '../responses/views.js';
import { endApprovals } from '../storage/approval-expiry.js';
import { audited } from '../storage/audited.js';
import { type Approval, readApproval } from './view.js';

/** Any approver may withdraw any grant, because withdrawing can only stop a request. */
export function withdraw(context: Context, caller: Caller, id: string): Promise<Approval> {
  return audited(context, caller, async ({ sql, workspace, audit }) => {
    // The ledger takes the same lock before it uses a grant.
    await sql.query('select from approvals where workspace = $1 and id = $2 for no key update', [workspace, id]);
    const { status, can_withdraw, agent_id, requires, host } = await readApproval(sql, caller, id);
    if (!can_withdraw) {
      const why = status === 'approved' ? 'it is used up, has run out or was withdrawn' : `it is ${status}`;
      throw new ApiError('conflict', `This approval cannot be withdrawn: ${why}.`, { status });
    }
    await endApprovals(sql, 'id = $1', [id]);
    await audit('grant.withdrawn', id, { agent_id, requires, host });
    return readApproval(sql, caller, id);
  });
}

export const keptGrantView = z.object({
  approval_id: z.string(),
  host: z.string(),
  answered_at: z.date(),
  answered_by: personView,
});

export function keptGrantsOf(sql: Sql, workspace: string, agentId: string): Promise<z.infer<typeof keptGrantView>[]> {
  return sql.query(
    `select id as approval_id, host, answered_at, person(workspace, answered_by) as answered_by from approvals
     where workspace = $1 and agent_id = $2 and stands_until = 'infinity' order by host`,
    [workspace, agentId],
  );
}
