/** Labels and formatting for the spend rule pages: money, countries and merchant categories. */
import currencies from 'currency-codes';
import type { Decision } from './views.js';

export const TABS: [string, string][] = [
  ['/rules', 'Rules'],
  ['/decisions', 'Decisions'],
];

export const EVENT_KINDS: Record<Decision['event']['kind'], string> = { card_auth: 'Card payment', bill: 'Bill' };

/** Uses ISO 4217, as the server does. The browser's own table differs for some currencies, such as IQD. */
export function minorUnitsOf(currency: string): number {
  return currencies.code(currency)?.digits ?? 2;
}

export function moneyInWords(amount: number | string, currency: string, minorUnits = minorUnitsOf(currency)): string {
  const digits = { minimumFractionDigits: minorUnits, maximumFractionDigits: minorUnits };
  const format = new Intl.NumberFormat('en', { style: 'currency', currency, ...digits });
  return format.format(`${amount}e-${minorUnits}` as Intl.StringNumericLiteral);
}

const regions = new Intl.DisplayNames('en', { type: 'region', fallback: 'none' });

export function countryName(code: string): string | undefined {
  return /^[a-z]{2}$/i.test(code) ? regions.of(code.toUpperCase()) : undefined;
}

/** The categories that spending policies most often name. Any other is shown by its code alone. */
const CATEGORIES = new Map(
  Object.entries({
    '3000-3299': 'named airlines',
    '3000-3999': 'named airlines, car hire and hotels',
    4111: 'local transport',
    4112: 'rail',
    4121: 'taxis',
    4511: 'airlines',
    4722: 'travel agents',
    4829: 'money transfers',
    5411: 'groceries',
    5541: 'fuel stations',
    5732: 'electronics',
    5734: 'software',
    5812: 'restaurants',
    5813: 'bars',
    5814: 'fast food',
    5921: 'off-licences',
    5944: 'jewellers',
    5993: 'tobacconists',
    6010: 'cash over a counter',
    6011: 'cash machines',
    6051: 'currency and crypto',
    7011: 'hotels',
    7311: 'advertising',
    7512: 'car hire',
    7995: 'betting',
  }),
);

export function categoryName(code: string): string | undefined {
  return CATEGORIES.get(code);
}

/** Lists codes with their names, such as `Iran (IR) or Cuba (CU)`. */
export function anyOf(codes: string[], nameOf: (code: string) => string | undefined): string {
  const named = codes.map((code) => (nameOf(code) ? `${nameOf(code)} (${code})` : code));
  return new Intl.ListFormat('en-GB', { type: 'disjunction' }).format(named);
}
