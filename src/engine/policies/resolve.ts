import { type Ceiling, exceeds, tighter } from '../risk.js';
import { commit, type Coverage } from './commitment.js';
import { areDisjoint } from './conditions.js';
import {
  type BandedGate,
  covers,
  isAutomatable,
  type Policy,
  reachOf,
  selects,
  specificity,
  type Terms,
} from './policy.js';

/** Two inclusions that would cancel each other out on a gate that both cover. */
export function areTied(first: Terms, second: Terms): boolean {
  return specificity(first) === specificity(second) && !areDisjoint(first.conditions, second.conditions);
}

/**
 * Chooses among one agent's policies for one gate.
 *
 * The clock plays no part, so nothing can widen by it: a policy that has expired, lapsed or gone back to trial keeps
 * its place, and keeps broader ones off the gate, until a person revokes it.
 */
export function resolveCoverage(banded: BandedGate, policies: Policy[], ceiling: Ceiling): Coverage {
  if (!isAutomatable(banded.gate)) return { live: [], trial: [], gap: 'never_automatic' };
  if (policies.some(({ terms }) => terms.effect === 'exclude' && selects(terms, banded))) {
    return { live: [], trial: [], gap: 'excluded' };
  }

  const covering = policies.filter(({ terms }) => covers(terms, banded));
  const established = covering.filter((policy) => policy.was_on);
  const top = Math.max(...established.map(({ terms }) => specificity(terms)));
  const contenders = covering.filter(({ terms }) => specificity(terms) >= top);
  const isTied = (policy: Policy): boolean =>
    established.some((other) => other !== policy && areTied(policy.terms, other.terms));
  const isOn = (policy: Policy): boolean => policy.terms.mode === 'on' && policy.accepted.has(banded.gate.key);
  const isOutOfReach = ({ terms }: Policy): boolean => exceeds(reachOf(banded), tighter(ceiling, terms.max_risk));

  const standing = contenders
    .filter((policy) => !policy.lapsed && !isTied(policy))
    .toSorted((a, b) => specificity(b.terms) - specificity(a.terms));
  const coverage: Coverage = {
    live: standing.filter((each) => isOn(each) && !isOutOfReach(each)).map((each) => commit(each, banded, ceiling)),
    trial: standing.filter((each) => !isOn(each)).map((each) => commit(each, banded, ceiling)),
  };

  const placed = contenders.filter((policy) => policy.was_on);
  if (placed.some(isTied)) coverage.gap = 'policy_tie';
  else if (placed.some((policy) => policy.lapsed)) coverage.gap = 'policy_withdrawn';
  else if (placed.some(isOutOfReach)) coverage.gap = 'over_max_risk';
  return coverage;
}
