import { z } from 'zod';
import type { Sql } from '../../db/database.js';
import { money } from '../../engine/money.js';
import { type Cap, capsOf, type Meters } from '../../engine/policies/commitment.js';
import { SELECTORS, type Terms } from '../../engine/policies/policy.js';
import { RISKS } from '../../engine/risk.js';
import { gateReference, referTo } from '../agents/gates.js';
import { actorView, moneyView, personView } from '../http/views.js';
import { type Catalog, loadCatalog } from '../workspace/catalog.js';
import { coveredGates, warningsFor } from './fit.js';
import { POLICY_STATUSES, type PolicyRow, readPolicy, statusOf } from './store.js';
import { summarise } from './summary.js';
import { conditionSchema } from './terms.js';

export const termsView = z.object({
  selector: z.enum(SELECTORS),
  effect: z.enum(['include', 'exclude']),
  agent_id: z.string().nullable(),
  requires: z.string().nullable(),
  skill_id: z.string().nullable(),
  matches: z.string().nullable(),
  max_risk: z.enum(RISKS).nullable(),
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
});

/** What an answer adds to the terms. A PUT may send it back, and it is passed over. */
export const derivedShape = {
  id: z.string(),
  status: z.enum(POLICY_STATUSES),
  summary: z.string(),
  warnings: z.array(z.string()),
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
  author: personView,
  cause: z.enum(['created', 'edited', 'expired', 'suspended']),
  by: actorView,
  at: z.date(),
});

export function usageOf(terms: Terms, meters: Meters): z.infer<typeof usageView>[] {
  const usage = ({ reason, meter, max }: Cap): z.infer<typeof usageView> => {
    const used = BigInt(meters[meter] ?? 0);
    if (reason !== 'over_daily_total') return { cap: reason.replace('over_', ''), max, used, used_money: null };
    const currency = meter.slice(-3);
    return { cap: `daily_totals.${currency}`, max, used, used_money: money(used, currency) };
  };
  const daily = terms.effect === 'include' ? capsOf(terms).filter(({ reason }) => reason !== 'over_per_turn') : [];
  return daily.map(usage);
}

export function viewOf(catalog: Catalog, row: PolicyRow): PolicyView {
  const { id, version, terms, author, created_at, created_by, updated_at, updated_by, revoked_at, revoked_by } = row;
  const gates = coveredGates(catalog, terms).map(({ gate }) => gate);
  const accepted = new Set(row.accepted_gate_keys);
  return {
    id,
    version,
    status: statusOf(row),
    summary: summarise(terms, gates),
    warnings: revoked_at ? [] : warningsFor(catalog, id, terms),
    ...terms,
    daily_totals_money: Object.entries(terms.daily_totals).map(([currency, total]) => money(total, currency)),
    usage: usageOf(terms, row.used),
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
  return viewOf(await loadCatalog(sql, workspace), row);
}
