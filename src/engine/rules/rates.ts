/** Converts amounts to US dollars at a bundle's exchange rates, so that rules can compare across currencies. */
import { money, standardMinorUnits } from '../money.js';
import type { Sum } from './spend.js';

export const RATE_PLACES = 12;

/** Dollars have 16 decimal places here: twelve for a rate and four for an amount. So nothing is ever rounded. */
export const USD_PLACES = RATE_PLACES + 4;

/** By currency, the value of 0.0001 of its major unit, in dollars with USD_PLACES decimal places. */
export type Rates = ReadonlyMap<string, bigint>;

export function readRates(usdPerUnit: Record<string, string>): Rates {
  const scaled = Object.entries({ ...usdPerUnit, USD: '1' }).map(([currency, rate]): [string, bigint] => {
    const [whole, places = ''] = rate.split('.');
    return [currency, BigInt(whole + places.padEnd(RATE_PLACES, '0'))];
  });
  return new Map(scaled);
}

const TO_FOUR_PLACES = [10_000n, 1000n, 100n, 10n, 1n];

/** Null for a currency with no rate. */
export function inUsd({ amount, currency, minor_units }: Sum, rates: Rates): bigint | null {
  const [rate, scale] = [rates.get(currency), TO_FOUR_PLACES[minor_units]];
  return rate === undefined || scale === undefined ? null : amount * scale * rate;
}

export interface Threshold {
  amount: number;
  currency: string;
}

/**
 * A bundle is rejected unless each rule's currency has a rate. If one were missing anyway, a threshold of zero makes
 * the rule fire.
 */
export function thresholdInUsd({ amount, currency }: Threshold, rates: Rates): bigint {
  return inUsd({ amount: BigInt(amount), currency, minor_units: standardMinorUnits(currency) }, rates) ?? 0n;
}

const formattedThresholds = new WeakMap<Threshold, string>();

/** Cached for each rule, since formatting money takes longer than running the rule. */
export function thresholdInWords(threshold: Threshold): string {
  const words = formattedThresholds.get(threshold) ?? money(threshold.amount, threshold.currency).display;
  formattedThresholds.set(threshold, words);
  return words;
}

/** Formats dollars in the rule's own currency, rounded to the nearest minor unit. Use it only in messages. */
export function inWords(usd: bigint, { currency }: Threshold, rates: Rates): string {
  const unit = thresholdInUsd({ amount: 1, currency }, rates) || 1n;
  return money((usd + unit / 2n) / unit, currency).display;
}

/** `SGD 4,029.50 (about $3,028.17)` */
export function sumInWords(sum: Sum, usd: bigint, threshold: Threshold, rates: Rates): string {
  const { display } = money(sum.amount, sum.currency, sum.minor_units);
  return sum.currency === threshold.currency ? display : `${display} (about ${inWords(usd, threshold, rates)})`;
}
