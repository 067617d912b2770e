import { one, type Sql } from '../../db/database.js';
import type { Risk } from '../../engine/risk.js';
import { rolesOf } from '../people/authorities.js';

/** The roles that an approval of each risk is put to. */
export type Routing = Record<Risk, string[]>;

/** Resolved whenever the queue is read, so that a change of roles reaches the approvals that already wait. */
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
  // A question that nobody could answer would only expire, so with nobody left in the named roles, everyone is asked.
  const high = named.filter((id) => approvers.includes(id) && held.includes(id));
  return { low: approvers, medium: approvers, high: high.length > 0 ? high : approvers, named };
}
