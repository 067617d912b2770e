/** Narrows a suggestion's conditions until no declined request meets them, at the least cost in approved ones. */
import { absenceOf, type Condition, holds, isListing } from '../policies/conditions.js';
import { canTest } from '../policies/policy.js';
import { type Example, meets, valuesIn } from './examples.js';
import { isPath, isProse } from './field-roles.js';
import { limitBetween, roundUp } from './figures.js';
import { allValuesOf, type History, numbersOf, optionalIfLacked } from './learning.js';
import { byDomain, byValue, commonPrefix, listing, varietyOf } from './value-tests.js';

/** Declines that take more changes than this have no pattern that a policy could follow. */
const MOST_CHANGES = 20;

/** New conditions for one field. `missed` is the share of later requests that they are expected to stop besides. */
interface Change {
  field: string;
  conditions: Condition[];
  missed?: number;
}

/** Undefined if a declined request cannot be told from approved ones. */
export function narrowed(
  conditions: Condition[],
  history: History,
  changesLeft = MOST_CHANGES,
): Condition[] | undefined {
  const { gate } = history;
  const declined = history.declined.filter((example) => meets(example, conditions));
  const [target] = declined;
  if (!target) return conditions;
  if (changesLeft === 0) return undefined;

  const approved = history.approved.filter((example) => meets(example, conditions));
  const stopped = (examples: Example[], change: Change): number =>
    examples.filter((example) => !meets(example, change.conditions)).length;
  const [best] = gate.binds
    .flatMap((field) => {
      const before = conditions.filter((each) => each.field === field);
      return [
        ...changesOfPresence(field, before, target),
        ...(gate.numbers.includes(field) ? changesOfNumber : changesOfValue)(field, before, target, approved),
      ];
    })
    .filter((change) => !meets(target, change.conditions) && change.conditions.every((each) => canTest(gate, each)))
    .map((change) => {
      const cost = stopped(approved, change) + (change.missed ?? 0) * approved.length;
      return { change, costOfEach: cost / stopped(declined, change) };
    })
    .toSorted((a, b) => a.costOfEach - b.costOfEach);
  if (!best) return undefined;

  const { field, conditions: changed } = best.change;
  const next = [...changed, ...conditions.filter((each) => each.field !== field)];
  return narrowed(next, { gate, approved, declined }, changesLeft - 1);
}

function changesOfPresence(field: string, before: Condition[], target: Example): Change[] {
  if (valuesIn(target, field)) return [{ field, conditions: [absenceOf(field)] }];
  const required = before.map(({ if_present: _optional, ...condition }) => condition);
  return [{ field, conditions: required }];
}

function changesOfNumber(field: string, before: Condition[], target: Example, approved: Example[]): Change[] {
  const [numbers, declined] = [numbersOf(approved, field).toSorted((a, b) => a - b), numbersOf([target], field)];
  const [highest, lowest] = [Math.max(...declined), Math.min(...declined)];
  const bounded = (op: '<' | '>=', value: number): Change => ({
    field,
    conditions: [optionalIfLacked({ field, op, value }, approved), ...before.filter((each) => each.op[0] !== op[0])],
  });
  const [below, above] = [numbers.findLast((each) => each < highest), numbers.findIndex((each) => each > lowest)];
  // Being small sets a request apart only if approved ones hardly ever are.
  const isUnusuallySmall = above >= 0 && above <= numbers.length / 50;
  const smallest = numbers[above] ?? 0;
  const floor = [roundUp(Math.floor(smallest / 4)), smallest].find((each) => each > lowest)!;
  return [
    ...(below === undefined ? [] : [bounded('<', limitBetween(below, highest))]),
    ...(isUnusuallySmall ? [bounded('>=', floor)] : []),
  ];
}

function changesOfValue(field: string, before: Condition[], target: Example, approved: Example[]): Change[] {
  const [values, declined] = [allValuesOf(approved, field), valuesIn(target, field) ?? []];
  if (values.length === 0 || isProse(field)) return [];
  const replaced = (condition: Condition, missed = 0): Change => ({
    field,
    missed,
    conditions: [optionalIfLacked(condition, approved), ...before.filter(({ op }) => op === 'not_in' || op === '!=')],
  });

  // Any new id is missing from a list of past ids, so a list sets a request apart only if it would keep working.
  const lists = [byValue, byDomain].flatMap((naming) => {
    const { missed } = varietyOf(values, naming);
    if (missed > 0.5) return [];
    const barred = [...new Set(declined.map(naming))].slice(0, 20);
    const without = barred.map((name) => values.filter((json) => naming(json) !== name));
    return without.map((rest) => replaced(listing(field, rest, naming), before.some(isListing) ? 0 : missed));
  });

  const prefix = commonPrefix(field, values);
  if (!prefix) return lists;
  // A name that was never approved, such as the branch `release`, can be barred by itself. An id would only come back
  // as another.
  const names = declined
    .filter((json) => !/\d/.test(json) && !values.includes(json))
    .flatMap((json) => byValue(json) ?? []);
  const { conditions } = replaced(prefix);
  const isBarrable = isPath(field) && names.length > 0 && holds(prefix, declined);
  return [...lists, { field, conditions: isBarrable ? withBarred(conditions, field, names) : conditions }];
}

function withBarred(conditions: Condition[], field: string, names: (string | number | boolean)[]): Condition[] {
  const earlier = conditions.flatMap((each) => (each.op === 'not_in' ? each.value : []));
  const bar: Condition = { field, op: 'not_in', value: [...earlier, ...names] };
  return [
    ...conditions.filter(({ op }) => op !== 'not_in'),
    { ...bar, ...(conditions[0]?.if_present && { if_present: true }) },
  ];
}
