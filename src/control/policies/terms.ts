/** Defines the schema of a policy's terms, and the checks and defaults that do not depend on the workspace's gates. */
import { z } from 'zod';
import { name, strict } from '../../config/value-schemas.js';
import { template } from '../../config/skills/approval-block.js';
import { currencyCode } from '../../engine/money.js';
import { COMPARISONS, type Condition, isListing, isTextTest } from '../../engine/policies/conditions.js';
import { SELECTORS, type Terms } from '../../engine/policies/policy.js';
import { RISKS } from '../../engine/risk.js';
import { DAY_MS } from '../../engine/time.js';
import { invalid } from '../responses/errors.js';

const DEFAULT_DAYS = 90;

export const aboveZero = z.int().min(1, 'must be above zero');

const field = z.string().regex(/^\P{C}{1,200}$/u, "must be a field's name");
const scalar = z.union([z.string().max(1000), z.int(), z.boolean()], 'must be text, a whole number, true or false');
const domain = z
  .string()
  .trim()
  .regex(
    /^([a-z\d]([a-z\d-]{0,61}[a-z\d])?\.){1,100}[a-z\d-]{2,63}$/i,
    'must be a domain such as example.com, with no @ or star, and any accents in their xn-- form',
  )
  .toLowerCase();

export const conditionSchema: z.ZodType<Condition> = z.discriminatedUnion(
  'op',
  [
    strict({ field, op: z.enum(['=', '!=']), value: scalar }),
    strict({ field, op: z.enum(['in', 'not_in']), value: z.array(scalar).min(1, 'must list a value').max(1000) }),
    strict({ field, op: z.enum(COMPARISONS), value: z.int('must be a whole number, written without quotes') }),
    strict({ field, op: z.literal('starts_with'), value: z.string().min(1, 'must not be empty').max(1000) }),
    strict({ field, op: z.literal('email_domain_in'), value: z.array(domain).min(1, 'must list a domain').max(1000) }),
  ],
  'must be one of = != in not_in < <= > >= starts_with email_domain_in',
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
  conditions: z.array(conditionSchema).max(50).nullish(),
  per_turn: aboveZero.max(1e9).nullish(),
  per_day: aboveZero.max(1e9).nullish(),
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
    conditions: written.conditions ?? [],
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
  if (terms.limit) {
    if (terms.selector === 'risk')
      throw invalid('limit', 'is no part of the risk selector; name an act or an operation');
    const totalled = Object.keys(terms.daily_totals);
    if (totalled.length > 0 && !totalled.includes(terms.limit.currency))
      throw invalid('daily_totals', `must have ${terms.limit.currency}, the currency of the policy's limit`);
  }
  for (const [index, { field: tested, op }] of terms.conditions.entries()) {
    const isNegative = op === '!=' || op === 'not_in';
    if (
      isNegative &&
      !terms.conditions.some((other) => other.field === tested && (isListing(other) || isTextTest(other)))
    ) {
      const cause = `${op} on "${tested}" needs =, in, starts_with or email_domain_in on the same field; alone it covers every value that nobody thought of`;
      throw invalid(`conditions[${index}]`, cause);
    }
  }
  return { ...terms, mode: terms.mode ?? 'trial', expires_at: expiryOf(terms.expires_at, now).toISOString() };
}

/**
 * Completes the terms of an edit. Only `limit: null` removes a limit, so that a client which does not know about limits
 * cannot widen a policy.
 */
export function editedTerms(written: WrittenTerms, before: Terms, now: Date): Terms {
  return completeTerms({ ...written, limit: written.limit === undefined ? before.limit : written.limit }, now);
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
