import type { AmountDeclaration, Gate } from './gate.js';
import { magnitude } from './money.js';
import { BATCH_SIZE, type Fields, integerOf, isList, stringOf } from './request/fields.js';
import { itemsOf, parseOwnJson, textOf } from './request/json-text.js';
import { type Bands, type Risk, riskOf } from './risk.js';

/** By bound field, the values that a test must hold for: its one value, or each of a list's. Never none. */
export type Tested = Map<string, string[]>;

/** What a policy judges. */
export interface Facts {
  /** As the request wrote them. */
  bound: Fields;
  undeclared: Fields;
  /** With a decimal amount in minor units. */
  tested: Tested;
  /** How many effects it has, for the caps that count. */
  count: bigint;
  /** In the gate's currency and units. Undefined unless the request says exactly that. */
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

/** By moving digits, never through a float. Null, which passes no test, where that would not be exact. */
function inMinorUnits(json: string, { minor_units }: AmountDeclaration): string {
  const [, whole, places = ''] = /^(-?(?:0|[1-9]\d{0,18}))(?:\.(\d+))?$/.exec(stringOf(json) ?? json) ?? [];
  if (whole === undefined || places.length > minor_units) return 'null';
  return String(BigInt(whole + places.padEnd(minor_units, '0')));
}

/** The sum of a field's magnitudes, if each of its values is a whole number. */
export function totalOf(values: string[] | undefined): bigint | undefined {
  const numbers = values?.map(integerOf);
  if (!numbers?.every((number) => number !== undefined)) return undefined;
  return numbers.reduce((total, number) => total + magnitude(number), 0n);
}

/** The currency as a request must write it. */
export function currencyAsWritten({ currency, currency_case }: AmountDeclaration): string {
  return currency_case === 'lower' ? currency.toLowerCase() : currency;
}

/** Where a request names its own currency: whether it names exactly the one that its gate declares. */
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
  // Items that cancel out would make a large payment look small.
  return values.every((each) => each.startsWith('-')) ? -total : undefined;
}
