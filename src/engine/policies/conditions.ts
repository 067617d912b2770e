/** The tests that a policy can make of a request's fields. */
import { currencyAsWritten, type Tested } from '../facts.js';
import { fold } from '../fold.js';
import type { AmountDeclaration } from '../gate.js';
import { integerOf, isList, stringOf } from '../request/fields.js';
import { isWholeFile } from '../request/file-fields.js';

export type Scalar = string | number | boolean;

export const COMPARISONS = ['<', '<=', '>', '>='] as const;
export const OPERATORS = ['=', '!=', 'in', 'not_in', ...COMPARISONS, 'starts_with', 'email_domain_in'] as const;

export const MOST_CONDITIONS = 50;

/** A domain that a condition may name. */
export const DOMAIN = /^([a-z\d]([a-z\d-]{0,61}[a-z\d])?\.){1,100}[a-z\d-]{2,63}$/i;

/** Numbers are whole, and domains are in lower case. */
export type Condition = {
  field: string;
  /** The condition also passes if the request does not have the field at all. */
  if_present?: boolean | undefined;
} & (
  | { op: '=' | '!='; value: Scalar }
  | { op: 'in' | 'not_in'; value: Scalar[] }
  | { op: (typeof COMPARISONS)[number]; value: number }
  | { op: 'starts_with'; value: string | string[] }
  | { op: 'email_domain_in'; value: string[] }
);

/**
 * Matches a bare e-mail address: no display name, comment, quotes or second address. It also rejects `%` and `!`, which
 * old mail servers use to route to another domain.
 */
const PLAIN_ADDRESS = /^[\w+'-][\w.+'-]{0,63}@([A-Za-z\d.-]{1,253})$/;

/** Matches a `..` path segment. `docs/../secrets` starts with `docs/`, but points outside that folder. */
const PARENT_SEGMENT = /(^|[/\\]|%2f|%5c)(\.|%2e){2}([/\\;?#]|%2f|%5c|$)/i;

export function isComparison({ op }: Condition): boolean {
  return op.startsWith('<') || op.startsWith('>');
}

/** `=` and `in`: the tests that name every value they let through. */
export function isListing({ op }: Condition): boolean {
  return op === '=' || op === 'in';
}

/** Passes only a request that lacks the field: it lists no value, and applies only if the field is present. */
export function absenceOf(field: string): Condition {
  return { field, op: 'in', value: [], if_present: true };
}

export function isAbsence(condition: Condition): boolean {
  return condition.op === 'in' && condition.value.length === 0;
}

/** The domain of a plain e-mail address, in lower case. Undefined for any other value. */
export function domainOf(json: string): string | undefined {
  return PLAIN_ADDRESS.exec(stringOf(json) ?? '')?.[1]?.toLowerCase();
}

export function isTextTest({ op }: Condition): boolean {
  return op === 'starts_with' || op === 'email_domain_in';
}

function valuesOf({ value }: Condition): string[] {
  return (Array.isArray(value) ? value : [value]).map((each) => JSON.stringify(each));
}

/**
 * A list passes a test if every item does. A missing field fails every test, even `!=` and `not_in`, unless the test is
 * `if_present`. Null is never taken for missing, because it also stands for a value that was truncated.
 */
export function holds(condition: Condition, values: string[] | undefined): boolean {
  return values?.every(testOf(condition)) ?? condition.if_present === true;
}

/** Building a test costs more than running it, so each condition's is built once. */
const tests = new WeakMap<Condition, (json: string) => boolean>();

function testOf(condition: Condition): (json: string) => boolean {
  if (!tests.has(condition)) tests.set(condition, buildTest(condition));
  return tests.get(condition)!;
}

function buildTest(condition: Condition): (json: string) => boolean {
  switch (condition.op) {
    case '=':
    case 'in': {
      const listed = new Set(valuesOf(condition));
      return (json) => listed.has(json);
    }
    case '!=':
    case 'not_in': {
      // Ignore case, or a capital letter would get a barred address past this test and `email_domain_in`.
      const barred = new Set(valuesOf(condition).map(fold));
      // Null also represents a value that is missing from an item or was truncated. Either could be a barred value.
      // So could a file's content, for a server that reads it as text.
      return (json) => json !== 'null' && !isWholeFile(json) && !barred.has(fold(json));
    }
    case 'starts_with': {
      const prefixes = [condition.value].flat();
      return (json) => {
        const text = stringOf(json);
        return !!text && prefixes.some((prefix) => text.startsWith(prefix)) && !PARENT_SEGMENT.test(text);
      };
    }
    case 'email_domain_in': {
      const domains = new Set(condition.value);
      return (json) => domains.has(domainOf(json) ?? '');
    }
    case '<':
    case '<=':
    case '>':
    case '>=':
      return (json) => {
        const [number, bound] = [integerOf(json), BigInt(condition.value)];
        if (number === undefined) return false;
        return number === bound ? condition.op.endsWith('=') : number < bound === condition.op.startsWith('<');
      };
  }
}

/**
 * Returns the first condition that these values fail.
 *
 * `<= 5000` alone would allow -500000, which is a refund disguised as a charge. So every number that is present must
 * also be `>= 0`, unless the conditions give it a lower bound of their own.
 */
export function firstFailure(conditions: Condition[], numbers: string[], tested: Tested): Condition | undefined {
  const hasLowerBound = (field: string): boolean =>
    conditions.some((each) => each.field === field && (isListing(each) || each.op.startsWith('>')));
  const areWhole = (field: string): boolean => !!tested.get(field)?.every((json) => integerOf(json) !== undefined);
  const implied = numbers
    .filter((field) => tested.has(field) && !(hasLowerBound(field) && areWhole(field)))
    .map((field): Condition => ({ field, op: '>=', value: 0 }));
  return [...conditions, ...implied].find((condition) => !holds(condition, tested.get(condition.field)));
}

/** True when both list the values of one scalar field and share none, so that no request can satisfy both. */
export function areDisjoint(first: Condition[], second: Condition[]): boolean {
  const apart = (a: Condition, b: Condition): boolean =>
    a.field === b.field && !isList(a.field) && !(a.if_present && b.if_present) && !valuesOf(a).some(testOf(b));
  return first.filter(isListing).some((a) => second.filter(isListing).some((b) => apart(a, b)));
}

/** Whether the conditions list a currency other than the gate's. If so, their figures are plain numbers, not money. */
export function namesOtherCurrency(conditions: Condition[], amount: AmountDeclaration): boolean {
  // An optional test does not count: a request that passes it by naming no currency could be in any.
  const listings = conditions.filter(
    (each) => each.field === amount.currency_field && isListing(each) && !each.if_present,
  );
  const own = currencyAsWritten(amount);
  return listings.length > 0 && listings.every(({ value }) => [value].flat().some((each) => each !== own));
}
