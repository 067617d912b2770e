/** Decides which policies apply to one agent at one gate, and what stands in the way of each of the others. */
import type { AskReason } from '../refusal.js';
import { type Ceiling, exceeds, tighter } from '../risk.js';
import { commit, type GatePolicies } from './commitment.js';
import { areDisjoint } from './conditions.js';
import {
  appliesTo,
  asTestedBy,
  type BandedGate,
  covers,
  holdsGate,
  isAutomatable,
  isBroader,
  specificityHeldAt,
  type Policy,
  lowestRiskOf,
  specificity,
  type Terms,
} from './policy.js';

/** Why a policy would approve nothing at a gate, even if it were on. `by` is the policy that is in its way. */
export type Obstacle =
  | { kind: 'not_covered' | 'lapsed' | 'too_risky' | 'unconfirmed'; by?: undefined }
  | { kind: 'displaced' | 'excluded' | 'tied'; by: Policy };

/** A workspace's policies, as they stand for one agent at one gate. */
export interface Contest {
  /** The policies and exclusions that apply to the agent. */
  policies: Policy[];
  /** The exclusion that keeps every policy off the gate. */
  exclusion: Policy | undefined;
  /** The most specific policy that keeps broader ones off the gate. */
  holder: Policy | undefined;
  obstacleTo: (policy: Policy) => Obstacle | undefined;
}

/** Whether `other` stops a policy with these terms at a gate that it covers, once `other` has been on. */
export function tiesWith(terms: Terms, other: Policy, banded: BandedGate): boolean {
  return (
    specificity(terms) === specificity(other.terms) &&
    holdsGate(other, banded) &&
    !areDisjoint(terms.conditions, other.terms.conditions) &&
    // A policy for single e-mails and one for batches do not tie, since neither is broader than the other.
    (covers(other.terms, banded) || isBroader(terms, other.terms))
  );
}

/** Whether a person has switched the policy on, and accepted this gate for it. */
export function isOnAt({ terms, accepted }: Policy, { gate }: BandedGate): boolean {
  return terms.mode === 'on' && accepted.has(gate.key);
}

/**
 * Once a policy has been on, it keeps broader policies off every gate that it selects, until a person revokes it. This
 * is so even if it has expired, lapsed or gone back to trial, and even at a gate that it cannot test. So neither the
 * passing of time nor making a policy stricter can cause more to be approved.
 */
export function contestAt(banded: BandedGate, agentId: string, all: Policy[], ceiling: Ceiling): Contest {
  const policies = all.filter(({ terms }) => appliesTo(terms, agentId));
  const exclusionOf = (tested: BandedGate): Policy | undefined =>
    policies.find((policy) => policy.terms.effect === 'exclude' && holdsGate(policy, tested));
  const exclusion = exclusionOf(banded);
  const holds = all
    .map((policy) => ({ policy, rank: specificityHeldAt(policy, agentId, banded) }))
    .filter(({ rank }) => rank >= 0)
    .toSorted((a, b) => b.rank - a.rank);

  const obstacleTo = (policy: Policy): Obstacle | undefined => {
    const { terms } = policy;
    if (!covers(terms, banded)) return { kind: 'not_covered' };
    if (exclusion) return { kind: 'excluded', by: exclusion };
    const narrower = holds.find((other) => other.policy !== policy && other.rank > specificity(terms));
    if (narrower) return { kind: 'displaced', by: narrower.policy };
    const tested = asTestedBy(terms, banded);
    const ofLowRisk = exclusionOf(tested);
    if (ofLowRisk) return { kind: 'excluded', by: ofLowRisk };
    const rival = policies.find((other) => other !== policy && other.was_on && tiesWith(terms, other, banded));
    if (rival) return { kind: 'tied', by: rival };
    if (policy.lapsed) return { kind: 'lapsed' };
    if (exceeds(lowestRiskOf(tested), tighter(ceiling, terms.max_risk))) return { kind: 'too_risky' };
    return isOnAt(policy, banded) && policy.unconfirmed.has(banded.gate.key) ? { kind: 'unconfirmed' } : undefined;
  };
  return { policies, exclusion, holder: holds[0]?.policy, obstacleTo };
}

/** The reason that an agent is given for each obstacle. If there are several, it gets the first. */
const GAPS: [Obstacle['kind'], AskReason][] = [
  ['excluded', 'excluded'],
  ['tied', 'policy_tie'],
  ['lapsed', 'policy_withdrawn'],
  ['too_risky', 'over_max_risk'],
  ['unconfirmed', 'in_trial'],
];

/** Chooses among a workspace's policies for one agent at one gate. */
export function resolveGatePolicies(
  banded: BandedGate,
  agentId: string,
  all: Policy[],
  ceiling: Ceiling,
): GatePolicies {
  if (!isAutomatable(banded.gate)) return { live: [], trial: [], gap: 'never_automatic' };
  const { policies, exclusion, holder, obstacleTo } = contestAt(banded, agentId, all, ceiling);
  if (exclusion) return { live: [], trial: [], gap: 'excluded' };

  const contenders = policies
    .map((policy) => ({ policy, obstacle: obstacleTo(policy)?.kind }))
    .filter(({ obstacle }) => obstacle !== 'not_covered' && obstacle !== 'displaced')
    .toSorted((a, b) => specificity(b.policy.terms) - specificity(a.policy.terms));
  const coverage: GatePolicies = { live: [], trial: [] };
  for (const { policy, obstacle } of contenders) {
    const isOn = isOnAt(policy, banded);
    if (!obstacle || (obstacle === 'too_risky' && !isOn))
      coverage[isOn ? 'live' : 'trial'].push(commit(policy, banded, ceiling));
  }

  const placed = contenders.filter(({ policy }) => policy.was_on);
  const gap = GAPS.find(([kind]) => placed.some(({ obstacle }) => obstacle === kind));
  if (gap) coverage.gap = gap[1];
  if (holder && placed.length === 0) coverage.held_by = holder.id;
  return coverage;
}
