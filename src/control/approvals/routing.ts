/** Decides which roles are asked to answer an approval, and defines the routes that configure this. */
import { z } from 'zod';
import { strict } from '../../config/value-schemas.js';
import { one, type Sql } from '../../db/database.js';
import type { Risk } from '../../engine/risk.js';
import { DELEGATE, READ_TO_DECIDE, rolesOf } from '../auth/authorities.js';
import { route, type Route } from '../http/route.js';
import { invalid } from '../responses/errors.js';
import { requireCurrent, versionOf, versionRead } from '../responses/version.js';
import { audited } from '../storage/audited.js';

/** The roles that are asked about an approval, for each risk level. */
export type Routing = Record<Risk, string[]>;

/** This runs whenever the queue is read, so that a change of roles also applies to approvals that are already open. */
export async function loadRouting(sql: Sql, workspace: string): Promise<Routing & { named: string[] }> {
  const approvers = (await rolesOf(sql, workspace))
    .filter(({ authorities }) => authorities.includes('approvals:answer'))
    .map(({ id }) => id);
  const { named, held } = await one(
    sql.query<{ named: string[]; held: string[] }>(
      `select high_risk_role_ids as named, array(select distinct unnest(role_ids) from members where workspace = $1) as held
       from workspaces where name = $1`,
      [workspace],
    ),
  );
  // If nobody holds the named roles, ask every approver. Otherwise the approval could only expire.
  const high = named.filter((id) => approvers.includes(id) && held.includes(id));
  return { low: approvers, medium: approvers, high: high.length > 0 ? high : approvers, named };
}

export const routingView = z.object({
  high: z.object({
    role_ids: z.array(z.string()),
    asked_role_ids: z.array(z.string()).describe('Those of them that can answer now, or failing that every approver.'),
    version: z.string().describe('Changes with `role_ids`.'),
  }),
});

async function showRouting(sql: Sql, workspace: string): Promise<z.infer<typeof routingView>> {
  const { named, high } = await loadRouting(sql, workspace);
  return { high: { role_ids: named, asked_role_ids: high, version: versionOf(named) } };
}

export const routingRoutes: Route[] = [
  route(
    { at: 'GET /v1/approval-routes', summary: 'Who is asked about high risk', ...READ_TO_DECIDE, answer: routingView },
    ({ context, caller }) => showRouting(context.database, caller.workspace),
  ),

  route(
    {
      at: 'PUT /v1/approval-routes/high',
      summary: 'Put high risk to these roles alone. With none, every approver is asked',
      needs: DELEGATE,
      body: strict({ role_ids: z.array(z.string()), version: versionRead }),
      answer: routingView.shape.high,
    },
    ({ context, caller, body: { role_ids, version } }) =>
      audited(context, caller, async ({ sql, workspace, audit }) => {
        const { low: approvers, named: before } = await loadRouting(sql, workspace);
        requireCurrent('route', versionOf(before), version);
        const unable = role_ids.find((id) => !approvers.includes(id));
        if (unable !== undefined) {
          throw invalid(
            'role_ids',
            `"${unable}" is not a role with approvals:answer; those are ${approvers.join(', ')}`,
          );
        }
        await sql.query('update workspaces set high_risk_role_ids = $2 where name = $1', [
          workspace,
          [...new Set(role_ids)],
        ]);
        await audit('route.changed', 'high', { before, role_ids });
        return (await showRouting(sql, workspace)).high;
      }),
  ),
];
