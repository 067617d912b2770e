/** Warns the author of a policy that is valid, but approves less than it seems to. */
import { operationOf } from '../../engine/gate.js';
import {
  agentsNamedBy,
  alwaysDeletesRef,
  appliesTo,
  asTestedBy,
  type BandedGate,
  covers,
  holdsGate,
  inUnitsOfGate,
  isAutomatable,
  isBroader,
  specificityHeldAt,
  lowestRiskOf,
  specificity,
  type Terms,
} from '../../engine/policies/policy.js';
import { areTied } from '../../engine/policies/resolve.js';
import { exceeds } from '../../engine/risk.js';
import type { Catalog } from '../storage/catalog.js';
import { selectedGates } from '../storage/gates.js';

export function warningsFor(catalog: Catalog, id: string | null, terms: Terms): string[] {
  const selected = selectedGates(catalog, terms);
  if (selected.length === 0) return ['No agent that it names has a gate that it selects, so it covers nothing yet.'];
  if (terms.effect === 'exclude') return [];

  const warnings: string[] = [];
  const warn = (gates: BandedGate[], sentence: (names: string) => string): void => {
    const names = gates.slice(0, 5).map(({ gate }) => operationOf(gate));
    if (gates.length > 5) names.push(`and ${gates.length - 5} more`);
    if (gates.length > 0) warnings.push(sentence(names.join(', ')));
  };
  const automatable = selected.filter(({ gate }) => isAutomatable(gate));
  const covered = automatable.filter((banded) => covers(terms, banded)).map((banded) => asTestedBy(terms, banded));
  const uncovered = automatable.filter((banded) => !covers(terms, banded));
  warn(
    selected.filter(({ gate }) => !isAutomatable(gate)),
    (names) =>
      `It does not cover ${names}: a gate with auto: never or an opaque body, or one that binds nothing, always takes a person.`,
  );
  const isDeletion = ({ gate }: BandedGate): boolean => alwaysDeletesRef(gate) && terms.selector !== 'operation';
  warn(
    uncovered.filter(isDeletion),
    (names) => `It does not cover ${names}: only a policy for that operation may delete a ref.`,
  );
  warn(
    uncovered.filter((banded) => !isDeletion(banded)),
    (names) =>
      `It does not cover ${names}, for want of a field that it tests or sums, or of a currency that it names. ` +
      'Once it has been on, no broader policy covers those either.',
  );
  const { limit } = terms;
  if (limit) {
    warn(
      covered.filter(({ gate, bands }) => bands.low !== inUnitsOfGate(limit, gate)),
      (names) => `Its limit is past the floor of ${names}, so it lets out only what is under that floor.`,
    );
  }
  warn(
    covered.filter((banded) => exceeds(lowestRiskOf(banded), terms.max_risk ?? 'high')),
    (names) => `No request to ${names} can be ${terms.max_risk} risk or lower, so its max_risk lets none out.`,
  );

  const aboveCeiling = covered.filter((banded) => exceeds(lowestRiskOf(banded), catalog.ceiling));
  const whose =
    catalog.ceiling === catalog.operatorCeiling ? "the operator's configuration" : "this workspace's settings";
  const ceiling = `auto_approve_max_risk is ${catalog.ceiling} in ${whose}`;
  warn(aboveCeiling, (names) =>
    aboveCeiling.length === covered.length
      ? `It has nothing to cover: ${ceiling}.`
      : `It does not reach ${names}: ${ceiling}.`,
  );

  for (const other of catalog.policies) {
    const agentId = terms.agent_id ?? other.terms.agent_id;
    if (other.id === id || (agentId !== null && !appliesTo(other.terms, agentId))) continue;
    if (other.terms.effect === 'exclude') {
      warn(
        selected.filter(
          (banded) =>
            covers(terms, banded) && (holdsGate(other, banded) || holdsGate(other, asTestedBy(terms, banded))),
        ),
        (names) => `The exclusion ${other.id} keeps it off ${names}${agentId === null ? '' : ` for ${agentId}`}.`,
      );
    } else if (areTied(terms, other.terms)) {
      warn(
        covered.filter(
          (banded) => covers(other.terms, banded) || (holdsGate(other, banded) && isBroader(terms, other.terms)),
        ),
        (names) =>
          `It ties with the equally specific ${other.id} on ${names}: once both have been on, neither applies.`,
      );
    }
  }

  const agentIds = catalog.agents.map((agent) => agent.id).filter((agentId) => appliesTo(terms, agentId));
  for (const other of catalog.policies.filter((each) => each.id !== id)) {
    // A policy treats alike all the agents that it does not name, so one of them stands for the rest.
    const named = agentsNamedBy(other);
    const tried = [
      ...agentIds.filter((each) => named.has(each)),
      agentIds.find((each) => !named.has(each)) ?? [],
    ].flat();
    const blocks = (agentId: string, banded: BandedGate): boolean =>
      specificityHeldAt(other, agentId, banded) > specificity(terms) &&
      !(
        appliesTo(other.terms, agentId) &&
        covers(other.terms, banded) &&
        specificity(other.terms) > specificity(terms)
      );
    warn(
      selected.filter((banded) => covers(terms, banded) && tried.some((agentId) => blocks(agentId, banded))),
      (names) => `The policy ${other.id} keeps it off ${names} until that policy is revoked, so a person is asked.`,
    );
  }
  return warnings;
}
