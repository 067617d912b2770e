/** Turns a policies file into the edits that would make a workspace match it, or lists all of its faults. */
import { closest } from 'fastest-levenshtein';
import { z } from 'zod';
import { plainErrors, UNKNOWN_KEYS_JOINT } from '../../config/value-schemas.js';
import { gatesOf } from '../../engine/gate.js';
import { type BandSetting, isForOperation } from '../../engine/policies/bands.js';
import type { Policy, Terms } from '../../engine/policies/policy.js';
import { BAND_LEVELS, type Bands, RISKS } from '../../engine/risk.js';
import { bandsKey } from '../proposals/differences.js';
import type { Edit } from '../proposals/edits.js';
import { project } from '../proposals/projection.js';
import { differingKeys } from '../proposals/same-terms.js';
import type { Snapshot } from '../proposals/snapshot.js';
import { ApiError, invalid } from '../responses/errors.js';
import type { Catalog } from '../storage/catalog.js';
import { reachedGates } from '../storage/gates.js';
import { sortedBy } from './export.js';
import {
  type BandsEntry,
  bandsEntry,
  currencyOf,
  minorUnitsOf,
  outline,
  type PolicyEntry,
  policyEntry,
  routeEntry,
} from './schema.js';

type Path = (string | number)[];

/** `field` is what a message names, and `path` leads to the line: for an unknown key, to that key. */
export interface FileFault {
  path: Path;
  field: string;
  message: string;
}

const MOST_FAULTS = 100;

function faultsOfIssue(issue: z.core.$ZodIssue, at: Path): FileFault[] {
  const path = [...at, ...issue.path] as Path;
  const field = z.core.toDotPath(path);
  if (issue.code !== 'unrecognized_keys') return [{ path, field, message: issue.message }];
  return issue.message
    .split(UNKNOWN_KEYS_JOINT)
    .map((message, index) => ({ path: [...path, issue.keys[index] ?? ''], field, message }));
}

/** Control names fields as the API has them, and the file spells a few of them differently. */
function faultsOfError(error: unknown, at: Path): FileFault[] {
  if (error instanceof z.ZodError) return error.issues.flatMap((issue) => faultsOfIssue(issue, at));
  if (!(error instanceof ApiError)) throw error;
  const fields = (error.details.fields ?? [{ field: '', message: error.message }]) as Omit<FileFault, 'path'>[];
  return fields.map(({ field, message }) => {
    const spelt = field.replace(/^bands\.(\w+)/, '$1_under').replace('limit.currency', 'limit.under');
    const path = [...at, ...(spelt.match(/\w+/g) ?? []).map((step) => (/^\d+$/.test(step) ? Number(step) : step))];
    return { path, field: z.core.toDotPath(path), message };
  });
}

function refusal(faults: FileFault[]): ApiError {
  const fields = faults.slice(0, MOST_FAULTS);
  const causes = fields.map(({ field, message }) => (field ? `${field}: ${message}` : message));
  return new ApiError('invalid_request', causes.join('; '), { fields });
}

function termsOf(entry: PolicyEntry, before: Terms | undefined): Terms {
  const { selector, effect = 'include', limit, except = [], conditions = [], expires_at } = entry;
  const daily_totals: Terms['daily_totals'] = {};
  for (const [index, text] of (entry.daily_totals ?? []).entries()) {
    if (currencyOf(text) in daily_totals) throw invalid(`daily_totals[${index}]`, 'gives one currency twice');
    daily_totals[currencyOf(text)] = minorUnitsOf(`daily_totals[${index}]`, text);
  }
  const keptExpiry = effect === 'include' ? (before?.expires_at ?? null) : null;
  return {
    selector,
    effect,
    agent_id: entry.agent_id ?? null,
    requires: entry.requires ?? null,
    skill_id: entry.skill_id ?? null,
    matches: entry.matches ?? null,
    max_risk: entry.max_risk ?? null,
    limit: limit ? { currency: currencyOf(limit.under), under: minorUnitsOf('limit.under', limit.under) } : null,
    except,
    conditions,
    per_turn: entry.per_turn ?? null,
    per_day: entry.per_day ?? null,
    sum_per_day: entry.sum_per_day ?? null,
    daily_totals,
    mode: entry.mode ?? (effect === 'include' ? 'trial' : null),
    expires_at: expires_at === undefined ? keptExpiry : new Date(expires_at).toISOString(),
  };
}

function actsOf(catalog: Catalog): string[] {
  const gates = [...catalog.skills.flatMap(gatesOf), ...reachedGates(catalog, null).map(({ gate }) => gate)];
  return [...new Set(gates.map(({ requires }) => requires))];
}

/** An entry with a misspelt act would match nothing, and leave the real act to a broader policy. */
function requireAct(acts: string[], act: string | null): void {
  if (act === null || acts.includes(act)) return;
  const nearest = acts.length > 0 ? `; the nearest one is "${closest(act.toLowerCase(), acts)}"` : '';
  const next = 'If it is spelt correctly, add its skill first, or leave this entry out until then';
  throw invalid('requires', `no skill has the act "${act}"${nearest}. ${next}`);
}

function editsOfPolicy(acts: string[], entry: PolicyEntry, current: Policy | undefined): Edit[] {
  const terms = termsOf(entry, current?.terms);
  if (current && differingKeys(current.terms, terms).length === 0) return [];
  // An exclusion cannot be edited, and a policy cannot become one.
  const isEdit = current?.terms.effect === 'include' && terms.effect === 'include';
  // A policy can still be stopped or tightened after its skill has gone.
  if (!isEdit || current.terms.requires !== terms.requires) requireAct(acts, terms.requires);
  if (isEdit) return [{ kind: 'edit_policy', id: current.id, terms }];
  const create = { kind: 'create_policy', name: entry.name, terms } as const;
  return current ? [{ kind: 'revoke_policy', id: current.id }, create] : [create];
}

function bandsIn(entry: BandsEntry, units: { currency: string; minor_units?: number }): Bands {
  const bands: Bands = {};
  for (const level of BAND_LEVELS) {
    const text = entry[`${level}_under`];
    if (text !== undefined) bands[level] = minorUnitsOf(`${level}_under`, text, units.currency, units.minor_units);
  }
  return bands;
}

/** A setting keeps the units that its operation had when it was set, even if that operation has changed or gone. */
function isUnchanged(entry: BandsEntry, { currency, units, bands }: BandSetting): boolean {
  try {
    return differingKeys(bands, bandsIn(entry, units ?? { currency: currency! })).length === 0;
  } catch (error) {
    if (error instanceof ApiError) return false;
    throw error;
  }
}

function targetOf({ currency, skill_id, requires, matches }: BandsEntry): Parameters<typeof bandsKey>[0] {
  if ([skill_id, requires, matches].some((part) => (part === undefined) === (currency === undefined)))
    throw invalid('currency', 'give either a currency, or skill_id, requires and matches');
  return {
    currency: currency ?? null,
    skill_id: skill_id ?? null,
    requires: requires ?? null,
    matches: matches ?? null,
  };
}

function editsOfBands(catalog: Catalog, entry: BandsEntry, current: BandSetting | undefined): Edit[] {
  if (current && isUnchanged(entry, current)) return [];
  const target = targetOf(entry);
  const gate = catalog.skills.flatMap(gatesOf).find((each) => isForOperation(target, each));
  const units = target.currency === null ? gate?.amount : { currency: target.currency };
  // Without units there is no such operation, which the edit's own check reports.
  return [{ kind: 'set_bands', setting: { ...target, bands: units ? bandsIn(entry, units) : {}, version: undefined } }];
}

/** The edits do not depend on the file's order. Bands come before policies, which accept gates under the new bands. */
export function readFile(before: Snapshot, file: unknown): { edits: Edit[]; after: Snapshot } {
  const { catalog, names } = before;
  const faults: FileFault[] = [];
  const found: { edit: Edit; at: Path; order: string }[] = [];
  const read = (at: Path, editsOf: () => [order: string, edits: Edit[]]): void => {
    try {
      const [order, edits] = editsOf();
      found.push(...edits.map((edit) => ({ edit, at, order })));
    } catch (error) {
      faults.push(...faultsOfError(error, at));
    }
  };
  const parse = <T>(schema: z.ZodType<T>, value: unknown): T => {
    const result = schema.safeParse(value, { error: plainErrors });
    if (result.success) return result.data;
    throw result.error;
  };

  const sections = outline.safeParse(file, { error: plainErrors });
  if (!sections.success) throw refusal(faultsOfError(sections.error, []));
  const { policies, bands, routes } = sections.data;

  const otherBands = new Map(catalog.bands.map((setting) => [bandsKey(setting), setting]));
  const otherPolicies = new Map(catalog.policies.map((policy) => [names.get(policy.id)!, policy]));
  const seen = new Set<string>();
  /** Takes out what the entry stands for, which leaves what the file does not have. */
  const take = <T>(from: Map<string, T>, key: string, order: string, twice: ApiError): T | undefined => {
    if (seen.has(order)) throw twice;
    seen.add(order);
    const current = from.get(key);
    from.delete(key);
    return current;
  };

  for (const risk of RISKS) {
    read(['routes', risk], () => {
      const route = parse(routeEntry, routes[risk] === undefined ? {} : routes[risk]);
      const isSame = differingKeys(catalog.routes[risk], route).length === 0;
      return [`1 ${risk}`, isSame ? [] : [{ kind: 'set_route', risk, route }]];
    });
  }
  for (const [index, written] of bands.entries()) {
    read(['bands', index], () => {
      const entry = parse(bandsEntry, written);
      const key = bandsKey(targetOf(entry));
      const current = take(otherBands, key, `2 ${key}`, invalid('', `an earlier entry already sets bands for ${key}`));
      return [`2 ${key}`, editsOfBands(catalog, entry, current)];
    });
  }
  const acts = actsOf(catalog);
  for (const [index, written] of policies.entries()) {
    read(['policies', index], () => {
      const entry = parse(policyEntry, written);
      const twice = invalid('name', `an earlier policy is already named "${entry.name}"`);
      return [`3 ${entry.name}`, editsOfPolicy(acts, entry, take(otherPolicies, entry.name, `3 ${entry.name}`, twice))];
    });
  }
  for (const [key, { id }] of otherBands) read(['bands'], () => [`2 ${key}`, [{ kind: 'delete_bands', id }]]);
  for (const [name, { id }] of otherPolicies) read(['policies'], () => [`3 ${name}`, [{ kind: 'revoke_policy', id }]]);

  const edits = sortedBy(found, ({ order }) => order).map(({ edit }) => edit);
  const { after, refused } = project(before, edits);
  for (const { edit, at } of found) if (refused.has(edit)) faults.push(...faultsOfError(refused.get(edit), at));
  if (faults.length > 0) throw refusal(faults);
  return { edits, after };
}
