/** Converts a policy, with its status, warnings and usage, to the form that the API returns. */
import { z } from 'zod';
import type { Sql } from '../../db/database.js';
import type { Gate } from '../../engine/gate.js';
import { money } from '../../engine/money.js';
import { type Cap, capsOf, currencyOfMeter, type Meters } from '../../engine/policies/commitment.js';
import { SELECTORS, type Terms } from '../../engine/policies/policy.js';
import { actInWords, capitalised, fieldInWords, valueInWords } from '../../engine/policies/words.js';
import { RISKS } from '../../engine/risk.js';
import { actorView, moneyView, personView } from '../responses/views.js';
import { coveredGates, gateReference, referTo } from '../storage/gates.js';
import { LAPSE_CAUSES, POLICY_STATUSES, type PolicyRow, readPolicy, statusOf } from '../storage/policies.js';
import { confirmationView, viewConfirmation } from './confirm.js';
import { loadPolicyContext, type PolicyContext } from './context.js';
import { coverageView, viewCoverage } from './coverage.js';
import { exposureView, viewExposure } from './exposure.js';
import { placesOf } from './places.js';
import { isIdle, REVOKED, standingOf, standingView } from './standing.js';
import { conditionSchema, exceptionSchema } from './terms.js';
import { placesIfOn, warningsFor } from './warnings.js';

export const termsView = z.object({
  selector: z.enum(SELECTORS),
  effect: z.enum(['include', 'exclude']),
  agent_id: z.string().nullable(),
  requires: z.string().nullable(),
  skill_id: z.string().nullable(),
  matches: z.string().nullable(),
  max_risk: z.enum(RISKS).nullable(),
  limit: z.object({ currency: z.string(), under: z.int() }).nullish(),
  except: z.array(exceptionSchema).optional(),
  conditions: z.array(conditionSchema),
  per_turn: z.int().nullable(),
  per_day: z.int().nullable(),
  sum_per_day: z.object({ field: z.string(), max: z.int() }).nullable(),
  daily_totals: z.record(z.string(), z.int()),
  mode: z.enum(['trial', 'on']).nullable(),
  expires_at: z.string().nullable(),
});

const usageView = z.object({
  cap: z.string().describe('per_day, sum_per_day, or daily_totals and a currency.'),
  name: z.string().describe('What it counts, in words.'),
  max: z.int(),
  used: z.bigint(),
  used_money: moneyView.nullable(),
  display: z.object({ max: z.string(), used: z.string(), left: z.string() }).describe('As money, where it is money.'),
});

/** The fields that a response adds to the terms. A PUT may send them back, and they are ignored. */
export const derivedShape = {
  id: z.string(),
  name: z.string().describe('Made from its terms. No other policy of the workspace has the same one.'),
  status: z.enum(POLICY_STATUSES).describe('Its own state. `standing` says what it really does.'),
  standing: standingView,
  coverage: coverageView.describe('Each operation that it selects, and whether anything there is in its way now.'),
  lapse_cause: z
    .enum(LAPSE_CAUSES)
    .nullable()
    .describe('Its author lost the authority to write it, or its agent was removed.'),
  summary: z.string(),
  exposure: exposureView,
  warnings: z.array(z.string()),
  limit_money: moneyView.nullable(),
  daily_totals_money: z.array(moneyView),
  usage: z.array(usageView).describe('In the last 24 hours.'),
  gates: z.array(gateReference).describe('The gates that it covers and has been accepted for.'),
  waiting: z.array(gateReference).describe('The gates that it covers only in trial, until a person accepts them.'),
  confirmation: confirmationView,
  author: personView,
  created_at: z.date(),
  created_by: actorView,
  updated_at: z.date(),
  updated_by: actorView,
  revoked_at: z.date().nullable(),
  revoked_by: personView.nullable(),
};

export const policyView = termsView.extend({ version: z.int(), ...derivedShape });
export type PolicyView = z.infer<typeof policyView>;

export const versionView = z.object({
  version: z.int(),
  terms: termsView,
  summary: z.string(),
  author: personView,
  cause: z.enum(['created', 'edited', 'expired', 'suspended']),
  by: actorView,
  at: z.date(),
});

export function usageOf(terms: Terms, gates: Gate[], meters: Meters): z.infer<typeof usageView>[] {
  const usage = ({ reason, meter, max }: Cap): z.infer<typeof usageView> => {
    const used = BigInt(meters[meter] ?? 0);
    const currency = currencyOfMeter(meter);
    const summed = reason === 'over_sum_per_day' ? terms.sum_per_day : null;
    const show = (figure: bigint): string => {
      if (currency) return money(figure, currency).display;
      return summed ? valueInWords(gates, terms.conditions, summed.field, figure) : figure.toLocaleString('en-GB');
    };
    return {
      cap: currency ? `daily_totals.${currency}` : reason.replace('over_', ''),
      name: currency
        ? `Total in ${currency}`
        : summed
          ? `${fieldInWords(gates, summed.field)} in total`
          : capitalised(actInWords(terms.requires)),
      max,
      used,
      used_money: currency ? money(used, currency) : null,
      // `left` stops at zero, because an edit can lower a cap below what has already been used.
      display: { max: show(BigInt(max)), used: show(used), left: show(used < max ? BigInt(max) - used : 0n) },
    };
  };
  const daily = terms.effect === 'include' ? capsOf(terms).filter(({ reason }) => reason !== 'over_per_turn') : [];
  return daily.map(usage);
}

export function viewOf(context: PolicyContext, row: PolicyRow): PolicyView {
  const { catalog } = context;
  const { id, version, terms, author, created_at, created_by, updated_at, updated_by, revoked_at, revoked_by } = row;
  const gates = coveredGates(catalog, terms).map(({ gate }) => gate);
  const accepted = new Set(row.accepted_gate_keys);
  const status = statusOf(row);
  // The catalog has no revoked policies.
  const policy = catalog.policies.find((each) => each.id === id);
  const places = policy ? placesOf(context, policy) : [];
  const standing = policy ? standingOf(context, policy, status, places) : REVOKED;
  return {
    id,
    version,
    name: context.nameOf(id),
    status,
    standing,
    coverage: viewCoverage(context, terms, places),
    lapse_cause: row.lapse_cause,
    summary: context.summarise(terms, isIdle(standing)),
    exposure: revoked_at ? [] : viewExposure(catalog, terms),
    warnings: revoked_at ? [] : warningsFor(context, id, terms, placesIfOn(context, id, terms)),
    ...terms,
    limit: terms.limit ?? null,
    except: terms.except ?? [],
    limit_money: terms.limit ? money(terms.limit.under, terms.limit.currency) : null,
    daily_totals_money: Object.entries(terms.daily_totals).map(([currency, total]) => money(total, currency)),
    usage: usageOf(terms, gates, row.used),
    gates: gates.filter(({ key }) => accepted.has(key)).map(referTo),
    waiting: revoked_at ? [] : gates.filter(({ key }) => !accepted.has(key)).map(referTo),
    confirmation: viewConfirmation(catalog, row, policy),
    author,
    created_at,
    created_by,
    updated_at,
    updated_by,
    revoked_at,
    revoked_by,
  };
}

export async function showPolicy(sql: Sql, workspace: string, id: string): Promise<PolicyView> {
  const row = await readPolicy(sql, workspace, id);
  return viewOf(await loadPolicyContext(sql, workspace), row);
}
