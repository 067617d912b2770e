/** Chooses, field by field, the narrowest conditions that nearly all approved requests meet. */
import type { Gate } from '../gate.js';
import {
  absenceOf,
  type Condition,
  isAbsence,
  isListing,
  MOST_CONDITIONS,
  type Scalar,
} from '../policies/conditions.js';
import { canTest } from '../policies/policy.js';
import { integerOf } from '../request/fields.js';
import { type Example, meets, valuesIn } from './examples.js';
import { isDestination, isPath, isProse, mustBeTested } from './field-roles.js';
import { largestUsual, limitBetween } from './figures.js';
import {
  barringDefaultBranches,
  byDomain,
  byValue,
  commonPrefix,
  listing,
  type Naming,
  type Variety,
  varietyOf,
} from './value-tests.js';

/** Anyone can get an address at these, so a few known addresses there say nothing about the domain. */
const PUBLIC_MAIL = /@(gmail|googlemail|outlook|hotmail|live|yahoo|icloud|me|aol|proton|protonmail|gmx)\./i;

const ADDRESS = /@[\w.-]+>?"$/;

export interface History {
  gate: Gate;
  /** The requests that a person or a policy approved, oldest first. */
  approved: Example[];
  declined: Example[];
}

/** The conditions of the policy that decides these requests now. `isRevised` if the suggestion would edit that policy. */
export interface Current {
  conditions: Condition[];
  isRevised: boolean;
}

export const allValuesOf = (examples: Example[], field: string): string[] =>
  examples.flatMap((example) => valuesIn(example, field) ?? []);

export const numbersOf = (examples: Example[], field: string): number[] =>
  allValuesOf(examples, field)
    .map((json) => Number(integerOf(json)))
    .filter((number) => Number.isSafeInteger(number) && number >= 0);

/** Lets a request lack the field, if approved ones have. */
export function optionalIfLacked(condition: Condition, approved: Example[]): Condition {
  const isLacked = isAbsence(condition) || approved.some((example) => !valuesIn(example, condition.field));
  return isLacked ? { ...condition, if_present: true } : condition;
}

/** Undefined if it is too early to tell whether a destination comes from a fixed set. */
export function learnConditions(history: History, current: Current): Condition[] | undefined {
  const learnt = history.gate.binds.map((field) => conditionsOn(field, history, current));
  if (!learnt.every((each) => each !== undefined)) return undefined;
  const rank = (each: Condition): number => (!isAbsence(each) ? 0 : isDestination(history.gate, each.field) ? 1 : 2);
  return learnt
    .flat()
    .toSorted((a, b) => rank(a) - rank(b))
    .slice(0, MOST_CONDITIONS);
}

function conditionsOn(field: string, history: History, current: Current): Condition[] | undefined {
  const { gate, approved } = history;
  const before = current.conditions.filter((each) => each.field === field);
  // A condition that seldom causes a question stays. So what a policy let out by itself never widens that policy.
  if (before.length > 0 && approved.filter((example) => !meets(example, before)).length < 2) return before;

  const values = allValuesOf(approved, field);
  // A field that the policy leaves untested stays so, unless its values have turned out to be a fixed set.
  if (before.length === 0 && current.isRevised && !mustBeTested(gate, field) && !gate.numbers.includes(field)) {
    const hasSettled = values.length >= 50 && varietyOf(values, namingOf(values)).missed <= 0.02;
    if (!hasSettled) return [];
  }

  const learnt = fromValues(field, values, history, before)?.map((each) => optionalIfLacked(each, approved));
  const bars = before.filter(({ op }) => ['!=', 'not_in', '>', '>='].includes(op));
  if (!learnt) return before.length > 0 ? before : undefined;
  if (learnt.length === 0) return bars.length > 0 ? before : [];
  const added = learnt.filter(({ op }) => !bars.some((bar) => bar.op === op));
  return [...added, ...bars].filter((each) => canTest(gate, each));
}

const namingOf = (values: string[]): Naming =>
  values.filter(byDomain).length > values.length / 2 ? byDomain : byValue;

function fromValues(field: string, values: string[], history: History, before: Condition[]): Condition[] | undefined {
  const { gate, approved } = history;
  if (values.length < 2) return mustBeTested(gate, field) ? [] : [absenceOf(field)];
  if (gate.numbers.includes(field)) return [upperLimit(field, history)];

  const isGuarded =
    isDestination(gate, field) ||
    mustBeTested(gate, field) ||
    values.every((json) => ADDRESS.test(json)) ||
    namingOf(values) === byDomain;
  const isListable = values.filter((json) => byValue(json) !== undefined).length > values.length / 2;
  if (!isGuarded && (isProse(field) || !isListable)) return [];

  const naming = before.some(({ op }) => op === 'email_domain_in') || goesByDomain(values) ? namingOf(values) : byValue;
  const variety = varietyOf(values, naming);
  if (isGuarded ? isUnlistable(variety) : keepsChanging(variety) || areHashes(values, variety)) {
    const prefix = naming === byValue ? tellingPrefix(gate, field, values) : undefined;
    if (prefix) return barringDefaultBranches(prefix, values);
    // An address with a display name fails a test of its domain, and is still no id.
    const areNamedAddresses = naming === byValue && values.every((json) => ADDRESS.test(json));
    if (!mustBeTested(gate, field) && !areNamedAddresses) return [];
  } else if (isGuarded && variety.singles === approved.length && variety.total === approved.length) return undefined;

  const kept = before.filter((each) => (naming === byDomain ? each.op === 'email_domain_in' : isListing(each)));
  const names = kept.flatMap(({ value }): Scalar[] => [value].flat());
  return [listing(field, values, naming, names)];
}

/** Whether a list of the values so far would soon be out of date. */
function keepsChanging({ total, different, missed }: Variety): boolean {
  return (
    (missed >= 0.8 && different >= Math.max(3, Math.min(total, 8))) ||
    (missed > 0.25 && different > 12) ||
    (missed > 0.1 && different > 30)
  );
}

/** A hash is never a fixed value, even where one is common, as zeros are for the old commit of a new branch. */
function areHashes(values: string[], { singles }: Variety): boolean {
  return singles >= 2 && values.every((json) => /^"[\da-f]{32,}"$/.test(json));
}

/** A destination stays a list for as long as a list can work, because leaving it untested lets the agent pick any. */
function isUnlistable({ total, different, singles, missed }: Variety): boolean {
  return (total >= 20 && singles >= 0.9 * total) || (different > 50 && missed > 0.5);
}

/** Whether new addresses keep coming, so that a list of their domains would serve better than a list of them. */
function goesByDomain(values: string[]): boolean {
  const variety = varietyOf(values, byValue);
  if (values.some((each) => PUBLIC_MAIL.test(each))) return keepsChanging(variety);
  return variety.missed > 0.05 && variety.different >= 3;
}

/** One word before an id, as in `ch_` or `INV-`, only says what type of thing it is. In a name it says more. */
function tellingPrefix(gate: Gate, field: string, values: string[]): Condition | undefined {
  const prefix = commonPrefix(field, values);
  const [, ending] = /^[\p{L}\p{N}]+(?:_test|_live)?([-_])$/u.exec(String(prefix?.value)) ?? [];
  const isName = isPath(field) || (ending === '-' && isDestination(gate, field));
  return ending && !isName ? undefined : prefix;
}

/** The room above the largest usual figure stops short of any that a person declined. */
function upperLimit(field: string, { approved, declined }: History): Condition {
  const numbers = numbersOf(approved, field);
  const largest = numbers.length > 0 ? largestUsual(numbers) : 0;
  const barred = numbersOf(declined, field).reduce(
    (low, each) => (each > largest ? Math.min(low, each) : low),
    Infinity,
  );
  return { field, op: '<', value: limitBetween(largest, barred) };
}
