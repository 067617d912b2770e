/** Decides which policies apply to one agent at one gate. */
import { type Ceiling, exceeds, tighter } from '../risk.js';
import { commit, type Coverage } from './commitment.js';
import { areDisjoint } from './conditions.js';
import {
  appliesTo,
  asTestedBy,
  type BandedGate,
  covers,
  holdsGate,
  isAutomatable,
  isBroader,
  placeOf,
  type Policy,
  reachOf,
  specificity,
  type Terms,
} from './policy.js';

/** Two inclusions that would cancel each other out on a gate that both cover. */
export function areTied(first: Terms, second: Terms): boolean {
  return specificity(first) === specificity(second) && !areDisjoint(first.conditions, second.conditions);
}

/**
 * Chooses among a workspace's policies for one agent at one gate.
 *
 * A policy that has been on keeps its place, and keeps broader ones off every gate that it selects, until a person
 * revokes it. That holds when it has expired, lapsed or gone back to trial, and at a gate that it cannot test. So
 * nothing widens by the clock, or because a policy was made stricter.
 */
export function resolveCoverage(banded: BandedGate, agentId: string, all: Policy[], ceiling: Ceiling): Coverage {
  const policies = all.filter(({ terms }) => appliesTo(terms, agentId));
  if (!isAutomatable(banded.gate)) return { live: [], trial: [], gap: 'never_automatic' };
  const excludes = (tested: BandedGate): boolean =>
    policies.some((policy) => policy.terms.effect === 'exclude' && holdsGate(policy, tested));
  if (excludes(banded)) return { live: [], trial: [], gap: 'excluded' };

  const holders = policies.filter((policy) => policy.was_on && holdsGate(policy, banded));
  const places = all
    .map((policy) => ({ policy, place: placeOf(policy, agentId, banded) }))
    .filter(({ place }) => place >= 0)
    .toSorted((a, b) => b.place - a.place);
  const isDisplaced = (policy: Policy): boolean =>
    places.some((other) => other.policy !== policy && other.place > specificity(policy.terms));
  const contenders = policies.filter((policy) => covers(policy.terms, banded) && !isDisplaced(policy));

  // One policy for mail and another for batches of mail stand together, since neither is the broader.
  const isRival = ({ terms }: Policy, other: Terms): boolean =>
    areTied(terms, other) && (covers(other, banded) || isBroader(terms, other));
  const isTied = (policy: Policy): boolean => holders.some((other) => other !== policy && isRival(policy, other.terms));
  const isExcluded = ({ terms }: Policy): boolean => excludes(asTestedBy(terms, banded));
  const isOn = (policy: Policy): boolean => policy.terms.mode === 'on' && policy.accepted.has(banded.gate.key);
  const isOutOfReach = ({ terms }: Policy): boolean =>
    exceeds(reachOf(asTestedBy(terms, banded)), tighter(ceiling, terms.max_risk));

  const standing = contenders
    .filter((policy) => !policy.lapsed && !isTied(policy) && !isExcluded(policy))
    .toSorted((a, b) => specificity(b.terms) - specificity(a.terms));
  const coverage: Coverage = {
    live: standing.filter((each) => isOn(each) && !isOutOfReach(each)).map((each) => commit(each, banded, ceiling)),
    trial: standing.filter((each) => !isOn(each)).map((each) => commit(each, banded, ceiling)),
  };

  const placed = contenders.filter((policy) => policy.was_on);
  if (placed.some(isExcluded)) coverage.gap = 'excluded';
  else if (placed.some(isTied)) coverage.gap = 'policy_tie';
  else if (placed.some((policy) => policy.lapsed)) coverage.gap = 'policy_withdrawn';
  else if (placed.some(isOutOfReach)) coverage.gap = 'over_max_risk';
  if (places[0] && placed.length === 0) coverage.held_by = places[0].policy.id;
  return coverage;
}
