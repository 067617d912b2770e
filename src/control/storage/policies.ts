/** A workspace's policies, as the engine takes them. */
import type { Sql } from '../../db/database.js';
import type { Policy } from '../../engine/policies/policy.js';

export async function loadPolicies(sql: Sql, workspace: string): Promise<Policy[]> {
  const rows = await sql.query<Omit<Policy, 'accepted' | 'held'> & { accepted: string[]; held: string[] }>(
    `select p.id, p.version, p.was_on, p.accepted_gate_keys as accepted, v.terms, v.author_id,
       p.id in (select policy_id from lapsed_policies) as lapsed,
       array(select gate_key from held_gates where policy_id = p.id) as held,
       (select coalesce(json_agg(terms order by version), '[]') from policy_versions
        where policy_id = p.id and version < p.version) as earlier
     from policies p
     join policy_versions v on (v.policy_id, v.version) = (p.id, p.version)
     where p.workspace = $1 and p.revoked_at is null order by p.seq`,
    [workspace],
  );
  return rows.map(({ accepted, held, earlier, ...rest }) => {
    // PostgreSQL cannot look inside terms that hold a NUL, and a condition's value may.
    const firstOn = earlier.findIndex(({ mode }) => mode === 'on');
    return {
      ...rest,
      accepted: new Set(accepted),
      held: new Set(held),
      earlier: firstOn < 0 ? [] : earlier.slice(firstOn),
    };
  });
}
