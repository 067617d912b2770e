/** Validates a policy's terms against the agents and gates that its workspace has. */
import { isDeepStrictEqual } from 'node:util';
import { type Gate, gatesOf, isAllText } from '../../engine/gate.js';
import { formatsOf } from '../../engine/matching/endpoints.js';
import { parametersOf, parseTemplate } from '../../engine/matching/paths/template.js';
import { isIsoCurrency } from '../../engine/money.js';
import { type Condition, isComparison, isTextTest } from '../../engine/policies/conditions.js';
import { type BandedGate, isExcepted, type Limit, selects, type Terms } from '../../engine/policies/policy.js';
import { actInWords, allOf, fieldInWords } from '../../engine/policies/words.js';
import { isInBody } from '../../engine/request/fields.js';
import { invalid } from '../responses/errors.js';
import type { Catalog } from '../storage/catalog.js';
import { selectedGates, withBands } from '../storage/gates.js';
import { limitedGates, limitFault } from './limit.js';

/**
 * Rejects terms that name an agent, an operation or a field that does not exist. `before` holds the terms that an edit
 * replaces. An unchanged limit may stay above a floor that has moved since, because the floor takes precedence.
 */
export function validateTerms(catalog: Catalog, terms: Terms, before?: Terms): void {
  if (terms.agent_id !== null && !catalog.agents.some(({ id }) => id === terms.agent_id)) {
    throw invalid('agent_id', `there is no agent "${terms.agent_id}"`);
  }
  const reached = selectedGates(catalog, terms);
  const published = (): BandedGate[] =>
    withBands(catalog, catalog.skills.flatMap(gatesOf)).filter((each) => selects(terms, each));
  const gates = (reached.length > 0 ? reached : published()).map(({ gate }) => gate);
  // A broader policy may be written before its gates exist. Its author only gets a warning that it covers nothing yet.
  if (gates.length === 0 && terms.selector === 'operation') {
    throw invalid(
      'matches',
      `the service "${terms.skill_id}" has no such operation among its ${actInWords(terms.requires)}`,
    );
  }

  const requireIn = (list: 'binds' | 'numbers', place: string, field: string): void => {
    const testable = [...new Set(gates.flatMap((gate) => gate[list]))];
    if (testable.includes(field)) return;
    const labels = allOf([...new Set(testable.map((each) => fieldInWords(gates, each)))]) || 'nothing';
    const cause =
      list === 'binds'
        ? 'cannot be checked in these requests. A policy can check'
        : 'is not a number in these requests. A policy can compare or add up';
    throw invalid(place, `${cause}: ${labels}`, { testable });
  };
  for (const [index, condition] of terms.conditions.entries()) {
    requireIn('binds', `conditions[${index}].field`, condition.field);
    if (isComparison(condition)) requireIn('numbers', `conditions[${index}].field`, condition.field);
    const mismatches = gates
      .filter(({ binds }) => binds.includes(condition.field))
      .map((gate) => typeMismatch(gate, condition));
    if (mismatches.every(Boolean)) throw invalid(`conditions[${index}].value`, mismatches[0] ?? '');
  }
  for (const [index, exception] of (terms.except ?? []).entries()) {
    // A misspelt exception would leave nothing out. One that was already there may outlive its operation.
    const isKnown = catalog.skills.flatMap(gatesOf).some((gate) => isExcepted(exception, gate));
    if (!isKnown && !before?.except?.some((each) => isDeepStrictEqual(each, exception)))
      throw invalid(`except[${index}]`, 'no service has such requests');
  }
  if (terms.sum_per_day) requireIn('numbers', 'sum_per_day.field', terms.sum_per_day.field);
  for (const currency of Object.keys(terms.daily_totals))
    requireCurrency(catalog, `daily_totals.${currency}`, currency);
  if (terms.limit && !isDeepStrictEqual(terms.limit, before?.limit)) requireLimit(terms.limit, gates);
}

function requireLimit(limit: Limit, gates: Gate[]): void {
  const limited = limitedGates(gates, limit.currency);
  if (limited.length === 0) throw invalid('limit.currency', `none of these requests is in ${limit.currency}`);
  const fault = limited.map((gate) => limitFault(limit, gate)).find(Boolean);
  if (fault) throw invalid('limit.under', fault);
}

/** Rejects an unknown currency. A typo such as GPB would create a total or a band that limits nothing. */
export function requireCurrency(catalog: Catalog, place: string, currency: string): void {
  const isDeclared = catalog.skills.flatMap(gatesOf).some(({ amount }) => amount?.currency === currency);
  if (!isDeclared && !isIsoCurrency(currency))
    throw invalid(place, `${currency} is not a known currency, and no skill uses it`);
}

function typeMismatch(gate: Gate, condition: Condition): string | undefined {
  const { field, value } = condition;
  const label = fieldInWords([gate], field);
  const types = [value].flat().map((each) => typeof each);
  if (gate.numbers.includes(field)) {
    if (isTextTest(condition)) return `${label} is a number, and this test is for text`;
    return types.every((type) => type === 'number')
      ? undefined
      : `${label} is a number, so the value must be a number and not text`;
  }
  const isText =
    !isInBody(field) || isAllText(formatsOf(gate)) || parametersOf(parseTemplate(gate.matches)).includes(field);
  return isText && types.some((type) => type !== 'string')
    ? `${label} is always text, so the value must be text too`
    : undefined;
}
