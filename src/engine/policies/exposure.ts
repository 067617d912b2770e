/** Computes the most money that a policy could approve, as a bound that may be too high but must never be too low. */
import type { AmountDeclaration } from '../gate.js';
import { inStandardUnits, magnitude } from '../money.js';
import { isList } from '../request/fields.js';
import { type Ceiling, exceeds, rangesOf, tighter } from '../risk.js';
import { type Condition, isListing, namesOtherCurrency } from './conditions.js';
import { asTestedBy, type BandedGate, limitAt, lowestRiskOf, type Terms } from './policy.js';

/** An upper bound. Null means unlimited. */
type UpperBound = bigint | null;

/** The most that a policy could approve in one request and in one day, in the currency's ISO 4217 minor units. */
export interface Exposure {
  currency: string;
  request: UpperBound;
  day: UpperBound;
}

function least(limits: UpperBound[]): UpperBound {
  return limits.reduce((low, each) => (low === null || (each !== null && each < low) ? each : low), null);
}

function greatest(limits: UpperBound[]): UpperBound {
  return limits.reduce((high, each) => (high === null || each === null ? null : each > high ? each : high), 0n);
}

/** The largest absolute value that the conditions allow. A negative lower bound lets money move the other way. */
function limitByConditions(conditions: Condition[], field: string): UpperBound {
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
): { request: UpperBound; sum: UpperBound } {
  const tooRisky = rangesOf(gate, bands).find(({ risk }) => exceeds(risk, bound));
  const limit = limitAt(terms, gate);
  // If the conditions allow other currencies too, their figures do not bound an amount in this one. A band, a limit or
  // a daily total still does.
  const isCurrencyKnown =
    tooRisky !== undefined ||
    limit !== undefined ||
    amount.currency in terms.daily_totals ||
    !namesOtherCurrency(terms.conditions, amount);
  if (!isCurrencyKnown) return { request: null, sum: null };

  const standard = (most: UpperBound): UpperBound =>
    most === null ? null : inStandardUnits({ ...amount, amount: most });
  const byRisk = tooRisky ? BigInt(tooRisky.from - 1) : null;
  const byLimit = limit === undefined ? null : BigInt(Math.max(limit - 1, 0));
  // A condition limits each item of a list, but not the number of items.
  const byTests = isList(amount.field) ? null : limitByConditions(terms.conditions, amount.field);
  return {
    request: standard(least([byRisk, byLimit, byTests])),
    sum: standard(terms.sum_per_day?.field === amount.field ? BigInt(terms.sum_per_day.max) : null),
  };
}

/** `covered` lists the gates that the policy covers. Other policies are ignored, because they can be revoked. */
export function exposureOf(terms: Terms, covered: BandedGate[], ceiling: Ceiling): Exposure[] {
  const bound = tighter(ceiling, terms.max_risk);
  const limits = covered.flatMap((shared) => {
    const banded = asTestedBy(terms, shared);
    const { amount } = banded.gate;
    if (!amount || exceeds(lowestRiskOf(banded), bound)) return [];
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
