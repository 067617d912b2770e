/** Defines the shape of a policies file, and how it writes amounts of money. */
import { z } from 'zod';
import { template } from '../../config/skills/approval-block.js';
import { name, strict, word } from '../../config/value-schemas.js';
import { currencyCode, standardMinorUnits } from '../../engine/money.js';
import { SELECTORS } from '../../engine/policies/policy.js';
import { RISKS } from '../../engine/risk.js';
import { readAmount } from '../../engine/typed-amount.js';
import { routeShape } from '../approvals/approval-routes.js';
import { termsShape } from '../policies/terms.js';
import { invalid } from '../responses/errors.js';
import { byRisk } from '../storage/routing.js';

const MOST_ENTRIES = 500;

const AMOUNT = 'must be an amount with its currency, such as 50.00 GBP';
const amount = z
  .string(AMOUNT)
  .trim()
  .max(40, AMOUNT)
  .regex(/^([\d.,]+\s*[A-Za-z]{3}|[A-Za-z]{3}\s*[\d.,]+)$/, AMOUNT)
  .toUpperCase();

export const currencyOf = (text: string): string => text.replace(/[^A-Z]/g, '');

/** `text` must have passed the schema. */
export function minorUnitsOf(field: string, text: string, currency = currencyOf(text), places?: number): number {
  if (currencyOf(text) !== currency) throw invalid(field, `must be in ${currency}`);
  const figure = readAmount(text, places ?? standardMinorUnits(currency), currency, (cause) => invalid(field, cause));
  if (figure === 0) throw invalid(field, 'must be above zero');
  return figure;
}

export function writeAmount(figure: number, currency: string, places = standardMinorUnits(currency)): string {
  const digits = String(figure).padStart(places + 1, '0');
  return `${places === 0 ? digits : `${digits.slice(0, -places)}.${digits.slice(-places)}`} ${currency}`;
}

/** A key with no value is a fault. Read as left out, a blank `agent_id:` would mean every agent. */
const given = <T extends z.ZodType>(term: z.ZodOptional<z.ZodNullable<T>>): z.ZodOptional<T> =>
  term.unwrap().unwrap().optional();

const time = z.union(
  [z.iso.date(), z.iso.datetime({ offset: true })],
  'must be a date or a time, such as 2027-03-01T09:00:00Z',
);

export const policyEntry = strict({
  name: name.toLowerCase().describe('Tells this policy from the others. A new name makes a new policy.'),
  effect: word(['include', 'exclude']).optional(),
  selector: word(SELECTORS),
  agent_id: given(termsShape.agent_id),
  requires: given(termsShape.requires),
  skill_id: given(termsShape.skill_id),
  matches: given(termsShape.matches),
  max_risk: word(RISKS).optional(),
  limit: strict({ under: amount }).optional(),
  except: given(termsShape.except),
  conditions: given(termsShape.conditions),
  per_turn: given(termsShape.per_turn),
  per_day: given(termsShape.per_day),
  sum_per_day: given(termsShape.sum_per_day),
  daily_totals: z.array(amount).max(200).optional(),
  mode: word(['trial', 'on']).optional(),
  expires_at: z
    .preprocess((value) => (typeof value === 'string' ? value.replace(' ', 'T') : value), time)
    .optional()
    .describe('If it is left out, a policy keeps its expiry, and a new one gets 90 days.'),
});
export type PolicyEntry = z.infer<typeof policyEntry>;

export const bandsEntry = strict({
  currency: currencyCode.optional(),
  skill_id: name.optional(),
  requires: name.optional(),
  matches: template.optional(),
  low_under: amount.optional(),
  medium_under: amount.optional(),
});
export type BandsEntry = z.infer<typeof bandsEntry>;

export const routeEntry = strict({ ...routeShape, role_ids: routeShape.role_ids.default([]) });

const section = z.array(z.unknown(), 'must be a list; write [] to have none').max(MOST_ENTRIES);

/** Every section is required, and `version` is written last, so that a file which was cut short is refused. */
export const outline = strict({
  policies: section,
  bands: section,
  routes: strict(byRisk(() => z.unknown().optional())),
  version: z.literal(1, {
    error: ({ input }) =>
      input === undefined || input === null
        ? 'must be 1. An export ends with "version: 1", so this file may have been cut short'
        : 'must be the number 1, without quotes',
  }),
});

export const policyFile = outline.extend({
  policies: z.array(policyEntry),
  bands: z.array(bandsEntry),
  routes: strict(byRisk(() => routeEntry.partial().optional())),
});
