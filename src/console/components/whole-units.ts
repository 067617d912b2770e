/**
 * Converts money between whole units, which people type, and minor units, which the API takes. Both directions work on
 * the digits, so there is no floating-point rounding.
 */
import { invalid } from '../api/client.js';

const NAMES = new Intl.DisplayNames('en', { type: 'currency', fallback: 'none' });

function symbolOf(currency: string, currencyDisplay: 'symbol' | 'narrowSymbol'): string | undefined {
  if (!/^[A-Z]{3}$/.test(currency)) return undefined;
  const parts = new Intl.NumberFormat('en', { style: 'currency', currency, currencyDisplay }).formatToParts(0);
  return parts.find(({ type }) => type === 'currency')?.value.toUpperCase();
}

const named = (code: string): string =>
  symbolOf(code, 'symbol') && NAMES.of(code) ? `${NAMES.of(code)} (${code})` : code;

/** Removes the currency's own symbol or code from either end. Throws if the text names another currency. */
function withoutCurrency(field: string, text: string, currency: string): string {
  const [, before = '', figure = '', after = ''] = /^([^\d\s.,-]*)\s*(.*?)\s*([^\d\s.,]*)$/s.exec(text.toUpperCase())!;
  const own = ['', currency, symbolOf(currency, 'symbol'), symbolOf(currency, 'narrowSymbol')];
  const mark = [before, after].find((each) => !own.includes(each));
  if (mark === undefined) return figure;
  const other = Intl.supportedValuesOf('currency').find((code) => code === mark || symbolOf(code, 'symbol') === mark);
  if (other && currency) throw invalid(field, `must be in ${named(currency)}, not ${named(other)}`);
  return text;
}

/** Throws an error for the form's `field` unless the text is a valid amount of `currency`, such as `20` or `£20`. */
export function toMinor(field: string, text: string, minorUnits: number, currency: string): number {
  const figure = withoutCurrency(field, text.trim(), currency.trim().toUpperCase());
  // A comma is accepted only as a thousands separator. "12,50" is refused, since dropping its comma would give 1250.
  const [, whole, places = ''] = /^(\d+|[1-9]\d{0,2}(?:,\d{3})+)(?:\.(\d+))?$/.exec(figure) ?? [];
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
