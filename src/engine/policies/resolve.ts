/** Decides which policies apply to one agent at one gate. */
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

/** Whether two `include` policies would tie at a gate that both cover, so that neither applies. */
export function areTied(first: Terms, second: Terms): boolean {
  return specificity(first) === specificity(second) && !areDisjoint(first.conditions, second.conditions);
}

/**
 * Chooses among a workspace's policies for one agent at one gate.
 *
 * Once a policy has been on, it keeps broader policies off every gate that it selects, until a person revokes it. This
 * is so even if it has expired, lapsed or gone back to trial, and even at a gate that it cannot test. So neither the
 * passing of time nor making a policy stricter can cause more to be approved.
 */
export function resolveGatePolicies(
  banded: BandedGate,
  agentId: string,
  all: Policy[],
  ceiling: Ceiling,
): GatePolicies {
  const policies = all.filter(({ terms }) => appliesTo(terms, agentId));
  if (!isAutomatable(banded.gate)) return { live: [], trial: [], gap: 'never_automatic' };
  const excludes = (tested: BandedGate): boolean =>
    policies.some((policy) => policy.terms.effect === 'exclude' && holdsGate(policy, tested));
  if (excludes(banded)) return { live: [], trial: [], gap: 'excluded' };

  const holders = policies.filter((policy) => policy.was_on && holdsGate(policy, banded));
  const holds = all
    .map((policy) => ({ policy, rank: specificityHeldAt(policy, agentId, banded) }))
    .filter(({ rank }) => rank >= 0)
    .toSorted((a, b) => b.rank - a.rank);
  const isDisplaced = (policy: Policy): boolean =>
    holds.some((other) => other.policy !== policy && other.rank > specificity(policy.terms));
  const contenders = policies.filter((policy) => covers(policy.terms, banded) && !isDisplaced(policy));

  // A policy for single e-mails and one for batches do not tie, since neither is broader than the other.
  const isRival = ({ terms }: Policy, other: Terms): boolean =>
    areTied(terms, other) && (covers(other, banded) || isBroader(terms, other));
  const isTied = (policy: Policy): boolean => holders.some((other) => other !== policy && isRival(policy, other.terms));
  const isExcluded = ({ terms }: Policy): boolean => excludes(asTestedBy(terms, banded));
  const isOn = (policy: Policy): boolean => policy.terms.mode === 'on' && policy.accepted.has(banded.gate.key);
  const isTooRisky = ({ terms }: Policy): boolean =>
    exceeds(lowestRiskOf(asTestedBy(terms, banded)), tighter(ceiling, terms.max_risk));

  const eligible = contenders
    .filter((policy) => !policy.lapsed && !isTied(policy) && !isExcluded(policy))
    .toSorted((a, b) => specificity(b.terms) - specificity(a.terms));
  const coverage: GatePolicies = {
    live: eligible.filter((each) => isOn(each) && !isTooRisky(each)).map((each) => commit(each, banded, ceiling)),
    trial: eligible.filter((each) => !isOn(each)).map((each) => commit(each, banded, ceiling)),
  };

  const placed = contenders.filter((policy) => policy.was_on);
  if (placed.some(isExcluded)) coverage.gap = 'excluded';
  else if (placed.some(isTied)) coverage.gap = 'policy_tie';
  else if (placed.some((policy) => policy.lapsed)) coverage.gap = 'policy_withdrawn';
  else if (placed.some(isTooRisky)) coverage.gap = 'over_max_risk';
  if (holds[0] && placed.length === 0) coverage.held_by = holds[0].policy.id;
  return coverage;
}
