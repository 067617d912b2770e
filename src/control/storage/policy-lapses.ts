/**
 * Stores the side effects that a change to a workspace has on its policies, so that a later change cannot undo them.
 */
import type { Terms } from '../../engine/policies/policy.js';
import { authoritiesOf, DELEGATE, rolesOf } from '../auth/authorities.js';
import type { Change } from './audited.js';
import type { Catalog } from './catalog.js';
import { selectedGates } from './gates.js';
import type { LapseCause } from './policies.js';

export async function lapse({ sql, audit }: Change, id: string, cause: LapseCause, detail: object): Promise<void> {
  const lapsed = await sql.query(
    `insert into lapsed_policies as l (policy_id, cause) values ($1, $2)
     on conflict (policy_id) do update set cause = excluded.cause where l.cause <> excluded.cause returning 1`,
    [id, cause],
  );
  if (lapsed.length > 0) await audit('policy.lapsed', id, { cause, ...detail });
}

/**
 * Lapses each policy whose author has lost the authority to write policies. An exclusion never lapses, because other
 * policies could then approve more.
 */
export async function lapsePolicies(changing: Change): Promise<void> {
  const { sql, workspace } = changing;
  const unlapsed = await sql.query<{
    id: string;
    version: number;
    author_id: string;
    terms: Terms;
    role_ids: string[];
  }>(
    `select p.id, p.version, v.author_id, v.terms, m.role_ids
     from policies p
     join policy_versions v on (v.policy_id, v.version) = (p.id, p.version)
     join members m on (m.workspace, m.person_id) = (p.workspace, v.author_id)
     where p.workspace = $1 and p.revoked_at is null and p.id not in (select policy_id from lapsed_policies)
     order by p.seq`,
    [workspace],
  );
  const roles = await rolesOf(sql, workspace);
  for (const { id, version, author_id, terms, role_ids } of unlapsed) {
    const held = authoritiesOf(role_ids, roles);
    const lacks = DELEGATE.filter((authority) => !held.includes(authority));
    if (terms.effect === 'exclude' || lacks.length === 0) continue;
    await lapse(changing, id, 'author', { version, author_id, lacks });
  }
}

/**
 * Records the gates that each risk selector selects, for exclusions and for policies that have been on. Such a policy
 * then keeps other policies off those gates, even if a change of bands takes a gate out of its selector.
 */
export async function recordHeldGates({ sql }: Change, catalog: Catalog): Promise<void> {
  const holders = catalog.policies.filter(({ terms, was_on }) => was_on || terms.effect === 'exclude');
  const pairs = holders.flatMap(({ id, terms, earlier, held }) =>
    [terms, ...earlier]
      .filter(({ selector }) => selector === 'risk')
      .flatMap((each) => selectedGates(catalog, each))
      .filter(({ gate }) => !held.has(gate.key))
      .map(({ gate }) => ({ policy_id: id, gate_key: gate.key })),
  );
  if (pairs.length === 0) return;
  await sql.query('insert into held_gates select distinct * from jsonb_populate_recordset(null::held_gates, $1)', [
    JSON.stringify(pairs),
  ]);
}
