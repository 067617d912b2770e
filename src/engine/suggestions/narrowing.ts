/** Narrows a suggestion's conditions until no declined request meets them, at the least cost in approved ones. */
import { absenceOf, type Condition, holds, isListing, isTextTest, type Scalar } from '../policies/conditions.js';
import { canTest } from '../policies/policy.js';
import { type Example, meets, valuesIn } from './examples.js';
import { isPath, isProse } from './field-roles.js';
import { limitBetween, roundUp } from './figures.js';
import { allValuesOf, type History, numbersOf, optionalIfLacked } from './learning.js';
import { byDomain, byValue, commonPrefix, listing, varietyOf } from './value-tests.js';

/** Declines that take more changes than this have no pattern that a policy could follow. */
const MOST_CHANGES = 20;
/** This many declines with something in common are a pattern. */
const REPEATED = 3;
/** Barring a value stops that value alone. A bound on the amount also stops the next payee, so it may cost this much more. */
const BAR_PENALTY = 0.03;

/** New conditions for one field. `penalty` adds to their cost, as a share of the approved requests. */
interface Change {
  field: string;
  conditions: Condition[];
  penalty?: number;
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
        ...(gate.numbers.includes(field) ? changesOfNumber : changesOfValue)(field, before, target, {
          gate,
          approved,
          declined,
        }),
      ];
    })
    .filter((change) => !meets(target, change.conditions) && change.conditions.every((each) => canTest(gate, each)))
    .map((change) => {
      const cost = stopped(approved, change) + (change.penalty ?? 0) * approved.length;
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

function changesOfNumber(field: string, before: Condition[], target: Example, history: History): Change[] {
  const numbers = numbersOf(history.approved, field).toSorted((a, b) => a - b);
  const own = numbersOf([target], field);
  const bounded = (op: '<' | '>=', value: number): Change => ({
    field,
    conditions: [
      optionalIfLacked({ field, op, value }, history.approved),
      ...before.filter((each) => each.op[0] !== op[0]),
    ],
  });
  const changes: Change[] = [];
  const below = numbers.findLast((each) => each < Math.max(...own));
  if (below !== undefined) changes.push(bounded('<', limitBetween(below, Math.max(...own))));

  // Being small sets a request apart if approved ones hardly ever are, or if many small ones were declined.
  const small = numbersOf(history.declined, field).filter((each) => each < numbers[Math.floor(numbers.length / 2)]!);
  const isPattern = small.length >= REPEATED;
  const barred = isPattern ? small.reduce((most, each) => Math.max(most, each)) : Math.min(...own);
  const above = numbers.findIndex((each) => each > barred);
  if (above >= 0 && (isPattern || above <= numbers.length / 50)) {
    const roomy = roundUp(Math.floor(numbers[above]! / 4));
    changes.push(bounded('>=', roomy > barred ? roomy : barred + 1));
  }
  return changes;
}

function changesOfValue(field: string, before: Condition[], target: Example, history: History): Change[] {
  const [values, own] = [allValuesOf(history.approved, field), valuesIn(target, field) ?? []];
  if (values.length === 0 || isProse(field)) return [];
  const replaced = (condition: Condition, penalty = 0): Change => ({
    field,
    penalty,
    conditions: [
      optionalIfLacked(condition, history.approved),
      ...before.filter(({ op }) => op === 'not_in' || op === '!='),
    ],
  });

  // Any new id is missing from a list of past ids, so a list sets a request apart only if it would keep working.
  const lists = (before.some(isListing) ? [byValue] : [byValue, byDomain]).flatMap((naming) => {
    const { missed } = varietyOf(values, naming);
    if (missed > 0.5) return [];
    const barred = [...new Set(own.map(naming))].slice(0, 20);
    const without = barred.map((name) => values.filter((json) => naming(json) !== name));
    return without.map((rest) => replaced(listing(field, rest, naming), before.some(isListing) ? 0 : missed));
  });

  // A value can be barred only beside a test of what the field may be.
  const allowing = before.find(isTextTest) ?? (before.some(isListing) ? undefined : commonPrefix(field, values));
  if (!allowing) return lists;
  // One id would only come back as another. A name such as the branch `release`, or a value that keeps coming, would not.
  const declined = allValuesOf(history.declined, field);
  const isBarrable = (json: string): boolean =>
    (isPath(field) && !/\d/.test(json)) || declined.filter((each) => each === json).length >= REPEATED;
  const names = own
    .slice(0, 20)
    .filter(isBarrable)
    .flatMap((json) => byValue(json) ?? []);
  const { conditions } = replaced(allowing);
  const needsBar = names.length > 0 && holds(allowing, own);
  if (!needsBar) return [...lists, { field, conditions }];
  return [...lists, { field, conditions: withBarred(conditions, field, names), penalty: BAR_PENALTY }];
}

function withBarred(conditions: Condition[], field: string, names: Scalar[]): Condition[] {
  const earlier = conditions.flatMap((each) => (each.op === 'not_in' ? each.value : []));
  const bar: Condition = { field, op: 'not_in', value: [...earlier, ...names] };
  return [
    ...conditions.filter(({ op }) => op !== 'not_in'),
    { ...bar, ...(conditions[0]?.if_present && { if_present: true }) },
  ];
}
