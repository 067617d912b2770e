/** How a policy's terms fit the gates that a workspace has. */
import { isDeepStrictEqual } from 'node:util';
import { type Gate, gatesOf, operationOf } from '../../engine/gate.js';
import { formatsOf } from '../../engine/matching/endpoints.js';
import { parametersOf, parseTemplate } from '../../engine/matching/paths/template.js';
import { isIsoCurrency } from '../../engine/money.js';
import { type Condition, isComparison, isTextTest } from '../../engine/policies/conditions.js';
import {
  alwaysDeletesRef,
  appliesTo,
  asTestedBy,
  type BandedGate,
  covers,
  holdsGate,
  inUnitsOfGate,
  isAutomatable,
  isBroader,
  type Limit,
  placeOf,
  type Policy,
  reachOf,
  selects,
  specificity,
  type Terms,
} from '../../engine/policies/policy.js';
import { areTied } from '../../engine/policies/resolve.js';
import { isInBody } from '../../engine/request/fields.js';
import { exceeds } from '../../engine/risk.js';
import { invalid } from '../responses/errors.js';
import type { Catalog } from '../storage/catalog.js';
import { reachedGates, withBands } from '../storage/gates.js';
import { limitedGates, limitFault } from './limit.js';

export function selectedGates(catalog: Catalog, terms: Terms): BandedGate[] {
  return reachedGates(catalog, terms.agent_id).filter((banded) => selects(terms, banded));
}

export function coveredGates(catalog: Catalog, terms: Terms): BandedGate[] {
  return reachedGates(catalog, terms.agent_id).filter((banded) => covers(terms, banded));
}

/** The gates that came or changed after a person last accepted the policy. It covers them only in trial. */
export function waitingGates(catalog: Catalog, policy: Pick<Policy, 'terms' | 'accepted'>): BandedGate[] {
  return coveredGates(catalog, policy.terms).filter(({ gate }) => !policy.accepted.has(gate.key));
}

/**
 * Refuses terms that name an agent, an operation or a field that is not there. `before` are the terms that an edit
 * replaces. A limit that it keeps may stay past a floor that has moved since, because the floor wins.
 */
export function requireFit(catalog: Catalog, terms: Terms, before?: Terms): void {
  if (terms.agent_id !== null && !catalog.agents.some(({ id }) => id === terms.agent_id)) {
    throw invalid('agent_id', `there is no agent "${terms.agent_id}"`);
  }
  const reached = selectedGates(catalog, terms);
  const published = (): BandedGate[] =>
    withBands(catalog, catalog.skills.flatMap(gatesOf)).filter((each) => selects(terms, each));
  const gates = (reached.length > 0 ? reached : published()).map(({ gate }) => gate);
  // A broad policy may be written ahead of its gates, and is warned that it covers nothing yet.
  if (gates.length === 0 && terms.selector === 'operation') {
    throw invalid(
      'matches',
      `the skill "${terms.skill_id}" has no gate ${terms.matches} that requires ${terms.requires}`,
    );
  }

  const requireIn = (list: 'binds' | 'numbers', place: string, field: string): void => {
    const testable = [...new Set(gates.flatMap((gate) => gate[list]))];
    if (testable.includes(field)) return;
    const cause =
      list === 'binds' ? `binds "${field}"; it could test` : `lists "${field}" in numbers; it could compare or sum`;
    throw invalid(place, `no gate that this policy covers ${cause}: ${testable.join(', ') || 'nothing'}`, { testable });
  };
  for (const [index, condition] of terms.conditions.entries()) {
    requireIn('binds', `conditions[${index}].field`, condition.field);
    if (isComparison(condition)) requireIn('numbers', `conditions[${index}].field`, condition.field);
    const mismatches = gates
      .filter(({ binds }) => binds.includes(condition.field))
      .map((gate) => typeMismatch(gate, condition));
    if (mismatches.every(Boolean)) throw invalid(`conditions[${index}].value`, mismatches[0] ?? '');
  }
  if (terms.sum_per_day) requireIn('numbers', 'sum_per_day.field', terms.sum_per_day.field);
  for (const currency of Object.keys(terms.daily_totals))
    requireCurrency(catalog, `daily_totals.${currency}`, currency);
  if (terms.limit && !isDeepStrictEqual(terms.limit, before?.limit)) requireLimit(terms.limit, gates);
}

function requireLimit(limit: Limit, gates: Gate[]): void {
  const limited = limitedGates(gates, limit.currency);
  if (limited.length === 0) throw invalid('limit.currency', `no gate that this policy covers moves ${limit.currency}`);
  const fault = limited.map((gate) => limitFault(limit, gate)).find(Boolean);
  if (fault) throw invalid('limit.under', fault);
}

/** A slip such as GPB would make a total or a band that holds nothing back. */
export function requireCurrency(catalog: Catalog, place: string, currency: string): void {
  const isDeclared = catalog.skills.flatMap(gatesOf).some(({ amount }) => amount?.currency === currency);
  if (!isDeclared && !isIsoCurrency(currency))
    throw invalid(place, `${currency} is no ISO 4217 currency, and no skill uses it`);
}

function typeMismatch(gate: Gate, condition: Condition): string | undefined {
  const { field, op, value } = condition;
  const types = [value].flat().map((each) => typeof each);
  if (gate.numbers.includes(field)) {
    if (isTextTest(condition)) return `"${field}" is a number, and ${op} tests text`;
    return types.every((type) => type === 'number')
      ? undefined
      : `"${field}" is a number; write its value without quotes`;
  }
  const isText =
    !isInBody(field) ||
    formatsOf(gate).every((format) => format === 'form' || format === 'git-push') ||
    parametersOf(parseTemplate(gate.matches)).includes(field);
  return isText && types.some((type) => type !== 'string')
    ? `"${field}" is text; write its value in quotes`
    : undefined;
}

/** What the author would want to know, where the policy is valid but does less than it seems to. */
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
    covered.filter((banded) => exceeds(reachOf(banded), terms.max_risk ?? 'high')),
    (names) => `No request to ${names} can be ${terms.max_risk} risk or lower, so its max_risk lets none out.`,
  );

  const aboveCeiling = covered.filter((banded) => exceeds(reachOf(banded), catalog.ceiling));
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
    const blocks = (agentId: string, banded: BandedGate): boolean =>
      placeOf(other, agentId, banded) > specificity(terms) &&
      !(
        appliesTo(other.terms, agentId) &&
        covers(other.terms, banded) &&
        specificity(other.terms) > specificity(terms)
      );
    warn(
      selected.filter((banded) => covers(terms, banded) && agentIds.some((agentId) => blocks(agentId, banded))),
      (names) => `The policy ${other.id} keeps it off ${names} until that policy is revoked, so a person is asked.`,
    );
  }
  return warnings;
}
