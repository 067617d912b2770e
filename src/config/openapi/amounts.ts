/** Works out which field of an operation is its amount, and in which currency and units. */
import type { AmountDeclaration } from '../../engine/gate.js';
import { isIsoCurrency, standardMinorUnits } from '../../engine/money.js';
import { HEADER_FIELD, isInBody } from '../../engine/request/fields.js';
import type { Bands } from '../../engine/risk.js';
import type { Field } from './schemas.js';
import { singular, shortList, vocabulary, wordsOf } from './text.js';

const AMOUNTS = vocabulary('amount amt total cent pence');
const PRICES = vocabulary('price cost money subtotal');
/** Words for money that is added on top of an amount, or is not paid at all. */
const EXTRAS = vocabulary(`fee tip gratuity tax vat duty surcharge commission cashback donation discount shipping
  budget balance revenue income`);
const ESTIMATES = vocabulary('max maximum min minimum limit threshold cap estimated expected');
const REPEATS = vocabulary('interval frequency recurring recurrence schedule');
const UNITS = vocabulary('in minor major unit value money decimal');
const QUANTITIES = vocabulary('quantity qty');
/** A field whose name ends in one of these may describe money, but does not hold an amount. */
const NOT_MONEY = vocabulary(`id identifier number type kind code currency name description reference status count
  url date time timestamp at year month day version behavior`);

const SAYS_MINOR = /\bin (\w+ )?(cents|pence|pennies)\b|\b(minor|smallest|lowest)( \w+){0,2} (unit|denomination)/i;
const SAYS_WHOLE = /\b(in|of|whole) (\w+ )?(dollars|pounds|euros)\b|\b(major|whole)( currency)? units?\b/i;
const SAYS_OTHER = /\b(micro|milli|nano)s?\b|\b(micro|milli)units?\b|\b(hundredths|thousandths|millionths)\b/i;

/** In whole units of the currency. */
const DEFAULT_BANDS = { low: 50, medium: 200 };

export const UNIT_KINDS = ['minor', 'whole'] as const;

/** What the person running the import supplies when the document does not say. */
export interface GivenMoney {
  currency?: string | undefined;
  units?: (typeof UNIT_KINDS)[number] | undefined;
}

export interface Money {
  amount?: AmountDeclaration;
  bands?: Bands;
  /** The request's other figures, which the amount does not include. */
  rivals: Field[];
  notes: string[];
}

const wordsIn = (key: string | undefined): string[] => wordsOf(key ?? '').map(singular);
const ownWords = ({ keys }: Field): string[] => wordsOf(keys.at(-1) ?? '');
const isCode = (word: string): boolean => isIsoCurrency(word.toUpperCase());
const isUnit = (word: string): boolean => UNITS.has(word) || isCode(word);
const isNumeric = ({ type }: Field): boolean => type === 'integer' || type === 'number';
const namesOf = (fields: Field[]): string => shortList(fields.map(({ name }) => name));

function couldBeFigure(field: Field): boolean {
  if (field.type === 'unknown' || field.type === 'choice' || field.name.startsWith(HEADER_FIELD)) return false;
  const isId = field.type === 'scalar' && /^(the |an? )?(\w+ )?id(entifier)?\b/i.test(field.description);
  return !isId && !NOT_MONEY.has(wordsIn(field.keys.at(-1)).at(-1) ?? '');
}

/** True for `amount_to_capture`, `unit_price`, `tip` and `fee.value`, but not for `price_id` or `total_count`. */
export function isMoney(field: Field): boolean {
  const own = wordsIn(field.keys.at(-1));
  const words = own.every(isUnit) ? [...wordsIn(field.keys.at(-2)), ...own] : own;
  const isNamed = words.some((word) => AMOUNTS.has(word) || PRICES.has(word));
  const isExtra = isNumeric(field)
    ? words.some((word) => EXTRAS.has(word))
    : EXTRAS.has(words.findLast((word) => !isUnit(word)) ?? '');
  return couldBeFigure(field) && (isNamed || isExtra);
}

export function isQuantity(field: Field): boolean {
  return ownWords(field).some((word) => QUANTITIES.has(word));
}

/** Whether the name means simply "the amount", as `amount`, `total_usd` and `amount_money.amount` do. */
function isPlain({ keys }: Field): boolean {
  const words = keys.flatMap(wordsIn);
  const isUnitPrice = words.some((word, index) => word === 'unit' && AMOUNTS.has(words[index + 1] ?? ''));
  return (
    !isUnitPrice && words.some((word) => AMOUNTS.has(word)) && words.every((word) => AMOUNTS.has(word) || isUnit(word))
  );
}

/**
 * Declares no amount when in doubt, because reading too small an amount would rate a large payment as low risk.
 * `isPayment` means that the operation does nothing but move money.
 */
export function moneyOf(fields: Field[], isPayment: boolean, given: GivenMoney): Money {
  const candidates = fields.filter(isMoney);
  if (candidates.length === 0) return { rivals: [], notes: [] };
  const without = (cause: string): Money => ({ rivals: [], notes: [`No amount is declared: ${cause}.`] });

  const likeliest = candidates.some(isPlain) ? candidates.filter(isPlain) : candidates;
  const [field, twin] = likeliest;
  if (!field || twin) return without(`it could be any of ${namesOf(likeliest)}`);
  if (!isPlain(field) && fields.some(isQuantity)) return without(`${field.name} may be multiplied by a quantity`);
  if (
    field.keys.flatMap(wordsIn).some((word) => EXTRAS.has(word) || ESTIMATES.has(word)) ||
    !(isPayment || field.isRequired)
  ) {
    return without(`${field.name} may not be what the request pays`);
  }

  const isRival = (each: Field): boolean =>
    candidates.includes(each) ||
    isQuantity(each) ||
    (isNumeric(each) && couldBeFigure(each) && !each.isRequired && isInBody(each.name));
  const rivals = fields.filter((each) => each !== field && isRival(each));
  // These other figures cannot be left undeclared: every request has the required ones, and the proxy rejects a request
  // with an undeclared query parameter.
  const lasting = rivals.filter(({ name, isRequired }) => isRequired || !isInBody(name));
  if (lasting.length > 0) return without(`${field.name} may leave out ${namesOf(lasting)}`);

  const [naming, second] = currencyFieldsOf(field, fields);
  if (second) return without(`${field.name} could be in ${naming?.name} or in ${second.name}`);
  const sample = naming?.samples.find(isCode);
  // If each request names its own currency, the value in the document is only an example.
  const currency = naming ? (given.currency ?? sample?.toUpperCase()) : (currencyNamedBy(field) ?? given.currency);
  if (currency === undefined) return without(`the document names no currency for ${field.name}, so give one`);

  const minor_units = standardMinorUnits(currency);
  const units = unitsOf(field, minor_units, given.units);
  if (units === undefined) {
    return without(
      `the units of ${field.name} are unknown. Say whether it counts minor units, such as cents, or whole ones`,
    );
  }

  const isLower = sample === undefined ? /lower.?case/i.test(naming?.description ?? '') : /^[a-z]/.test(sample);
  const repeats = fields.some(({ keys }) => wordsIn(keys[0]).some((word) => REPEATS.has(word)));
  const isPrice = ownWords(field).some((word) => PRICES.has(word));
  const isSure = !repeats && (isPlain(field) || (isPayment && field.isRequired && !isPrice));
  const notes = [
    !isSure && `It has no bands, since ${field.name} may not be all that the request pays.`,
    !naming && !currencyNamedBy(field) && `A request names no currency, so every amount is taken to be in ${currency}.`,
    rivals.length > 0 && `The amount does not count these, so a request with one takes a person: ${namesOf(rivals)}.`,
  ].filter((note) => note !== false);
  const scale = 10 ** minor_units;
  return {
    amount: {
      field: field.name,
      currency,
      minor_units,
      ...(naming && { currency_field: naming.name }),
      ...(isLower && { currency_case: 'lower' }),
      ...(units === 'whole' && { decimal: true }),
    },
    ...(isSure && { bands: { low: DEFAULT_BANDS.low * scale, medium: DEFAULT_BANDS.medium * scale } }),
    rivals,
    notes,
  };
}

/**
 * A number that may have a fraction is in whole units. An integer could be in any unit, so the document or the user
 * must say which.
 */
function unitsOf(field: Field, minorUnits: number, given: GivenMoney['units']): GivenMoney['units'] {
  const [name, { description }] = [field.keys.flatMap(wordsOf).join(' '), field];
  if (SAYS_OTHER.test(`${name} ${description}`)) return undefined;
  const isMinor = /\b(cents?|pence|minor)\b/.test(name) || SAYS_MINOR.test(description);
  const isWhole = /\bmajor\b/.test(name) || SAYS_WHOLE.test(description);
  if (isMinor !== isWhole) return isMinor ? 'minor' : 'whole';
  return isMinor || (field.type === 'integer' && minorUnits > 0) ? given : 'whole';
}

/**
 * Finds the currency fields nearest to the amount: next to it, or else in an enclosing object. `tip.currency` applies
 * only to the tip.
 */
function currencyFieldsOf(amount: Field, fields: Field[]): Field[] {
  const naming = fields.filter(
    (each) =>
      (each.type === 'scalar' || each.type === 'choice') &&
      /(^|,)(currency|ccy)(,(iso|code|id))*$/.test(ownWords(each).join()),
  );
  const above = naming.filter(({ keys }) => keys.slice(0, -1).every((key, index) => key === amount.keys[index]));
  const depth = Math.max(...above.map(({ keys }) => keys.length));
  const nearest = above.length > 0 ? above.filter(({ keys }) => keys.length === depth) : naming;
  const plain = nearest.filter((each) => /^(iso,)?(currency|ccy)/.test(ownWords(each).join()));
  return plain.length > 0 ? plain : nearest;
}

function currencyNamedBy(field: Field): string | undefined {
  const last = ownWords(field).at(-1) ?? '';
  if (last === 'pence') return 'GBP';
  if (isCode(last)) return last.toUpperCase();
  const [only, second] = new Set(field.description.match(/\b[A-Z]{3}\b/g)?.filter(isCode));
  return second === undefined ? only : undefined;
}
