/** Loads a workspace's policies, for the engine and for the API. */
import type { Sql } from '../../db/database.js';
import type { Meters } from '../../engine/policies/commitment.js';
import type { Policy, Terms } from '../../engine/policies/policy.js';
import { found } from '../responses/errors.js';
import type { Actor, Person } from '../responses/views.js';

export async function loadPolicies(sql: Sql, workspace: string): Promise<Policy[]> {
  const rows = await sql.query<
    Omit<Policy, 'accepted' | 'held' | 'unconfirmed'> & { accepted: string[]; held: string[] }
  >(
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
    // Filter here and not in SQL: a condition's value may contain a NUL, and PostgreSQL cannot query such JSON.
    const firstOn = earlier.findIndex(({ mode }) => mode === 'on');
    return {
      ...rest,
      accepted: new Set(accepted),
      held: new Set(held),
      unconfirmed: new Set<string>(),
      earlier: firstOn < 0 ? [] : earlier.slice(firstOn),
    };
  });
}

/** Whether a policy lapsed because its author lost the authority to write one, or because its agent was removed. */
export const LAPSE_CAUSES = ['author', 'agent'] as const;
export type LapseCause = (typeof LAPSE_CAUSES)[number];

export const POLICY_STATUSES = ['trial', 'on', 'expired', 'revoked', 'lapsed'] as const;

export interface PolicyRow {
  id: string;
  version: number;
  terms: Terms;
  accepted_gate_keys: string[];
  author: Person;
  lapse_cause: LapseCause | null;
  created_at: Date;
  created_by: Actor;
  updated_at: Date;
  updated_by: Actor;
  revoked_at: Date | null;
  revoked_by: Person | null;
  /** Those who stand behind this version, and the gates at which they do. */
  confirmations: { by: Person; gate_keys: string[] }[];
  now: Date;
  /** What its meters have counted in the last 24 hours. */
  used: Meters;
}

export const POLICIES = `
  select p.seq, p.id, p.version, v.terms, p.accepted_gate_keys, person(p.workspace, v.author_id) as author,
    (select cause from lapsed_policies where policy_id = p.id) as lapse_cause,
    first.at as created_at, first.actor as created_by, v.at as updated_at,
    v.actor as updated_by, p.revoked_at, person(p.workspace, p.revoked_by) as revoked_by, clock() as now,
    used_today(p.id) as used,
    to_json(array(
      select json_build_object('by', person(p.workspace, c.person_id), 'gate_keys', c.gate_keys)
      from policy_confirmations c where (c.policy_id, c.version) = (p.id, p.version) order by c.at)) as confirmations
  from policies p
  join policy_versions v on (v.policy_id, v.version) = (p.id, p.version)
  join policy_versions first on (first.policy_id, first.version) = (p.id, 1)`;

export function statusOf({
  terms,
  revoked_at,
  lapse_cause,
  now,
}: Omit<PolicyRow, 'used'>): (typeof POLICY_STATUSES)[number] {
  if (revoked_at) return 'revoked';
  if (terms.effect === 'exclude') return 'on';
  if (new Date(terms.expires_at ?? 0) <= now) return 'expired';
  return lapse_cause ? 'lapsed' : (terms.mode ?? 'trial');
}

export async function readPolicy(sql: Sql, workspace: string, id: string): Promise<PolicyRow> {
  const [row] = await sql.query<PolicyRow>(`${POLICIES} where p.workspace = $1 and p.id = $2`, [workspace, id]);
  return found(row, 'policy');
}
