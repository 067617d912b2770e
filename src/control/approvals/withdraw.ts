/** Withdraws a grant, and lists the grants that last until someone withdraws them. */
import { z } from 'zod';
import type { Sql } from '../../db/database.js';
import type { Caller } from '../auth/callers.js';
import type { Context } from '../context.js';
import { ApiError } from '../responses/errors.js';
import { personView } from '../responses/views.js';
import { approversOf } from '../storage/answers.js';
import { endApprovals } from '../storage/approval-expiry.js';
import { audited } from '../storage/audited.js';
import { type Approval, readApproval } from './view.js';

/** Any approver may withdraw any grant, because withdrawing can only stop a request. */
export async function withdraw(context: Context, caller: Caller, id: string): Promise<Approval> {
  const { wasUsable, approval } = await audited(context, caller, async ({ sql, workspace, audit }) => {
    // The ledger takes the same lock before it uses a grant.
    await sql.query('select from approvals where workspace = $1 and id = $2 for no key update', [workspace, id]);
    const { can_withdraw, agent_id, requires, host } = await readApproval(sql, caller, id);
    // End even a grant that is used up. Otherwise the ledger would give it back if its request turns out not to be sent.
    await endApprovals(sql, `id = $1 and status = 'approved'`, [id]);
    if (can_withdraw) await audit('grant.withdrawn', id, { agent_id, requires, host });
    return { wasUsable: can_withdraw, approval: await readApproval(sql, caller, id) };
  });
  if (wasUsable) return approval;
  const { status, grant, record } = approval;
  throw new ApiError('conflict', `This approval cannot be withdrawn: ${whyNot(approval)}.`, { status, grant, record });
}

function whyNot({ status, grant, record }: Approval): string {
  if (status === 'open') return 'it is still open. To take back your own yes, decline it';
  if (status !== 'approved') return `it is ${status}`;
  if (grant !== 'used' || !record || record.outcome === 'not_sent') return 'it has run out or was withdrawn';
  return `a request has used it, and ${record.outcome === 'sent' ? 'was' : 'may have been'} sent. It lets nothing more out`;
}

export const keptGrantView = z.object({
  approval_id: z.string(),
  host: z.string(),
  answered_at: z.date(),
  answered_by: personView,
  approved_by: z.array(personView).describe('Everyone who said yes.'),
});

export function keptGrantsOf(sql: Sql, workspace: string, agentId: string): Promise<z.infer<typeof keptGrantView>[]> {
  return sql.query(
    `select id as approval_id, host, answered_at, person(workspace, answered_by) as answered_by,
       ${approversOf('a.id')} as approved_by
     from approvals a where workspace = $1 and agent_id = $2 and stands_until = 'infinity' order by host`,
    [workspace, agentId],
  );
}
