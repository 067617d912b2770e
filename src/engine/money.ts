/** Converts and formats amounts of money, which are always integers in a currency's minor units. */
import currencies from 'currency-codes';
import { z } from 'zod';

export interface Money {
  amount: bigint;
  currency: string;
  minor_units: number;
  display: string;
}

export const ISO_MINOR_UNITS: ReadonlyMap<string, number> = new Map(
  currencies.data.map(({ code, digits }) => [code, digits]),
);

export const currencyCode = z
  .string()
  .trim()
  .regex(/^[A-Za-z]{3}$/, 'must be a currency code, such as GBP')
  .toUpperCase();

export function isIsoCurrency(code: string): boolean {
  return ISO_MINOR_UNITS.has(code);
}

/** The currency's number of decimal places in ISO 4217, or two if it is not listed there. */
export function standardMinorUnits(currency: string): number {
  return ISO_MINOR_UNITS.get(currency) ?? 2;
}

/**
 * Converts a non-negative amount from one number of decimal places to another. The caller picks the cautious rounding:
 * a band rounds down, which gives more risk, and a payment rounds up, which uses more of the daily total.
 */
export function rescale(amount: bigint, from: number, to: number, round: 'down' | 'up'): bigint {
  if (to >= from) return amount * 10n ** BigInt(to - from);
  const divisor = 10n ** BigInt(from - to);
  return (round === 'up' ? amount + divisor - 1n : amount) / divisor;
}

export function magnitude(amount: bigint): bigint {
  return amount < 0n ? -amount : amount;
}

/** What an amount adds to a total for its currency: its absolute value in ISO 4217 minor units, rounded up. */
export function inStandardUnits({ amount, currency, minor_units }: Omit<Money, 'display'>): bigint {
  return rescale(magnitude(amount), minor_units, standardMinorUnits(currency), 'up');
}

const formats = new Map<string, Intl.NumberFormat>();

export function money(amount: bigint | number, currency: string, minorUnits = standardMinorUnits(currency)): Money {
  const key = `${currency}${minorUnits}`;
  const digits = { minimumFractionDigits: minorUnits, maximumFractionDigits: minorUnits };
  const format = formats.get(key) ?? new Intl.NumberFormat('en', { style: 'currency', currency, ...digits });
  formats.set(key, format);
  // Given as a decimal string, the amount is formatted exactly, however large.
  const display = format.format(`${BigInt(amount)}e-${minorUnits}` as Intl.StringNumericLiteral);
  return { amount: BigInt(amount), currency, minor_units: minorUnits, display };
}

/** The next amount up that has only one non-zero digit: 3,850 and 3,999 both give 4,000. */
export function roundAbove(amount: bigint): bigint {
  const step = 10n ** BigInt(String(amount).length - 1);
  return (amount / step + 1n) * step;
}

/** The first of 1, 2, 5, 10, 20, 50… that is above this amount. */
export function banknoteAbove(amount: bigint): bigint {
  const step = 10n ** BigInt(String(amount).length - 1);
  return [1n, 2n, 5n].map((digit) => digit * step).find((round) => round > amount) ?? 10n * step;
}
