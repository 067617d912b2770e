/** Writes a workspace's policies, bands and routes in the form of a policies file. */
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import type { BandSetting } from '../../engine/policies/bands.js';
import type { Terms } from '../../engine/policies/policy.js';
import { capitalised, valueInWords } from '../../engine/policies/words.js';
import { RISKS } from '../../engine/risk.js';
import { routeInWords } from '../approvals/approval-routes.js';
import { bandsFor, bandsInWords } from '../bands/words.js';
import { summarise } from '../policies/summary.js';
import { bandsKey } from '../proposals/differences.js';
import type { Snapshot } from '../proposals/snapshot.js';
import type { Catalog } from '../storage/catalog.js';
import { selectedGates } from '../storage/gates.js';
import { type ApprovalRoute, DEFAULT_ROUTE } from '../storage/routing.js';
import { type BandsEntry, type PolicyEntry, policyFile, writeAmount } from './schema.js';

export const exportView = z.object({
  file: policyFile,
  comments: z
    .array(z.object({ path: z.array(z.union([z.string(), z.int()])), text: z.string() }))
    .describe('What parts of the file mean, in words.'),
});
export type Exported = z.infer<typeof exportView>;

export function sortedBy<T>(items: T[], keyOf: (item: T) => string): T[] {
  return items.toSorted((a, b) => Number(keyOf(a) > keyOf(b)) - Number(keyOf(a) < keyOf(b)));
}

function withoutBlanks<T>(entry: { [Key in keyof T]: T[Key] | null }): T {
  const isBlank = (value: unknown): boolean => value === null || value === undefined || isDeepStrictEqual(value, []);
  return Object.fromEntries(Object.entries(entry).filter(([, value]) => !isBlank(value))) as T;
}

function entryOfPolicy(name: string, terms: Terms): PolicyEntry {
  const { selector, agent_id, requires, skill_id, matches, max_risk, limit, except, per_turn, per_day } = terms;
  const totals = sortedBy(Object.entries(terms.daily_totals), ([currency]) => currency);
  return withoutBlanks<PolicyEntry>({
    name,
    effect: terms.effect === 'exclude' ? 'exclude' : null,
    selector,
    agent_id,
    requires,
    skill_id,
    matches,
    max_risk,
    limit: limit && { under: writeAmount(limit.under, limit.currency) },
    except,
    conditions: terms.conditions,
    per_turn,
    per_day,
    sum_per_day: terms.sum_per_day,
    daily_totals: totals.map(([currency, total]) => writeAmount(total, currency)),
    mode: terms.mode === 'on' ? 'on' : null,
    expires_at: terms.expires_at?.replace('.000Z', 'Z'),
  });
}

function entryOfBands({ currency, skill_id, requires, matches, bands, units }: BandSetting): BandsEntry {
  const [low_under, medium_under] = [bands.low, bands.medium].map((edge) =>
    edge === undefined ? null : writeAmount(edge, currency ?? units!.currency, units?.minor_units),
  );
  return withoutBlanks<BandsEntry>({ currency, skill_id, requires, matches, low_under, medium_under });
}

function entryOfRoute(route: ApprovalRoute): Partial<ApprovalRoute> {
  const keys = Object.keys(DEFAULT_ROUTE) as (keyof ApprovalRoute)[];
  return Object.fromEntries(
    keys.filter((key) => !isDeepStrictEqual(route[key], DEFAULT_ROUTE[key])).map((key) => [key, route[key]]),
  );
}

/** A condition or a sum counts in the request's own units, so a figure that is money gets a note of how much. */
function unitNotes(catalog: Catalog, terms: Terms, at: (string | number)[]): Exported['comments'] {
  const { conditions, sum_per_day } = terms;
  const gates = selectedGates(catalog, terms).map(({ gate }) => gate);
  const figures = [
    ...conditions.map(({ field, value }, index) => ({ path: [...at, 'conditions', index], field, value })),
    ...(sum_per_day ? [{ path: [...at, 'sum_per_day'], field: sum_per_day.field, value: sum_per_day.max }] : []),
  ];
  return figures.flatMap(({ path, field, value }) => {
    const paying = gates.filter(({ amount }) => amount?.field === field);
    const numbers = [value].flat().filter((each) => typeof each === 'number');
    if (paying.length === 0 || numbers.length === 0) return [];
    const sums = numbers.slice(0, 5).map((each) => `${each} is ${valueInWords(paying, conditions, field, each)}`);
    return { path, text: `In the request's own units: ${sums.join(', ')}.` };
  });
}

/** It depends on nothing that time or traffic changes, so two exports are the same. */
export function exportFile({ catalog, names }: Snapshot): Exported {
  const policies = sortedBy(catalog.policies, ({ id }) => names.get(id)!);
  const bands = sortedBy(catalog.bands, bandsKey);
  const risks = RISKS.filter((risk) => !isDeepStrictEqual(catalog.routes[risk], DEFAULT_ROUTE));
  const lapse = (lapsed: boolean): string => (lapsed ? 'Lapsed, until someone saves it again. ' : '');
  return {
    file: {
      policies: policies.map(({ id, terms }) => entryOfPolicy(names.get(id)!, terms)),
      bands: bands.map(entryOfBands),
      routes: Object.fromEntries(risks.map((risk) => [risk, entryOfRoute(catalog.routes[risk])])),
      version: 1,
    },
    comments: [
      ...policies.flatMap(({ terms, lapsed }, index) => [
        { path: ['policies', index], text: lapse(lapsed) + summarise(catalog, terms, undefined, lapsed) },
        ...unitNotes(catalog, terms, ['policies', index]),
      ]),
      ...bands.map((setting, index) => ({
        path: ['bands', index],
        text: `${lapse(setting.lapsed)}${capitalised(bandsFor(setting))}: ${bandsInWords(setting)}.`,
      })),
      ...risks.map((risk) => ({ path: ['routes', risk], text: `${capitalised(routeInWords(catalog.routes[risk]))}.` })),
    ],
  };
}
