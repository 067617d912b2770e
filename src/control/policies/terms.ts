/** Defines the schema of a policy's terms, and the checks and defaults that do not depend on the workspace's gates. */
import { z } from 'zod';
import { name, strict } from '../../config/value-schemas.js';
import { template } from '../../config/skills/approval-block.js';
import { currencyCode } from '../../engine/money.js';
import {
  COMPARISONS,
  type Condition,
  DOMAIN,
  isListing,
  isTextTest,
  MOST_CONDITIONS,
} from '../../engine/policies/conditions.js';
import { SELECTORS, type Terms } from '../../engine/policies/policy.js';
import { RISKS } from '../../engine/risk.js';
import { DAY_MS } from '../../engine/time.js';
import { invalid } from '../responses/errors.js';

const DEFAULT_DAYS = 90;

export const aboveZero = z.int().min(1, 'must be above zero');
export const requestCount = aboveZero.max(1e9, 'may be at most 1,000,000,000');

const field = z.string().regex(/^\P{C}{1,200}$/u, "must be a field's name");
const text = z.string().max(1000, 'may have at most 1,000 characters');
const prefix = text.min(1, 'must not be empty');
const scalar = z.union([text, z.int(), z.boolean()], 'must be text, a whole number, true or false');
const domain = z
  .string()
  .trim()
  .regex(DOMAIN, 'must be a domain such as example.com, with no @ or star, and any accents in their xn-- form')
  .toLowerCase();

const tested = {
  field,
  if_present: z
    .boolean('must be true or false')
    .optional()
    .describe('Also pass a request that does not have the field. One that has it, even as null, must pass the test.'),
};
const upTo1000 = <Item extends z.ZodType>(item: Item, noun: string): z.ZodArray<Item> =>
  z.array(item).max(1000, `may list at most 1,000 ${noun}s`);
const listOf = <Item extends z.ZodType>(item: Item, noun: string): z.ZodArray<Item> =>
  upTo1000(item, noun).min(1, `must list a ${noun}`);

export const conditionSchema: z.ZodType<Condition> = z.discriminatedUnion(
  'op',
  [
    strict({ ...tested, op: z.enum(['=', '!=']), value: scalar }),
    strict({ ...tested, op: z.literal('in'), value: upTo1000(scalar, 'value') }).refine(
      ({ value, if_present }) => value.length > 0 || if_present,
      { path: ['value'], error: 'must list a value' },
    ),
    strict({ ...tested, op: z.literal('not_in'), value: listOf(scalar, 'value') }),
    strict({ ...tested, op: z.enum(COMPARISONS), value: z.int('must be a whole number, written without quotes') }),
    strict({
      ...tested,
      op: z.literal('starts_with'),
      value: z.union([prefix, listOf(prefix, 'value')], 'must be text, or a list of texts'),
    }),
    strict({ ...tested, op: z.literal('email_domain_in'), value: listOf(domain, 'domain') }),
  ],
  'must be one of = != in not_in < <= > >= starts_with email_domain_in',
);

export const exceptionSchema = strict({
  requires: name,
  skill_id: name.optional(),
  matches: template.optional(),
}).refine(
  ({ skill_id, matches }) => (skill_id === undefined) === (matches === undefined),
  'must give both skill_id and matches, or neither',
);

const dailyTotals = z
  .record(z.string(), aboveZero)
  .refine((totals) => {
    const codes = Object.keys(totals).map((code) => code.toUpperCase());
    return new Set(codes).size === codes.length;
  }, 'gives one currency twice')
  .pipe(z.record(currencyCode, aboveZero));

export const termsShape = {
  selector: z.enum(SELECTORS, 'must be risk, act or operation'),
  effect: z.enum(['include', 'exclude'], 'must be include or exclude').default('include'),
  agent_id: z.string().nullish(),
  requires: name.nullish(),
  skill_id: name.nullish(),
  matches: template.nullish(),
  max_risk: z.enum(RISKS, 'must be low, medium or high').nullish(),
  limit: strict({ currency: currencyCode, under: aboveZero })
    .nullish()
    .describe("Its own figure, in the currency's ISO 4217 minor units. An edit that leaves this out keeps it."),
  except: z
    .array(exceptionSchema)
    .max(200, 'may list at most 200')
    .nullish()
    .describe('Acts or operations that it leaves out. An edit that leaves this out keeps them.'),
  conditions: z.array(conditionSchema).max(MOST_CONDITIONS, `may have at most ${MOST_CONDITIONS}`).nullish(),
  per_turn: requestCount.nullish(),
  per_day: requestCount.nullish(),
  sum_per_day: strict({ field, max: aboveZero }).nullish(),
  daily_totals: dailyTotals.nullish(),
  mode: z.enum(['trial', 'on'], 'must be trial or on').nullish(),
  expires_at: z.iso.datetime({ offset: true, error: 'must be a time such as 2027-03-01T00:00:00Z' }).nullish(),
};
export type WrittenTerms = z.infer<z.ZodObject<typeof termsShape>>;

const SELECTED_BY = {
  risk: ['max_risk'],
  act: ['requires'],
  operation: ['skill_id', 'requires', 'matches'],
} satisfies Record<Terms['selector'], (keyof Terms)[]>;

/** Fills in the defaults, and rejects terms that are incomplete, contradictory or misleading whichever gates exist. */
export function completeTerms(written: WrittenTerms, now: Date): Terms {
  const terms: Terms = {
    selector: written.selector,
    effect: written.effect,
    agent_id: written.agent_id ?? null,
    requires: written.requires ?? null,
    skill_id: written.skill_id ?? null,
    matches: written.matches ?? null,
    max_risk: written.max_risk ?? null,
    limit: written.limit ?? null,
    ...(!!written.except?.length && { except: written.except }),
    // A proxy that does not know `if_present` refuses any manifest that has it, so it is stored only if it is true.
    conditions: (written.conditions ?? []).map(({ if_present, ...rest }) => ({
      ...rest,
      ...(if_present && { if_present }),
    })),
    per_turn: written.per_turn ?? null,
    per_day: written.per_day ?? null,
    sum_per_day: written.sum_per_day ?? null,
    daily_totals: written.daily_totals ?? {},
    mode: written.mode ?? null,
    expires_at: written.expires_at ?? null,
  };
  const isGiven = (key: keyof Terms): boolean => !['null', '[]', '{}'].includes(JSON.stringify(terms[key]));

  const selectedBy: (keyof Terms)[] = SELECTED_BY[terms.selector];
  for (const key of selectedBy)
    if (!isGiven(key)) throw invalid(key, `is required with the ${terms.selector} selector`);
  for (const key of SELECTED_BY.operation) {
    if (isGiven(key) && !selectedBy.includes(key)) throw invalid(key, `is no part of the ${terms.selector} selector`);
  }

  if (terms.effect === 'exclude') {
    const allowed = ['selector', 'effect', 'agent_id', ...selectedBy];
    const extra = (Object.keys(terms) as (keyof Terms)[]).find((key) => isGiven(key) && !allowed.includes(key));
    if (extra) throw invalid(extra, 'an exclusion takes only a selector and an agent, and holds until it is revoked');
    return terms;
  }

  for (const key of ['per_turn', 'per_day'] as const) {
    if (!isGiven(key))
      throw invalid(key, 'is required: a condition bounds one request, and only a cap bounds them all');
  }
  if (terms.except && terms.selector === 'operation') throw invalid('except', 'cannot be given for a single operation');
  if (terms.limit) {
    if (terms.selector === 'risk')
      throw invalid('limit', 'is no part of the risk selector; name an act or an operation');
    const totalled = Object.keys(terms.daily_totals);
    if (totalled.length > 0 && !totalled.includes(terms.limit.currency))
      throw invalid('daily_totals', `must have ${terms.limit.currency}, the currency of the policy's limit`);
  }
  for (const [index, { field: barred, op }] of terms.conditions.entries()) {
    const isNegative = op === '!=' || op === 'not_in';
    if (
      isNegative &&
      !terms.conditions.some((other) => other.field === barred && (isListing(other) || isTextTest(other)))
    ) {
      const cause =
        'only says what the value must not be, which would allow every value that nobody thought of. Add a condition on the same field that says what it may be';
      throw invalid(`conditions[${index}]`, cause);
    }
  }
  return { ...terms, mode: terms.mode ?? 'trial', expires_at: expiryOf(terms.expires_at, now).toISOString() };
}

/**
 * Completes the terms of an edit. It keeps a limit or exceptions that the edit does not mention, so that a client which
 * does not know about them cannot widen a policy.
 */
export function editedTerms(written: WrittenTerms, before: Terms, now: Date): Terms {
  const { limit = before.limit, except = before.except } = written;
  return completeTerms({ ...written, limit, except }, now);
}

function expiryOf(written: string | null, now: Date): Date {
  if (written === null) return new Date(now.getTime() + DEFAULT_DAYS * DAY_MS);
  const expiry = new Date(written);
  if (expiry <= now) throw invalid('expires_at', 'must be in the future');
  if (expiry.getTime() > new Date(now).setUTCFullYear(now.getUTCFullYear() + 1)) {
    throw invalid('expires_at', 'may be at most a year away');
  }
  return expiry;
}
