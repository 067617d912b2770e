/** Works out what a policy does for each agent at each gate, by the resolution that builds the proxy's manifests. */
import { capsOf } from '../../engine/policies/commitment.js';
import {
  agentsNamedBy,
  alwaysDeletesRef,
  appliesTo,
  asTestedBy,
  type BandedGate,
  canTest,
  covers,
  holdsGate,
  isAutomatable,
  isExcepted,
  lowestRiskOf,
  type Policy,
  selects,
  specificity,
  type Terms,
} from '../../engine/policies/policy.js';
import { type Contest, contestAt, isOnAt } from '../../engine/policies/resolve.js';
import { exceeds } from '../../engine/risk.js';
import type { Catalog } from '../storage/catalog.js';
import { reachedGates } from '../storage/gates.js';
import type { PolicyContext } from './context.js';

/** Why a policy's own terms leave out a gate that it selects. */
const NOT_COVERED = ['never_automatic', 'excepted', 'deletes_ref', 'untestable', 'other_currency'] as const;

/** Why a policy approves nothing at a place, apart from its own status. */
export type Cause =
  | {
      kind: (typeof NOT_COVERED)[number] | 'ceiling' | 'own_risk' | 'waiting' | 'unconfirmed' | 'cap_used';
      by?: undefined;
    }
  /** A more specific policy has the gate. `overridden` if it covers the gate itself, and `blocked` if it only holds it. */
  | { kind: 'excluded' | 'tied' | 'overridden' | 'blocked'; by: Policy };

/** One agent at one gate. */
export interface Place {
  banded: BandedGate;
  cause: Cause | undefined;
  /** The policies that approve requests here now. The policy that was asked about may be one. */
  approving: Policy[];
}

export const isCovered = ({ cause }: Place): boolean => !NOT_COVERED.some((kind) => kind === cause?.kind);

interface AgentAtGate {
  agentId: string;
  banded: BandedGate;
  /** The policies that are for this agent, or have been. No other has any effect on it. */
  policies: Policy[];
}

/** Each agent that the terms apply to, with each of its gates. Of agents that all policies treat alike, only one. */
function agentsAtGates(catalog: Catalog, terms: Terms, all: Policy[]): AgentAtGate[] {
  const naming = all.map((policy) => ({ policy, names: agentsNamedBy(policy) }));
  const named = new Set(naming.flatMap(({ names }) => [...names]));
  const kinds = catalog.agents
    .filter(({ id }) => appliesTo(terms, id))
    .map(({ id, skills }) => ({ agentId: id, skills: skills.map((skill) => skill.id).join(' ') }))
    .map((agent) => [`${named.has(agent.agentId) ? agent.agentId : ''}/${agent.skills}`, agent] as const);
  const gatesBySkills = new Map<string, BandedGate[]>();
  return [...new Map(kinds).values()].flatMap(({ agentId, skills }) => {
    if (!gatesBySkills.has(skills)) gatesBySkills.set(skills, reachedGates(catalog, agentId));
    const policies = naming.filter(({ names }) => names.has(null) || names.has(agentId)).map(({ policy }) => policy);
    return gatesBySkills.get(skills)!.map((banded) => ({ agentId, banded, policies }));
  });
}

function hasUsedUpCap({ usedBy }: PolicyContext, { id, terms }: Policy, { gate }: BandedGate): boolean {
  return capsOf(terms, gate).some(
    ({ reason, meter, max }) => reason !== 'over_per_turn' && BigInt(usedBy(id)[meter] ?? 0) >= max,
  );
}

function approvingAt(context: PolicyContext, { policies, obstacleTo }: Contest, banded: BandedGate): Policy[] {
  return policies.filter(
    (policy) =>
      isOnAt(policy, banded) &&
      !obstacleTo(policy) &&
      new Date(policy.terms.expires_at ?? 0) > context.now &&
      !hasUsedUpCap(context, policy, banded),
  );
}

function whyNotCovered(terms: Terms, { gate }: BandedGate): (typeof NOT_COVERED)[number] {
  if (!isAutomatable(gate)) return 'never_automatic';
  if (terms.except?.some((each) => isExcepted(each, gate))) return 'excepted';
  if (alwaysDeletesRef(gate) && terms.selector !== 'operation') return 'deletes_ref';
  const canSum = !terms.sum_per_day || gate.numbers.includes(terms.sum_per_day.field);
  return canSum && terms.conditions.every((each) => canTest(gate, each)) ? 'other_currency' : 'untestable';
}

function causeAt(context: PolicyContext, contest: Contest, policy: Policy, banded: BandedGate): Cause | undefined {
  const { terms, accepted } = policy;
  const obstacle = contest.obstacleTo(policy);
  switch (obstacle?.kind) {
    case 'not_covered':
      return { kind: whyNotCovered(terms, banded) };
    case 'excluded':
    case 'tied':
      return { kind: obstacle.kind, by: obstacle.by };
    case 'displaced': {
      const { by } = obstacle;
      const decides =
        contest.policies.includes(by) && covers(by.terms, banded) && specificity(by.terms) > specificity(terms);
      return { kind: decides ? 'overridden' : 'blocked', by };
    }
    case 'too_risky':
      return {
        kind: exceeds(lowestRiskOf(asTestedBy(terms, banded)), context.catalog.ceiling) ? 'ceiling' : 'own_risk',
      };
    case 'unconfirmed':
      return { kind: 'unconfirmed' };
    case 'lapsed':
    case undefined:
      if (!accepted.has(banded.gate.key)) return { kind: 'waiting' };
      return hasUsedUpCap(context, policy, banded) ? { kind: 'cap_used' } : undefined;
  }
}

/** The places that a policy selects, or that an exclusion holds. `policy` stands in for any saved one with its id. */
export function placesOf(context: PolicyContext, policy: Policy): Place[] {
  const { catalog } = context;
  const all = [policy, ...catalog.policies.filter(({ id }) => id !== policy.id)];
  const isExclusion = policy.terms.effect === 'exclude';
  return agentsAtGates(catalog, policy.terms, all)
    .filter(({ banded }) => (isExclusion ? holdsGate(policy, banded) : selects(policy.terms, banded)))
    .map(({ agentId, banded, policies }) => {
      if (isExclusion) return { banded, cause: undefined, approving: [] };
      const contest = contestAt(banded, agentId, policies, catalog.ceiling);
      return {
        banded,
        cause: causeAt(context, contest, policy, banded),
        approving: approvingAt(context, contest, banded),
      };
    });
}

/** The policies that would start to approve requests if this one were revoked, each with the gates where it would. */
export function releasedByRevoking(context: PolicyContext, policy: Policy): Map<Policy, BandedGate[]> {
  const { catalog } = context;
  const released = new Map<Policy, BandedGate[]>();
  // Every agent, because an earlier version may still hold the gates of one that the policy no longer names.
  for (const { agentId, banded, policies } of agentsAtGates(
    catalog,
    { ...policy.terms, agent_id: null },
    catalog.policies,
  )) {
    // Caps are left out, since one that is used up now has room again tomorrow.
    const approving = (among: Policy[]): Policy[] =>
      approvingAt({ ...context, usedBy: () => ({}) }, contestAt(banded, agentId, among, catalog.ceiling), banded);
    const before = approving(policies);
    const rest = policies.filter((other) => other !== policy);
    for (const other of approving(rest).filter((each) => !before.includes(each)))
      released.set(other, [...(released.get(other) ?? []), banded]);
  }
  return released;
}
