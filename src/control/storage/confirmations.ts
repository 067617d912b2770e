/**
 * Keeps track of who stands behind each policy, and finds the gates where that is too few people.
 *
 * The check runs whenever a catalog is loaded, and not when a policy is written. So no order of changes to policies,
 * bands, routes, gates or the ceiling leaves one person's policy approving a risk that needs two.
 */
import type { Sql } from '../../db/database.js';
import { gatesOf, type Skill } from '../../engine/gate.js';
import { groupsOf } from '../../engine/groups.js';
import { effectiveBands } from '../../engine/policies/bands.js';
import type { Delegation } from '../../engine/policies/delegation.js';
import { agentsNamedBy, type BandedGate, covers, type Policy, type Terms } from '../../engine/policies/policy.js';
import { risksReachedAt } from '../../engine/policies/reach.js';
import { contestAt } from '../../engine/policies/resolve.js';
import { type Ceiling, exceeds, type Risk, RISKS } from '../../engine/risk.js';
import type { Change } from './audited.js';
import { type ApprovalRoutes, peopleNeeded } from './routing.js';

type Settings = Delegation & { skills: Skill[]; routes: ApprovalRoutes };

/** The risks that these terms reach at these gates, and that need more than one person. */
export function risksNeedingSeveral({ routes, ceiling }: Settings, terms: Terms, gates: BandedGate[]): Risk[] {
  const reached = new Set(gates.flatMap((banded) => risksReachedAt(terms, banded, ceiling)));
  return RISKS.filter((risk) => reached.has(risk) && peopleNeeded(routes[risk]) > 1);
}

/** How many people must confirm these terms before they approve anything at these gates. */
export function confirmationsNeeded(settings: Settings, terms: Terms, gates: BandedGate[]): number {
  return Math.max(1, ...risksNeedingSeveral(settings, terms, gates).map((risk) => peopleNeeded(settings.routes[risk])));
}

function needsSeveral(routes: ApprovalRoutes): boolean {
  return Object.values(routes).some((route) => peopleNeeded(route) > 1);
}

function bandedGatesOf({ skills, bands }: Settings): BandedGate[] {
  return skills.flatMap(gatesOf).map((gate) => ({ gate, bands: effectiveBands(gate, bands).bands }));
}

/** Returns the policies, each with its `unconfirmed` gates filled in. */
export async function withUnconfirmed(sql: Sql, settings: Settings): Promise<Policy[]> {
  const { workspace, policies, routes } = settings;
  if (!needsSeveral(routes)) return policies;
  const rows = await sql.query<{ policy_id: string; version: number; gate_keys: string[] }>(
    `select c.policy_id, c.version, c.gate_keys from policy_confirmations c
     join policies p on (p.id, p.version) = (c.policy_id, c.version) where p.workspace = $1 and p.revoked_at is null`,
    [workspace],
  );
  const byVersion = groupsOf(rows, ({ policy_id, version }) => `${policy_id} ${version}`);
  const gates = bandedGatesOf(settings);
  return policies.map((policy) => {
    const { id, version, terms, accepted } = policy;
    const confirmed = (byVersion.get(`${id} ${version}`) ?? []).map(({ gate_keys }) => new Set(gate_keys));
    const short = gates.filter((banded) => {
      if (!accepted.has(banded.gate.key) || !covers(terms, banded)) return false;
      const needed = confirmationsNeeded(settings, terms, [banded]);
      return needed > 1 && confirmed.filter((keys) => keys.has(banded.gate.key)).length < needed;
    });
    return { ...policy, unconfirmed: new Set(short.map(({ gate }) => gate.key)) };
  });
}

/** Adds a person behind the policy's current version: at these gates, or else at all that it has been accepted for. */
export async function addConfirmation(sql: Sql, id: string, personId: string, gateKeys?: string[]): Promise<void> {
  await sql.query(
    `insert into policy_confirmations as c (policy_id, version, person_id, gate_keys)
     select id, version, $2, coalesce($3, accepted_gate_keys) from policies where id = $1
     on conflict (policy_id, version, person_id)
     do update set gate_keys = array(select distinct unnest(c.gate_keys || excluded.gate_keys))`,
    [id, personId, gateKeys ?? null],
  );
}

/** Makes everyone but the caller confirm these gates again: for one policy or, if `id` is null, for all of them. */
export async function unconfirmGates(changing: Change, id: string | null, gateKeys: string[]): Promise<void> {
  await changing.sql.query(
    `update policy_confirmations c set gate_keys = array(select unnest(gate_keys) except select unnest($3::text[]))
     from policies p where (p.id, p.version) = (c.policy_id, c.version) and p.workspace = $1 and p.id = coalesce($2, p.id)
       and c.gate_keys && $3 and c.person_id <> $4`,
    [changing.workspace, id, gateKeys, changing.actor.id],
  );
}

/**
 * Call it before the workspace's ceiling is raised. Those who agreed to a policy saw it under the old ceiling, so they
 * must agree again wherever it would reach further.
 */
export async function unconfirmAbove(changing: Change, settings: Settings, ceiling: Ceiling): Promise<void> {
  const { policies, routes } = settings;
  if (!needsSeveral(routes) || !exceeds(ceiling, settings.ceiling)) return;
  const gates = bandedGatesOf(settings);
  for (const { id, terms } of policies) {
    const reach = (banded: BandedGate, under: Ceiling): number => risksReachedAt(terms, banded, under).length;
    const wider = gates.filter((each) => covers(terms, each) && reach(each, ceiling) > reach(each, settings.ceiling));
    if (wider.length > 0)
      await unconfirmGates(
        changing,
        id,
        wider.map(({ gate }) => gate.key),
      );
  }
}

/**
 * The gates at which one of the `revoked` policies is in this one's way. It looks at every gate and agent that there
 * could be, or taking a skill from an agent for a moment would hide one.
 */
export function gatesReleased(settings: Settings, revoked: Policy[], policy: Policy): BandedGate[] {
  if (!needsSeveral(settings.routes)) return [];
  return bandedGatesOf(settings).filter(
    (banded) =>
      covers(policy.terms, banded) &&
      revoked.some((other) =>
        [...agentsNamedBy(other)].some((named) => {
          const agentId = policy.terms.agent_id ?? named ?? '';
          return contestAt(banded, agentId, [policy, other], settings.ceiling).obstacleTo(policy)?.by === other;
        }),
      ),
  );
}

/** Ends a person's confirmations for good, of policies and of proposals that are still open. */
export async function endConfirmations({ sql, workspace }: Change, personId: string): Promise<void> {
  await sql.query(
    `update policy_confirmations c set gate_keys = '{}' from policies p
     where (p.id, p.version) = (c.policy_id, c.version) and p.workspace = $1 and c.person_id = $2`,
    [workspace, personId],
  );
  await sql.query(
    `update policy_proposals set confirmed_by = array_remove(confirmed_by, $2) where workspace = $1 and status = 'open'`,
    [workspace, personId],
  );
}
