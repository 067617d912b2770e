/**
 * Converts money between whole units, which people type, and minor units, which the API takes. Both directions work on
 * the digits, so there is no floating-point rounding.
 */
import { readAmount } from '../../engine/typed-amount.js';
import { invalid } from '../api/client.js';

/** Throws an error for the form's `field` unless the text is a valid amount of `currency`, such as `20` or `£20`. */
export function toMinor(field: string, text: string, minorUnits: number, currency: string): number {
  return readAmount(text, minorUnits, currency, (cause) => invalid(field, cause));
}

/** Formats an amount for a form's input, such as `50` or `12.50`. */
export function toWhole(amount: number, minorUnits: number): string {
  const digits = String(Math.abs(amount)).padStart(minorUnits + 1, '0');
  const places = digits.slice(digits.length - minorUnits);
  return `${amount < 0 ? '-' : ''}${digits.slice(0, digits.length - minorUnits)}${Number(places) ? `.${places}` : ''}`;
}
