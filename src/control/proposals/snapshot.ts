/** Loads a workspace's policies, bands and routes, with the name that each policy has in a policies file. */
import type { Sql } from '../../db/database.js';
import type { Policy, Terms } from '../../engine/policies/policy.js';
import { loadPolicyContext, type PolicyContext } from '../policies/context.js';
import { loadRouting, type Routing } from '../storage/routing.js';

export interface Snapshot extends PolicyContext {
  /** By id, oldest first, for revoked policies too. No two that are in force have the same name. */
  names: Map<string, string>;
  routing: Routing;
}

function nameFrom({ effect, requires, max_risk, agent_id }: Terms): string {
  const parts = [effect === 'exclude' && 'exclude', requires ?? `${max_risk}-risk`, agent_id];
  return parts.filter(Boolean).join('-').toLowerCase().slice(0, 56);
}

/** A name that was not given depends only on a policy's first terms and on older policies, so it never changes. */
async function loadNames(sql: Sql, workspace: string): Promise<Map<string, string>> {
  const rows = await sql.query<{ id: string; name: string | null; terms: Terms }>(
    `select p.id, p.name, v.terms from policies p join policy_versions v on (v.policy_id, v.version) = (p.id, 1)
     where p.workspace = $1 order by p.seq`,
    [workspace],
  );
  const taken = new Set<string>();
  return new Map(
    rows.map(({ id, name: given, terms }) => {
      const stem = nameFrom(terms);
      let name = given ?? stem;
      for (let count = 2; given === null && taken.has(name); count++) name = `${stem}-${count}`;
      taken.add(name);
      return [id, name];
    }),
  );
}

export async function loadSnapshot(sql: Sql, workspace: string): Promise<Snapshot> {
  const context = await loadPolicyContext(sql, workspace);
  return { ...context, names: await loadNames(sql, workspace), routing: await loadRouting(sql, workspace) };
}

/** The policies of `after` that are new or edited. */
export function writtenPolicies(before: Snapshot, after: Snapshot): Policy[] {
  const known = new Set(before.catalog.policies.map(({ id, version }) => `${id} ${version}`));
  return after.catalog.policies.filter(({ id, version }) => !known.has(`${id} ${version}`));
}
