/** Builds each kind of condition from one field's past values: a list of values, of mail domains, or a prefix. */
import { type Condition, DOMAIN, domainOf, holds, type Scalar } from '../policies/conditions.js';
import { integerOf, stringOf } from '../request/fields.js';
import { isShownWhole } from '../request/marks.js';
import { HIDDEN } from '../request/secrets.js';

/** More than this is no longer a small set. */
const MOST_LISTED = 50;
const MOST_FOLDERS = 10;
const LONGEST_LISTED = 200;

/** How a list names a value: as itself, or by its mail domain. Undefined if no list can name it. */
export type Naming = (json: string) => Scalar | undefined;

/** A value that was hidden or cut is not what the agent sent, so a condition must not name it. */
export const byValue: Naming = (json) => {
  if (json === 'true' || json === 'false') return json === 'true';
  if (integerOf(json) !== undefined) return Number.isSafeInteger(Number(json)) ? Number(json) : undefined;
  return json.length <= LONGEST_LISTED && isShownWhole(json) && !json.includes(HIDDEN) ? stringOf(json) : undefined;
};

/** Only a domain that a policy's terms accept. */
export const byDomain: Naming = (json) => {
  const domain = domainOf(json) ?? '';
  return DOMAIN.test(domain) ? domain : undefined;
};

/** How often each name occurs, the commonest first. */
function countsOf<Name>(names: (Name | undefined)[]): [Name, number][] {
  const counts = new Map<Name, number>();
  for (const name of names) if (name !== undefined) counts.set(name, (counts.get(name) ?? 0) + 1);
  return [...counts].toSorted((a, b) => b[1] - a[1]);
}

/** How varied a field's values are. */
export interface Variety {
  total: number;
  different: number;
  /** How many occur only once. */
  singles: number;
  /** The share of the later half that a list made from the earlier half would miss. It predicts the next ones. */
  missed: number;
}

/** Takes the values oldest first. */
export function varietyOf(values: string[], naming: Naming): Variety {
  const names = values.map(naming);
  const counts = countsOf(names);
  const [earlier, later] = [names.slice(0, names.length / 2), names.slice(names.length / 2)];
  const listed = new Set<Scalar | undefined>(
    countsOf(earlier)
      .slice(0, MOST_LISTED)
      .map(([name]) => name),
  );
  return {
    total: names.length,
    different: counts.length,
    singles: counts.filter(([, count]) => count === 1).length,
    missed: later.filter((name) => !listed.has(name)).length / later.length,
  };
}

/**
 * Lists the values that were seen twice, and those in `kept`. A value that was seen once is taken for an exception,
 * unless there are so many different values that rare ones are normal.
 */
export function listing(field: string, values: string[], naming: Naming, kept: Scalar[] = []): Condition {
  const counts = countsOf(values.map(naming));
  const singles = counts.filter(([, count]) => count === 1).length;
  const areRareOnesNormal = (singles >= 3 && singles > values.length / 10) || counts.length - singles >= 8;
  const seen = counts.filter(([, count]) => count > 1 || areRareOnesNormal).map(([name]) => name);
  const names = [...new Set([...kept, ...seen])]
    .slice(0, Math.max(MOST_LISTED, kept.length))
    .toSorted((a, b) => (String(a) < String(b) ? -1 : 1));
  if (naming === byDomain && names.length > 0) return { field, op: 'email_domain_in', value: names.map(String) };
  return names.length === 1 ? { field, op: '=', value: names[0]! } : { field, op: 'in', value: names };
}

/**
 * The beginnings of a text that end between two of its parts. A part that is a number, such as a year, ends the search,
 * because it will change. A URL's prefix takes in its whole host, and a telephone number's is about its country code.
 */
function prefixesOf(json: string): string[] {
  const text = (stringOf(json) ?? '').slice(0, LONGEST_LISTED);
  if (/^\+\d{7,}$/.test(text)) return [text.slice(0, /^\+[17]/.test(text) ? 2 : 3)];
  const [start = ''] = /^\w+:\/\/[^/]*\/?/.exec(text) ?? [];
  const prefixes = start.endsWith('/') && !start.endsWith('//') ? [start] : [];
  for (const [part] of text.slice(start.length).matchAll(/[\p{L}\p{N}.#]*[-_/:]/guy)) {
    if (/^\d+.$/.test(part)) break;
    prefixes.push((prefixes.at(-1) ?? '') + part);
  }
  return prefixes;
}

/**
 * The longest prefix that nearly all of the values have. If they then part into a few folders, such as `fix/` and
 * `feat/`, it is those.
 */
export function commonPrefix(field: string, values: string[]): Condition | undefined {
  const needed = values.length - Math.max(values.length < 10 ? 0 : 1, Math.floor(values.length / 50));
  const all = values.map(prefixesOf);
  const [common = ''] = countsOf(all.flat())
    .filter(([, count]) => count >= needed)
    .map(([prefix]) => prefix)
    .toSorted((a, b) => b.length - a.length);

  const isFolder = (prefix: string): boolean => prefix.endsWith('/') && prefix !== common && prefix.startsWith(common);
  const folders = countsOf(all.map((prefixes) => prefixes.find(isFolder)));
  const inFolders = folders.reduce((sum, [, count]) => sum + count, 0);
  if (inFolders >= needed && folders.length <= Math.min(MOST_FOLDERS, values.length * 0.6))
    return { field, op: 'starts_with', value: folders.map(([folder]) => folder).toSorted() };
  return common === '' ? undefined : { field, op: 'starts_with', value: common };
}

/** `refs/heads/` is common to all branches, so a prefix bars the default branches unless people have approved them. */
export function barringDefaultBranches(prefix: Condition, values: string[]): Condition[] {
  const barred = ['refs/heads/main', 'refs/heads/master'].filter(
    (ref) => holds(prefix, [JSON.stringify(ref)]) && !values.includes(JSON.stringify(ref)),
  );
  return barred.length > 0 ? [prefix, { field: prefix.field, op: 'not_in', value: barred }] : [prefix];
}
