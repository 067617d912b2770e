/** The most money that a policy could let out. It may overstate, and must never understate. */
import { currencyAsWritten } from '../facts.js';
import type { AmountDeclaration } from '../gate.js';
import { inStandardUnits, magnitude } from '../money.js';
import { isList } from '../request/fields.js';
import { type Ceiling, exceeds, rangesOf, tighter } from '../risk.js';
import { type Condition, isListing } from './conditions.js';
import { type BandedGate, reachOf, type Terms } from './policy.js';

/** Null is no limit. */
type Limit = bigint | null;

/** In the currency's ISO 4217 minor units. */
export interface Exposure {
  currency: string;
  request: Limit;
  day: Limit;
}

function least(limits: Limit[]): Limit {
  return limits.reduce((low, each) => (low === null || (each !== null && each < low) ? each : low), null);
}

function greatest(limits: Limit[]): Limit {
  return limits.reduce((high, each) => (high === null || each === null ? null : each > high ? each : high), 0n);
}

/** By magnitude, since a lower bound below zero lets money move the other way. */
function limitByConditions(conditions: Condition[], field: string): Limit {
  const tests = conditions.filter((each) => each.field === field);
  const numbersIn = ({ value }: Condition): bigint[] =>
    [value].flat().flatMap((each) => (typeof each === 'number' ? BigInt(each) : []));
  const edges = (op: '<' | '>', step: bigint): bigint[] =>
    tests
      .filter((each) => each.op.startsWith(op))
      .flatMap((each) => numbersIn(each).map((edge) => (each.op === op ? edge + step : edge)));
  const furthestBelowZero = least(edges('>', 1n).map((edge) => -edge)) ?? 0n;
  const listed = tests.filter(isListing).map((each) => greatest(numbersIn(each).map(magnitude)));
  return least([greatest([least(edges('<', -1n)), furthestBelowZero]), ...listed]);
}

function limitsOf(
  terms: Terms,
  { gate, bands }: BandedGate,
  amount: AmountDeclaration,
  bound: Ceiling,
): { request: Limit; sum: Limit } {
  const tooRisky = rangesOf(gate, bands).find(({ risk }) => exceeds(risk, bound));
  // A request may name another currency. A band or a total stops that one, but a test of its number does not.
  const isCurrencyKnown =
    !amount.currency_field ||
    tooRisky !== undefined ||
    amount.currency in terms.daily_totals ||
    terms.conditions.some(
      ({ field, op, value }) => field === amount.currency_field && op === '=' && value === currencyAsWritten(amount),
    );
  if (!isCurrencyKnown) return { request: null, sum: null };

  const standard = (limit: Limit): Limit => (limit === null ? null : inStandardUnits({ ...amount, amount: limit }));
  const byRisk = tooRisky ? BigInt(tooRisky.from - 1) : null;
  // A test bounds each item of a list, and not how many there are.
  const byTests = isList(amount.field) ? null : limitByConditions(terms.conditions, amount.field);
  return {
    request: standard(least([byRisk, byTests])),
    sum: standard(terms.sum_per_day?.field === amount.field ? BigInt(terms.sum_per_day.max) : null),
  };
}

/** `covered` are the gates that the policy covers. Other policies are left out: they can be revoked. */
export function exposureOf(terms: Terms, covered: BandedGate[], ceiling: Ceiling): Exposure[] {
  const bound = tighter(ceiling, terms.max_risk);
  const limits = covered.flatMap((banded) => {
    const { amount } = banded.gate;
    if (!amount || exceeds(reachOf(banded), bound)) return [];
    return { currency: amount.currency, ...limitsOf(terms, banded, amount, bound) };
  });
  return [...new Set(limits.map(({ currency }) => currency))].toSorted().map((currency) => {
    const own = limits.filter((each) => each.currency === currency);
    const request = greatest(own.map((each) => each.request));
    const total = terms.daily_totals[currency];
    const day = least([
      total === undefined ? null : BigInt(total),
      greatest(own.map(({ sum }) => sum)),
      request === null ? null : request * BigInt(terms.per_day ?? 0),
    ]);
    return { currency, request: least([request, day]), day };
  });
}
