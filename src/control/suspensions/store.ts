/** Suspends and resumes an agent or a whole workspace, and lists what is suspended. */
import { z } from 'zod';
import { one, type Sql } from '../../db/database.js';
import { actorView } from '../responses/views.js';
import { endApprovals } from '../storage/approval-expiry.js';
import type { Change } from '../storage/audited.js';

export const suspensionView = z.object({
  agent_id: z.string().nullable().describe('Null for the whole workspace.'),
  reason: z.string().nullable().describe('It is for people. The agent is not told.'),
  by: actorView,
  at: z.date(),
});
export type Suspension = z.infer<typeof suspensionView>;

const COLUMNS = 'agent_id, reason, actor as by, at';
/** The rows of the agent `$2`, or of every agent if that is null. */
const COVERED = 'workspace = $1 and agent_id = coalesce($2, agent_id)';

/** The workspace's own comes first. */
export function suspensionsIn(sql: Sql, workspace: string): Promise<Suspension[]> {
  return sql.query(`select ${COLUMNS} from suspensions where workspace = $1 order by agent_id nulls first`, [
    workspace,
  ]);
}

/**
 * Suspending again changes nothing, and returns the first suspension.
 *
 * Open approvals and grants end here, or resuming would let out a backlog that nobody has looked at since. A kept grant
 * for a host stays, because like a policy it is a standing decision and not a yes to one request.
 */
export async function suspend(changing: Change, agentId: string | null, reason: string | null): Promise<Suspension> {
  const { sql, workspace, actor, audit } = changing;
  const earlier = (await suspensionsIn(sql, workspace)).find(({ agent_id }) => agent_id === agentId);
  if (earlier) return earlier;

  const covered = [workspace, agentId];
  await tellProxies(changing, agentId);
  await sql.query('select pg_advisory_xact_lock(suspension_lock($1))', [workspace]);
  // One statement, so that the rows are locked in the order that answering and the ledger use.
  const ended = await endApprovals(sql, `${COVERED} and (status = 'open' or isfinite(stands_until))`, covered);
  await audit(agentId === null ? 'workspace.suspended' : 'agent.suspended', agentId ?? workspace, {
    reason,
    approvals_ended: ended.filter(({ was_open }) => was_open).length,
    grants_ended: ended.filter(({ could_be_used }) => could_be_used).length,
  });
  return one(
    sql.query<Suspension>(
      `insert into suspensions (workspace, agent_id, reason, actor) values ($1, $2, $3, $4) returning ${COLUMNS}`,
      [...covered, reason, JSON.stringify(actor)],
    ),
  );
}

/** Returns whether there was such a suspension. The workspace's and each agent's are lifted separately. */
export async function resume(changing: Change, agentId: string | null): Promise<boolean> {
  const { sql, workspace, audit } = changing;
  const lifted = await sql.query(
    'delete from suspensions where workspace = $1 and agent_id is not distinct from $2 returning 1',
    [workspace, agentId],
  );
  if (lifted.length === 0) return false;
  await tellProxies(changing, agentId);
  await audit(agentId === null ? 'workspace.resumed' : 'agent.resumed', agentId ?? workspace, {});
  return true;
}

/** A new revision answers the proxies' long polls. */
async function tellProxies({ sql, workspace }: Change, agentId: string | null): Promise<void> {
  await sql.query(`update current_manifests set revision = default where ${COVERED}`, [workspace, agentId]);
}
