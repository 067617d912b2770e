/** Puts the parts of a policy into everyday words: its acts, fields, figures and conditions. */
import { isNoun } from '../acts.js';
import type { Gate } from '../gate.js';
import { labelOf } from '../labels.js';
import { money } from '../money.js';
import { isList } from '../request/fields.js';
import type { Risk } from '../risk.js';
import { type Condition, isAbsence, namesOtherCurrency, type Scalar } from './conditions.js';

// Making a formatter takes far longer than using it, so each is made once, and not while a proxy starts.
let and: Intl.ListFormat | undefined;
let or: Intl.ListFormat | undefined;

export const allOf = (items: string[]): string => (and ??= new Intl.ListFormat('en-GB')).format(items);
export const anyOf = (items: string[]): string =>
  (or ??= new Intl.ListFormat('en-GB', { type: 'disjunction' })).format(items);

export const capitalised = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

/** Money as people say it: £20, but £12.50. */
export function sumInWords(amount: bigint | number, currency: string, minorUnits?: number): string {
  return money(amount, currency, minorUnits).display.replace(/\.0+$/, '');
}

export function dateInWords(time: string): string {
  return new Date(time).toLocaleDateString('en-GB', { dateStyle: 'long', timeZone: 'UTC' });
}

/** The highest risk that something allows, with the levels below it. */
export function riskInWords(risk: Risk): string {
  return { low: 'low risk', medium: 'medium risk or lower', high: 'any risk' }[risk];
}

/**
 * What to call several requests of one act, or of any if `act` is null. `which` goes straight after the noun: "refunds
 * by support", but "requests by support to send email".
 */
export function actInWords(act: string | null, which = ''): string {
  if (act === null) return `requests${which}`;
  if (!isNoun(act)) return `requests${which} to ${act.replaceAll(/[-_]/g, ' ')}`;
  return `${act}${act.endsWith('sh') ? 'es' : 's'}${which}`;
}

/** A number of requests, such as "1 refund" or "20 requests". `act` is null if they are of several acts. */
export function countInWords(count: bigint | number, act: string | null): string {
  const noun = act !== null && isNoun(act) ? act : undefined;
  const words = BigInt(count) === 1n ? (noun ?? 'request') : noun ? actInWords(noun) : 'requests';
  return `${count.toLocaleString('en-GB')} ${words}`;
}

/** What a policy calls a field that several gates may bind. It has the label that approvers see, if a skill gives one. */
export function fieldInWords(gates: Gate[], field: string): string {
  const binding = gates.filter(({ binds }) => binds.includes(field));
  if (binding.length > 0 && binding.every(({ amount }) => amount?.field === field)) return 'Amount';
  const label = labelOf({ show: binding.flatMap(({ show = [] }) => show) }, field);
  return field.startsWith('[].') ? `${label} in a batch` : label;
}

/** Formats a field's value. It is money if every one of the gates has that field as its amount, in the same units. */
export function valueInWords(gates: Gate[], conditions: Condition[], field: string, value: Scalar | bigint): string {
  if (typeof value === 'boolean') return String(value);
  if (typeof value === 'string') return JSON.stringify(value);
  const kinds = gates.map(({ amount }) =>
    amount?.field === field && !namesOtherCurrency(conditions, amount) ? amount : undefined,
  );
  const [first] = kinds;
  const agree = kinds.every((kind) => kind?.currency === first?.currency && kind?.minor_units === first?.minor_units);
  if (first && agree) return sumInWords(value, first.currency, first.minor_units);
  // The same figure is a different sum of money at each gate.
  if (first && kinds.every((kind) => kind !== undefined))
    return anyOf([...new Set(kinds.map((kind) => sumInWords(value, kind.currency, kind.minor_units)))]);
  return value.toLocaleString('en-GB');
}

const OPERATOR_IN_WORDS: Record<Condition['op'], string> = {
  '=': 'is',
  '!=': 'is not',
  in: 'is',
  not_in: 'is not',
  '<': 'is under',
  '<=': 'is at most',
  '>': 'is over',
  '>=': 'is at least',
  starts_with: 'starts with',
  email_domain_in: 'is an address at',
};

/** Several conditions that a field is absent, as one clause: "there is no Cc or Bcc". */
export function absencesInWords(gates: Gate[], absences: Condition[]): string {
  return `there is no ${anyOf(absences.map(({ field }) => fieldInWords(gates, field)))}`;
}

/** One of a policy's `conditions`, such as "every Cc, if there is one, is an address at example.com". */
export function conditionInWords(gates: Gate[], conditions: Condition[], condition: Condition): string {
  const { field, op, value, if_present } = condition;
  if (isAbsence(condition)) return absencesInWords(gates, [condition]);
  const values =
    op === 'email_domain_in' ? value : [value].flat().map((each) => valueInWords(gates, conditions, field, each));
  const subject = `${isList(field) ? 'every ' : ''}${fieldInWords(gates, field)}${if_present ? ', if there is one,' : ''}`;
  return `${subject} ${OPERATOR_IN_WORDS[op]} ${anyOf(values)}`;
}
