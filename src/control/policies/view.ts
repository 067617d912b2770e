/** Converts a policy, with its status, warnings and usage, to the form that the API returns. */
import { z } from 'zod';
import type { Sql } from '../../db/database.js';
import type { Gate } from '../../engine/gate.js';
import { money } from '../../engine/money.js';
import { type Cap, capsOf, currencyOfMeter, type Meters } from '../../engine/policies/commitment.js';
import { SELECTORS, type Terms } from '../../engine/policies/policy.js';
import { RISKS } from '../../engine/risk.js';
import { actorView, moneyView, personView } from '../responses/views.js';
import { type Catalog, loadCatalog } from '../storage/catalog.js';
import { coveredGates, gateReference, referTo } from '../storage/gates.js';
import { LAPSE_CAUSES, POLICY_STATUSES, type PolicyRow, readPolicy, statusOf } from '../storage/policies.js';
import { exposureView, viewExposure } from './exposure.js';
import { freshCountWarnings, latelyRevoked, type Revoked } from './revoked-warnings.js';
import { summarise, valueInWords } from './summary.js';
import { conditionSchema } from './terms.js';
import { warningsFor } from './warnings.js';

export const termsView = z.object({
  selector: z.enum(SELECTORS),
  effect: z.enum(['include', 'exclude']),
  agent_id: z.string().nullable(),
  requires: z.string().nullable(),
  skill_id: z.string().nullable(),
  matches: z.string().nullable(),
  max_risk: z.enum(RISKS).nullable(),
  limit: z.object({ currency: z.string(), under: z.int() }).nullish(),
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
  max: z.int(),
  used: z.bigint(),
  used_money: moneyView.nullable(),
  display: z.object({ max: z.string(), used: z.string(), left: z.string() }).describe('As money, where it is money.'),
});

/** The fields that a response adds to the terms. A PUT may send them back, and they are ignored. */
export const derivedShape = {
  id: z.string(),
  status: z.enum(POLICY_STATUSES),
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
      return summed ? valueInWords(terms, gates, summed.field, figure) : String(figure);
    };
    return {
      cap: currency ? `daily_totals.${currency}` : reason.replace('over_', ''),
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

export function viewOf(catalog: Catalog, revoked: Revoked[], row: PolicyRow): PolicyView {
  const { id, version, terms, author, created_at, created_by, updated_at, updated_by, revoked_at, revoked_by } = row;
  const gates = coveredGates(catalog, terms).map(({ gate }) => gate);
  const accepted = new Set(row.accepted_gate_keys);
  return {
    id,
    version,
    status: statusOf(row),
    lapse_cause: row.lapse_cause,
    summary: summarise(terms, gates),
    exposure: revoked_at ? [] : viewExposure(catalog, terms),
    warnings: revoked_at ? [] : [...warningsFor(catalog, id, terms), ...freshCountWarnings(catalog, revoked, terms)],
    ...terms,
    limit: terms.limit ?? null,
    limit_money: terms.limit ? money(terms.limit.under, terms.limit.currency) : null,
    daily_totals_money: Object.entries(terms.daily_totals).map(([currency, total]) => money(total, currency)),
    usage: usageOf(terms, gates, row.used),
    gates: gates.filter(({ key }) => accepted.has(key)).map(referTo),
    waiting: revoked_at ? [] : gates.filter(({ key }) => !accepted.has(key)).map(referTo),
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
  return viewOf(await loadCatalog(sql, workspace), await latelyRevoked(sql, workspace), row);
}
