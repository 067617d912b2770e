/** Derives what policies and spend rules test from a call's fields: the values, the amount, the count and the risk. */
import type { AmountDeclaration, Gate } from './gate.js';
import { magnitude } from './money.js';
import { BATCH_SIZE, type Fields, integerOf, isList, stringOf } from './request/fields.js';
import { itemsOf, parseOwnJson, textOf } from './request/json-text.js';
import { type Bands, type Risk, riskOf } from './risk.js';

/** For each bound field, the values that must all pass a test: its one value, or each item of its list. Never empty. */
export type Tested = Map<string, string[]>;

/** What a policy judges. */
export interface Facts {
  /** The bound values, as the request wrote them. */
  bound: Fields;
  undeclared: Fields;
  /** The same values, with a decimal amount converted to minor units. */
  tested: Tested;
  /** How many effects the call has, for the caps that count requests. */
  count: bigint;
  /** In the gate's currency and units. Undefined unless the request gives an exact amount in those. */
  amount: bigint | undefined;
  risk: Risk;
}

export function factsOf(gate: Gate, bands: Bands, bound: Fields, undeclared: Fields): Facts {
  const tested: Tested = new Map();
  for (const [name, json] of bound) {
    const values = isList(name) ? itemsOf(parseOwnJson(json)).map(textOf) : [json];
    const decimal = gate.amount?.decimal && gate.amount.field === name ? gate.amount : undefined;
    if (values.length > 0) tested.set(name, decimal ? values.map((each) => inMinorUnits(each, decimal)) : values);
  }
  const amount = gate.amount && amountOf(gate.amount, tested);
  const count = integerOf(bound.get(BATCH_SIZE)) ?? 1n;
  return { bound, undeclared, tested, count, amount, risk: riskOf(gate, bands, amount) };
}

/**
 * Converts by moving digits, never through a float. If the result would not be exact it is null, which fails every
 * test.
 */
function inMinorUnits(json: string, { minor_units }: AmountDeclaration): string {
  const [, whole, places = ''] = /^(-?(?:0|[1-9]\d{0,18}))(?:\.(\d+))?$/.exec(stringOf(json) ?? json) ?? [];
  if (whole === undefined || places.length > minor_units) return 'null';
  return String(BigInt(whole + places.padEnd(minor_units, '0')));
}

/** The sum of a field's absolute values. Undefined unless each is a whole number. */
export function totalOf(values: string[] | undefined): bigint | undefined {
  const numbers = values?.map(integerOf);
  if (!numbers?.every((number) => number !== undefined)) return undefined;
  return numbers.reduce((total, number) => total + magnitude(number), 0n);
}

/** The currency as a request must write it. */
export function currencyAsWritten({ currency, currency_case }: AmountDeclaration): string {
  return currency_case === 'lower' ? currency.toLowerCase() : currency;
}

/** Whether the request names exactly the currency that its gate declares. True if the gate has no `currency_field`. */
export function isInOwnCurrency(amount: AmountDeclaration, tested: Tested): boolean {
  if (amount.currency_field === undefined) return true;
  const code = JSON.stringify(currencyAsWritten(amount));
  return tested.get(amount.currency_field)?.every((each) => each === code) ?? false;
}

function amountOf(amount: AmountDeclaration, tested: Tested): bigint | undefined {
  if (!isInOwnCurrency(amount, tested)) return undefined;

  const values = tested.get(amount.field);
  const total = totalOf(values);
  if (total === undefined || !values?.some((each) => each.startsWith('-'))) return total;
  // A mix of positive and negative items has no amount, since items that cancel out would make a large payment look
  // small.
  return values.every((each) => each.startsWith('-')) ? -total : undefined;
}
