/**
 * The spend rule editor's form state, and conversions between that and the API's bundle. It validates only what the
 * conversion would hide from the server, which checks the rest.
 */
import { ApiError, invalid } from '../api/client.js';
import { readAll, readEach } from '../components/reading.js';
import { toMinor, toWhole } from '../components/whole-units.js';
import { KINDS, type Term } from './kinds.js';
import type { Bundle, Rule } from './views.js';
import { minorUnitsOf } from './words.js';

export interface RuleDraft extends Pick<Rule, 'id' | 'kind' | 'name' | 'enabled'> {
  /** Stays the same while the id is edited. */
  key: number;
  terms: Partial<Record<Term, string>>;
  /** The rule that this was created from. Cleared once it is edited. */
  source?: Rule | undefined;
}

export interface BundleDraft {
  version: string;
  rates: string;
  rules: RuleDraft[];
}

let keys = 0;

export function ruleDraftOf(rule: Rule): RuleDraft {
  const { id, kind, name, enabled } = rule;
  const values = rule as Partial<Record<Term, string | number | string[]>>;
  const textOf = (term: Term): string =>
    term === 'amount' && 'amount' in rule
      ? toWhole(rule.amount, minorUnitsOf(rule.currency))
      : [values[term] ?? []].flat().join(', ');
  const terms = Object.fromEntries(Object.keys(KINDS[kind].terms).map((term) => [term, textOf(term as Term)]));
  return { key: keys++, id, kind, name, enabled, terms, source: rule };
}

export function blankRule(kind: Rule['kind']): RuleDraft {
  const { label, terms } = KINDS[kind];
  return { key: keys++, id: kind.replaceAll('_', '-'), kind, name: label, enabled: true, terms };
}

export function bundleDraftOf(bundle: Bundle | undefined): BundleDraft {
  const rates = Object.entries(bundle?.usd_per_unit ?? {}).map((pair) => pair.join(' '));
  return { version: '', rates: rates.join('\n'), rules: bundle?.rules.map(ruleDraftOf) ?? [] };
}

/** What the user can see of a draft, so that an edit which has been undone does not count as one. */
export function contentsOf({ version, rates, rules }: BundleDraft): string {
  return JSON.stringify([version, rates, rules.map(({ id, name, enabled, terms }) => [id, name, enabled, terms])]);
}

/** Adds a rule, with a numeric suffix on its id if another rule has that id. */
export function withRule(draft: BundleDraft, rule: RuleDraft): BundleDraft {
  let { id } = rule;
  for (let n = 2; draft.rules.some((each) => each.id === id); n++) id = `${rule.id}-${n}`;
  return { ...draft, rules: [...draft.rules, { ...rule, id }] };
}

function readTerm(field: string, term: string, text: string, currency: string): unknown {
  switch (term) {
    case 'amount':
      return toMinor(field, text, minorUnitsOf(currency.trim()), currency);
    case 'count':
    case 'window_days':
      if (!/^\d+$/.test(text.trim())) throw invalid(field, 'must be a whole number');
      return Number(text);
    case 'mccs':
    case 'countries':
      return text.trim() === ''
        ? undefined
        : text
            .replaceAll(/\s*[-–]\s*/g, '-')
            .split(/[\s,;]+/)
            .filter(Boolean);
    default:
      return text;
  }
}

function readRule({ id, kind, name, enabled, terms }: RuleDraft, index: number): object {
  try {
    const read = readEach(Object.entries(terms), ([term, text]) => [
      term,
      readTerm(`rules[${index}].${term}`, term, text, terms.currency ?? ''),
    ]);
    return { id: id.trim(), kind, name: name.trim() || undefined, enabled, ...Object.fromEntries(read) };
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    const fields = error.fields.map(({ field, message }) => ({ field, message: `${message} (in the rule "${id}")` }));
    throw new ApiError(error.status, fields[0]!.message, fields);
  }
}

function readRates(text: string): Record<string, string> {
  const rates = new Map<string, string>();
  const lines = text.split('\n').filter((each) => each.trim() !== '');
  readEach(lines, (line) => {
    const [, currency, rate] = /^([A-Z]{3})[\s:=,]+(\S+)$/.exec(line.trim().toUpperCase()) ?? [];
    if (!currency || !rate)
      throw invalid('usd_per_unit', `"${line}" must be a currency and its rate, such as EUR 1.08`);
    if (rates.has(currency)) throw invalid('usd_per_unit', `${currency} is there twice`);
    rates.set(currency, rate);
  });
  return Object.fromEntries(rates);
}

export function bundleFromDraft({ version, rates, rules }: BundleDraft): object {
  const read = readAll({ usd_per_unit: () => readRates(rates), rules: () => readEach(rules, readRule) });
  return { version: version.trim(), ...read };
}

/** Rethrows the API's error, with `usd_per_unit` in its messages replaced by the form's label. */
export function rethrowWithFormLabels(error: unknown): never {
  if (!(error instanceof ApiError)) throw error;
  const fields = error.fields.map(({ field, message }) => ({
    field,
    message: message.replace('in usd_per_unit', 'under "Exchange rates"'),
  }));
  throw new ApiError(error.status, error.message, fields);
}
