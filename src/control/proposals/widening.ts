/** Finds the ways in which an edit lets a policy approve more. When in doubt, it counts a change as one. */
import { type Condition, holds, isComparison, isListing } from '../../engine/policies/conditions.js';
import { exposureOf } from '../../engine/policies/exposure.js';
import { isRiskyFlag } from '../../engine/policies/flags.js';
import type { Terms } from '../../engine/policies/policy.js';
import { exceeds } from '../../engine/risk.js';
import { operationsInWords } from '../policies/names.js';
import type { Catalog } from '../storage/catalog.js';
import { coveredGates } from '../storage/gates.js';
import { differingKeys } from './same-terms.js';

type Bound = number | bigint | null | undefined;

/** A bound that is missing is no limit. */
const isRaised = (was: Bound, is: Bound): boolean => (is ?? Infinity) > (was ?? Infinity);

/** Whether every request that passes `fresh` is sure to pass `old`. */
function implies(fresh: Condition, old: Condition): boolean {
  if (fresh.field !== old.field || (fresh.if_present && !old.if_present)) return false;
  const valuesOf = ({ value }: Condition): string[] => [value].flat().map((each) => JSON.stringify(each));
  const [was, is] = [valuesOf(old), valuesOf(fresh)];
  if (isListing(fresh)) return holds(old, is);
  if (isComparison(fresh) && fresh.op[0] === old.op[0] && holds(old, is)) return true;
  if (fresh.op !== old.op) return false;
  const [few, many] = fresh.op === '!=' || fresh.op === 'not_in' ? [was, is] : [is, was];
  return few.every((each) => many.includes(each));
}

/** Each item completes "This approves more: it…". */
export function widenings(before: Catalog, after: Catalog, old: Terms, fresh: Terms): string[] {
  const [had, has] = [coveredGates(before, old), coveredGates(after, fresh)];
  const known = new Set(had.map(({ gate }) => gate.key));
  const added = has.filter(({ gate }) => !known.has(gate.key));

  const exposure = exposureOf(old, had, before.ceiling);
  const spendsMore = exposureOf(fresh, has, after.ceiling).some(({ currency, request, day }) => {
    const was = exposure.find((each) => each.currency === currency);
    return !was || isRaised(was.request, request) || isRaised(was.day, day);
  });
  const sum = fresh.sum_per_day?.field === old.sum_per_day?.field ? fresh.sum_per_day : null;
  const limit = fresh.limit?.currency === old.limit?.currency ? fresh.limit : null;
  const loosened = Object.entries({
    max_risk: exceeds(fresh.max_risk ?? 'high', old.max_risk ?? 'high'),
    limit: isRaised(old.limit?.under, limit?.under),
    per_turn: isRaised(old.per_turn, fresh.per_turn),
    per_day: isRaised(old.per_day, fresh.per_day),
    sum_per_day: isRaised(old.sum_per_day?.max, sum?.max),
    daily_totals: Object.entries(old.daily_totals).some(([code, total]) => isRaised(total, fresh.daily_totals[code])),
  }).flatMap(([term, isLooser]) => (isLooser ? term : []));
  // Until a policy tests such a field, a request that has it goes to a person.
  const admitsField = fresh.conditions.some(
    ({ field }) =>
      !old.conditions.some((each) => each.field === field) &&
      has.some(({ gate }) => gate.must_test?.includes(field) || isRiskyFlag(gate, field)),
  );

  return [
    spendsMore && 'could spend more',
    loosened.length > 0 && `raises or drops ${loosened.join(', ')}`,
    old.agent_id !== null &&
      fresh.agent_id !== old.agent_id &&
      `now applies to ${fresh.agent_id === null ? 'every agent' : `the agent ${fresh.agent_id}`}`,
    old.conditions.some((was) => !fresh.conditions.some((is) => implies(is, was))) && 'drops or loosens a condition',
    admitsField && 'allows a field that used to need a person',
    old.except?.some((was) => !fresh.except?.some((is) => differingKeys(was, is).length === 0)) && 'drops an exception',
    added.length > 0 && `now covers ${operationsInWords(after, added)}`,
    new Date(fresh.expires_at!) > new Date(old.expires_at!) && 'expires later',
  ].filter((each) => typeof each === 'string');
}
