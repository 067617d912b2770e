/** Which of an operation's fields is its amount, in what currency and units. */
import type { AmountDeclaration } from '../../engine/gate.js';
import { isIsoCurrency, standardMinorUnits } from '../../engine/money.js';
import { HEADER_FIELD } from '../../engine/request/fields.js';
import type { Bands } from '../../engine/risk.js';
import type { Field } from './schemas.js';
import { someOf, vocabulary, wordsOf } from './words.js';

const AMOUNTS = vocabulary('amount total price cents pence');
const UNITS = vocabulary('in cents pence minor units value');
const QUANTITIES = vocabulary('quantity qty');
const SAYS_MINOR = /\bin (\w+ )?(cents|pence|pennies)\b|\b(minor|smallest|lowest)( \w+){0,2} (unit|denomination)/i;

/** In whole units of the currency. */
const DEFAULT_BANDS = { low: 50, medium: 200 };

export interface Money {
  amount?: AmountDeclaration;
  bands?: Bands;
  notes: string[];
}

const ownWords = ({ keys }: Field): string[] => wordsOf(keys.at(-1) ?? '');
const isCode = (word: string): boolean => isIsoCurrency(word.toUpperCase());

/** `amount`, `unit_price`, `fee_cents`, `total_usd` and `amount.value`, but not `price_id` or `total_count`. */
export function isAmount(field: Field): boolean {
  if (field.type === 'unknown' || field.name.startsWith(HEADER_FIELD)) return false;
  const own = ownWords(field);
  const words = own.join() === 'value' ? wordsOf(field.keys.at(-2) ?? '') : own;
  const noun = words.findLast((word) => AMOUNTS.has(word) || !(UNITS.has(word) || isCode(word)));
  return AMOUNTS.has(noun ?? '') && !(field.type === 'scalar' && /\bid(entifier)?\b/i.test(field.description));
}

export function isQuantity(field: Field): boolean {
  return ownWords(field).some((word) => QUANTITIES.has(word));
}

/** An amount that is too small is the dangerous mistake: it makes a large payment low. So a doubt leaves none. */
export function moneyOf(fields: Field[], givenCurrency: string | undefined): Money {
  const candidates = fields.filter(isAmount);
  if (candidates.length === 0) return { notes: [] };
  const without = (cause: string): Money => ({ notes: [`No amount is declared: ${cause}.`] });

  const isWhole = ({ keys }: Field): boolean => /^(amount|total)$/.test(wordsOf(keys[0] ?? '')[0] ?? '');
  const likeliest = candidates.some(isWhole) ? candidates.filter(isWhole) : candidates;
  const [field, rival] = likeliest;
  if (!field || rival) return without(`it could be any of ${someOf(likeliest.map(({ name }) => name))}`);
  if (!isWhole(field) && fields.some(isQuantity)) return without(`${field.name} may be multiplied by a quantity`);

  const naming = fields
    .filter((each) => each.type === 'scalar' && /(^|,)currency(,code)?$/.test(ownWords(each).join()))
    .toSorted((a, b) => Number(isBeside(b, field)) - Number(isBeside(a, field)))[0];
  const sample = naming?.samples.find(isCode);
  // Where a request names its currency, the document's sample is only an example of one.
  const currency = naming ? (givenCurrency ?? sample?.toUpperCase()) : (currencyNamedBy(field) ?? givenCurrency);
  if (currency === undefined) return without(`the document names no currency for ${field.name}, so give one`);

  const isMinor =
    /cents|pence|minor/.test(ownWords(field).join()) || (field.type !== 'number' && SAYS_MINOR.test(field.description));
  const isLower = sample === undefined ? /lower.?case/i.test(naming?.description ?? '') : /^[a-z]/.test(sample);
  const minor_units = standardMinorUnits(currency);
  const others = candidates.filter((each) => each !== field).map(({ name }) => name);
  const notes = [
    !isMinor &&
      field.type === 'integer' &&
      `${field.name} is read as whole ${currency}. If it counts minor units, turn decimal off.`,
    !naming && !currencyNamedBy(field) && `A request names no currency, so every amount is taken to be in ${currency}.`,
    others.length > 0 && `The amount leaves out ${someOf(others)}.`,
  ].filter((note) => note !== false);
  return {
    amount: {
      field: field.name,
      currency,
      minor_units,
      ...(naming && { currency_field: naming.name }),
      ...(isLower && { currency_case: 'lower' }),
      ...(!isMinor && { decimal: true }),
    },
    bands: { low: DEFAULT_BANDS.low * 10 ** minor_units, medium: DEFAULT_BANDS.medium * 10 ** minor_units },
    notes,
  };
}

function isBeside(one: Field, other: Field): boolean {
  return one.keys.slice(0, -1).join() === other.keys.slice(0, -1).join();
}

function currencyNamedBy(field: Field): string | undefined {
  const last = ownWords(field).at(-1) ?? '';
  if (last === 'pence') return 'GBP';
  if (isCode(last)) return last.toUpperCase();
  const [only, second] = new Set(field.description.match(/\b[A-Z]{3}\b/g)?.filter(isCode));
  return second === undefined ? only : undefined;
}
