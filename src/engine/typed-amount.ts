/** Reads an amount of money as a person types it. It works on the digits, so there is no floating-point rounding. */

/** Makes the error to throw, from a cause such as "must be a whole amount". */
type Invalid = (cause: string) => Error;

const NAMES = new Intl.DisplayNames('en', { type: 'currency', fallback: 'none' });

function symbolOf(currency: string, currencyDisplay: 'symbol' | 'narrowSymbol'): string | undefined {
  if (!/^[A-Z]{3}$/.test(currency)) return undefined;
  const parts = new Intl.NumberFormat('en', { style: 'currency', currency, currencyDisplay }).formatToParts(0);
  return parts.find(({ type }) => type === 'currency')?.value.toUpperCase();
}

const named = (code: string): string =>
  symbolOf(code, 'symbol') && NAMES.of(code) ? `${NAMES.of(code)} (${code})` : code;

/** Removes the currency's own symbol or code from either end. Throws if the text names another currency. */
function withoutCurrency(text: string, currency: string, invalid: Invalid): string {
  const [, before = '', figure = '', after = ''] = /^([^\d\s.,-]*)\s*(.*?)\s*([^\d\s.,]*)$/s.exec(text.toUpperCase())!;
  const own = ['', currency, symbolOf(currency, 'symbol'), symbolOf(currency, 'narrowSymbol')];
  const mark = [before, after].find((each) => !own.includes(each));
  if (mark === undefined) return figure;
  const other = Intl.supportedValuesOf('currency').find((code) => code === mark || symbolOf(code, 'symbol') === mark);
  if (other && currency) throw invalid(`must be in ${named(currency)}, not ${named(other)}`);
  return text;
}

/** Returns minor units. Throws unless the text is a valid amount of `currency`, such as `20` or `£20`. */
export function readAmount(text: string, minorUnits: number, currency: string, invalid: Invalid): number {
  const figure = withoutCurrency(text.trim(), currency.trim().toUpperCase(), invalid);
  // A comma is accepted only as a thousands separator. "12,50" is refused, since dropping its comma would give 1250.
  const [, whole, places = ''] = /^(\d+|[1-9]\d{0,2}(?:,\d{3})+)(?:\.(\d+))?$/.exec(figure) ?? [];
  if (whole === undefined) throw invalid(`must be an amount, such as ${minorUnits > 0 ? '50 or 12.50' : '500'}`);
  if (places.length > minorUnits) {
    throw invalid(minorUnits > 0 ? `may have at most ${minorUnits} decimal places` : 'must be a whole amount');
  }
  const amount = Number(whole.replaceAll(',', '') + places.padEnd(minorUnits, '0'));
  if (!Number.isSafeInteger(amount)) throw invalid('is too large');
  return amount;
}
