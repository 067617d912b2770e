/**
 * Converts money between whole units, which people type, and minor units, which the API takes. Both directions work on
 * the digits, so there is no floating-point rounding.
 */
import { invalid } from '../api/client.js';

/** Throws an error for the form's `field` unless the text is a valid amount. */
export function toMinor(field: string, text: string, minorUnits: number): number {
  // A comma is accepted only as a thousands separator. "12,50" is refused, since dropping its comma would give 1250.
  const [, whole, places = ''] = /^(\d+|[1-9]\d{0,2}(?:,\d{3})+)(?:\.(\d+))?$/.exec(text.trim()) ?? [];
  if (whole === undefined) throw invalid(field, `must be an amount, such as ${minorUnits > 0 ? '50 or 12.50' : '500'}`);
  if (places.length > minorUnits) {
    throw invalid(field, minorUnits > 0 ? `may have at most ${minorUnits} decimal places` : 'must be a whole amount');
  }
  const amount = Number(whole.replaceAll(',', '') + places.padEnd(minorUnits, '0'));
  if (!Number.isSafeInteger(amount)) throw invalid(field, 'is too large');
  return amount;
}

/** Formats an amount for a form's input, such as `50` or `12.50`. */
export function toWhole(amount: number, minorUnits: number): string {
  const digits = String(Math.abs(amount)).padStart(minorUnits + 1, '0');
  const places = digits.slice(digits.length - minorUnits);
  return `${amount < 0 ? '-' : ''}${digits.slice(0, digits.length - minorUnits)}${Number(places) ? `.${places}` : ''}`;
}
