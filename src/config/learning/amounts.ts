/** Drafts a gate's amount, and notes what it had to assume. */
import type { GivenMoney } from '../openapi/amounts.js';
import type { ApiOperation } from '../openapi/operations.js';
import { suggest, type Suggestion } from '../openapi/suggest.js';
import { shortList, wordsOf } from '../openapi/text.js';

/** The default bands were chosen for currencies of about this worth. */
const SUITS_BANDS = ['USD', 'EUR', 'GBP'];

/**
 * A request does not say what its amount counts, and may name no currency. So this guesses, and says that it did. A
 * guess gets no bands, because it must not lower a request's risk.
 */
export function withAmount(operation: ApiOperation, given: GivenMoney): Suggestion {
  const known = suggest(operation, [], given);
  if (known.approval.amount) return known;

  const isInCents = operation.fields.some(({ name }) => wordsOf(name).includes('cents'));
  const namesCurrency = operation.fields.some(({ samples }) => samples.length > 0);
  const currency = given.currency ?? (isInCents && !namesCurrency ? 'USD' : undefined);
  const guessed = suggest(operation, [], { currency, units: given.units ?? 'minor' });
  const { amount, bands: _bands, ...approval } = guessed.approval;
  if (!amount) {
    const reworded = (note: string): string =>
      note.replace(
        /the document names no (currency for .*), so give one/,
        'no request named a $1. Give one with --currency',
      );
    return { ...guessed, notes: guessed.notes.map(reworded) };
  }
  const example = `${(1000 / 10 ** amount.minor_units).toFixed(amount.minor_units)} ${amount.currency}`;
  const note = `This is a guess: 1000 in ${amount.field} means ${example}. If not, give --units whole or --currency.`;
  return { ...guessed, approval: { ...approval, amount }, notes: [note, ...guessed.notes] };
}

export function notesOnCurrency({ approval: { amount, bands } }: Suggestion, { fields }: ApiOperation): string[] {
  if (!amount) return [];
  const { currency, currency_field, minor_units } = amount;
  const seen = fields.find(({ name }) => name === currency_field)?.samples ?? [];
  const others = [...new Set(seen.map((code) => code.toUpperCase()))].filter((code) => code !== currency);
  const whole = (minor = 0): string => `${Number(minor) / 10 ** minor_units} ${currency}`;
  return [
    others.length > 0 &&
      `A gate counts one currency, and this one counts ${currency}. Requests also named ${shortList(others)}, and the gate reads no amount from those. Choose the currency with --currency.`,
    bands !== undefined &&
      !SUITS_BANDS.includes(currency) &&
      `Risk is low up to ${whole(bands.low)} and medium up to ${whole(bands.medium)}. Those figures suit dollars, so set bands that suit ${currency}.`,
  ].filter((note) => note !== false);
}
