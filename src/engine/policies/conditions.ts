import { type Fields, integerOf } from '../request/fields.js';

export type Scalar = string | number | boolean;

export const COMPARISONS = ['<', '<=', '>', '>='] as const;

/** Numbers are whole. */
export type Condition =
  | { field: string; op: '=' | '!='; value: Scalar }
  | { field: string; op: 'in' | 'not_in'; value: Scalar[] }
  | { field: string; op: (typeof COMPARISONS)[number]; value: number };

export function isComparison({ op }: Condition): boolean {
  return op.startsWith('<') || op.startsWith('>');
}

/** `=` and `in`: the tests that name every value they let through. */
export function isListing({ op }: Condition): boolean {
  return op === '=' || op === 'in';
}

function valuesOf({ value }: Condition): string[] {
  return (Array.isArray(value) ? value : [value]).map((each) => JSON.stringify(each));
}

/** An absent value passes no test, not even a negative one. */
export function holds(condition: Condition, json: string | undefined): boolean {
  if (json === undefined) return false;
  if (!isComparison(condition)) return valuesOf(condition).includes(json) === isListing(condition);

  const number = integerOf(json);
  if (number === undefined) return false;
  const bound = BigInt(condition.value as number);
  if (number === bound) return condition.op.endsWith('=');
  return number < bound === condition.op.startsWith('<');
}

/**
 * The first test that these values fail. `<= 5000` alone would admit -500000, a refund dressed as a charge, so
 * every number that is present is also tested for `>= 0`, unless the conditions give it a lower bound of their own.
 */
export function firstFailure(conditions: Condition[], numbers: string[], bound: Fields): Condition | undefined {
  const hasLowerBound = (field: string): boolean =>
    conditions.some((each) => each.field === field && (isListing(each) || each.op.startsWith('>')));
  const implied = numbers
    .filter((field) => bound.has(field) && !(hasLowerBound(field) && integerOf(bound.get(field)) !== undefined))
    .map((field): Condition => ({ field, op: '>=', value: 0 }));
  return [...conditions, ...implied].find((condition) => !holds(condition, bound.get(condition.field)));
}

/** True when both list the values of one field and share none, so that no request can satisfy both. */
export function areDisjoint(first: Condition[], second: Condition[]): boolean {
  const apart = (a: Condition, b: Condition): boolean =>
    a.field === b.field && !valuesOf(a).some((json) => holds(b, json));
  return first.filter(isListing).some((a) => second.filter(isListing).some((b) => apart(a, b)));
}

export function describeCondition({ field, op, value }: Condition): string {
  return `${field} ${op} ${JSON.stringify(value)}`;
}
