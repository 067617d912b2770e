/** Schemas for the values in spend rules. Each accepts the ways that people type a value, and normalises it. */
import { z } from 'zod';
import { currencyCode } from '../money.js';
import { readCountry, readMcc } from './spend.js';

/** `read` returns the normalised value, or null if it is invalid. */
export function typed(read: (value: string | number) => string | null, what: string): z.ZodType<string> {
  return z
    .union([z.string(), z.number()], `must be ${what}`)
    .describe(what)
    .transform((value, context) => {
      const result = read(value);
      if (result === null) context.addIssue(`${JSON.stringify(value).slice(0, 40)} is not ${what}`);
      return result ?? z.NEVER;
    });
}

function readMccRange(value: string | number): string | null {
  const [first, last = first, more] = String(value).split(/[-–]/).map(readMcc);
  if (!first || !last || last < first || more !== undefined) return null;
  return first === last ? first : `${first}-${last}`;
}

export const mccs = z
  .array(typed(readMccRange, 'a merchant category code, such as 4511, or a rising range, such as 3000-3299'))
  .min(1, 'must list a code')
  .max(1000);

export const country = typed(readCountry, 'an ISO 3166 country code, such as GB');

export const currency = currencyCode;

export const amount = z
  .int({ error: "must be a whole number of the currency's minor units" })
  .min(0, 'must be zero or more')
  .describe("In the currency's ISO 4217 minor units: USD 25 is 2500, JPY 25 is 25 and KWD 25 is 25000.");

export const severity = z
  .string()
  .toLowerCase()
  .describe('flag or deny')
  .pipe(z.enum(['flag', 'deny'], 'must be flag or deny'));
