/** Finds a gate's fields among the pairs of a form or a query. */
import { fold } from '../../fold.js';
import type { Refusal } from '../../refusal.js';
import { type BodyOperation, type FieldNames, givenTwice, sameButForCase, settledBy, twoSpellings } from '../body.js';
import { fromText, isInBody, isList, MAX_VALUES, pastLimit, type Value } from '../fields.js';
import type { UploadedFile } from '../file-fields.js';
import { withFiles } from './form-files.js';

export interface Pair {
  key: string;
  value: string | UploadedFile;
}

/** A field that a gate declares, and the form keys that belong to it. */
interface Pattern {
  name: string;
  isBound: boolean;
  keys: RegExp;
  outline: string;
  /** For each list that contains the field, matches the start of an item's keys: `items[0]`, for `items[].price`. */
  items: RegExp[];
}

/** `prefix` goes before the name of every field: `query:` for a query, and empty for a body. */
export function formOperation(pairs: Pair[], prefix: string): BodyOperation {
  const valuesFor = (gate: FieldNames): Value[] => valuesIn(pairs, patternsOf(gate, prefix), gate.numbers, prefix);
  return {
    names: [...new Set(pairs.map(({ key }) => key.split('[', 1)[0]!))],
    valuesFor: (gate) => (prefix ? valuesFor(gate) : withFiles(gate, valuesFor)),
    scalarAt: (name) => scalarIn(pairs, name.slice(prefix.length)),
  };
}

/**
 * A key's outline is the key without the things that servers disagree about. Some ignore case, PHP reads a dot or a
 * space as an underscore, and others read `a.b` as `a[b]`, `a[]` as `a`, and `a[01]` as `a[1]`.
 */
export function outlineOf(key: string): string {
  return fold(key)
    .replace(/\[\]|\]|(?<=\[)0+(?=\d)/g, '')
    .replace(/[.[ ]/g, '_');
}

/**
 * Turns a field name into a regular expression for keys. `items[].price` matches `items[0][price]`, and `metadata[*]`
 * matches any key of that shape.
 */
function expressionOf(name: string): string {
  return name.replace(/\[\*?\]|(?<=\])\.[^.[]+|\W/g, (part) => {
    if (part === '[]') return String.raw`\[\d+\]`;
    if (part === '[*]') return String.raw`\[[^\]]*\]`;
    return part.length > 1 ? expressionOf(`[${part.slice(1)}]`) : `\\${part}`;
  });
}

/** Bound fields come first, so that a broader free field never makes a bound key free. */
function patternsOf(gate: FieldNames, prefix: string): Pattern[] {
  const isHere = (name: string): boolean => (prefix ? name.startsWith(prefix) : isInBody(name));
  return [...gate.binds, ...gate.free, ...settledBy(gate)].filter(isHere).map((name) => {
    // A key with a colon is named in quotes, as it is shown.
    const key = name.slice(prefix.length).replace(/^"([^"]*)"/, '$1');
    const isBound = gate.binds.includes(name);
    // The items of a list may be sent as one repeated key, with `[]`, or with indexes.
    const expression = key.endsWith('[]') ? String.raw`${expressionOf(key.slice(0, -2))}(\[\d*\])?` : expressionOf(key);
    const lists = isBound ? [...key.matchAll(/\[\](?!$)/g)] : [];
    return {
      name,
      isBound,
      keys: new RegExp(`^${expression}${isBound ? '$' : String.raw`(\[|$)`}`),
      outline: outlineOf(key),
      items: lists.map(({ index }) => new RegExp(`^${expressionOf(key.slice(0, index + 2))}`)),
    };
  });
}

function valuesIn(pairs: Pair[], patterns: Pattern[], numbers: string[], prefix: string): Value[] {
  const byOutline = new Map(patterns.toReversed().map((pattern) => [pattern.outline, pattern]));
  const seen = new SeenKeys();
  const values: Value[] = [];
  for (const { key, value } of pairs) {
    const pattern = patterns.find(({ keys }) => keys.test(key));
    const outline = outlineOf(key);
    const unnumbered = key.replace(/\[\d+\]/g, '');
    const lookAlike = byOutline.get(outline) ?? byOutline.get(unnumbered === key ? outline : outlineOf(unnumbered));
    if (lookAlike && !pattern?.isBound && (lookAlike.isBound || !pattern)) {
      throw clash(key, lookAlike.name.slice(prefix.length));
    }

    const isFree = pattern !== undefined && !pattern.isBound;
    const isItem = key.endsWith('[]') || (!!pattern?.name.endsWith('[]') && !/\[\d+\]$/.test(key));
    seen.add(key, outline, isFree, isItem);
    if (isFree) continue;
    // Quote a key such as "header:x", so that it cannot pose as a field of another kind.
    const name = pattern?.name ?? prefix + (key.includes(':') ? JSON.stringify(key) : key);
    const at = (pattern ? isList(name) : isItem) ? key : undefined;
    const json =
      typeof value === 'string' ? fromText(value, !!pattern && numbers.includes(name)) : JSON.stringify(value);
    values.push({ name, isBound: !!pattern, json, at });
  }

  const found = [...values];
  for (const pattern of patterns) {
    for (const at of itemsWithout(pattern, pairs, found)) {
      const missing = { name: pattern.name, isBound: true, json: undefined, at };
      if (values.push(missing) > MAX_VALUES) throw pastLimit(MAX_VALUES, 'values');
    }
  }
  return values;
}

/** The list items that appear in some key, but lack this field. */
function itemsWithout({ name, items }: Pattern, pairs: Pair[], found: Value[]): string[] {
  return items.flatMap((item) => {
    const lacking = new Set(pairs.flatMap(({ key }) => item.exec(key)?.[0] ?? []));
    for (const value of found) if (value.name === name) lacking.delete(item.exec(value.at ?? '')?.[0] ?? '');
    return [...lacking];
  });
}

function clash(key: string, other: string): Refusal {
  return fold(key).startsWith(fold(other)) && !key.startsWith(other)
    ? sameButForCase(key, other)
    : twoSpellings(key, other);
}

/** Rejects a key that a server could confuse with an earlier key, or with part of one. Two free keys may be alike. */
class SeenKeys {
  readonly #keys = new Set<string>();
  readonly #leaves = new Map<string, { key: string; isFree: boolean }>();
  readonly #parents = new Map<string, { key: string; isFree: boolean }>();

  add(key: string, outline: string, isFree: boolean, mayRepeat: boolean): void {
    if (this.#keys.has(key)) {
      if (mayRepeat) return;
      throw givenTwice(key);
    }
    this.#keys.add(key);

    const parents = [...key.matchAll(/\[(?!\])/g)].map(({ index }) => key.slice(0, index));
    const conflicts = [this.#leaves.get(outline), this.#parents.get(outline)];
    for (const parent of parents) {
      const above = outlineOf(parent);
      const spelt = this.#parents.get(above);
      conflicts.push(this.#leaves.get(above), spelt?.key === parent ? undefined : spelt);
      if (spelt?.isFree !== false) this.#parents.set(above, { key: parent, isFree });
    }
    const conflict = conflicts.find((other) => other && !(other.isFree && isFree));
    if (conflict) throw clash(key, conflict.key);
    this.#leaves.set(outline, { key, isFree });
  }
}

function scalarIn(pairs: Pair[], name: string): string | null | undefined {
  const outline = outlineOf(name);
  const [first, second] = pairs.filter(({ key }) =>
    [key, key.split('[', 1)[0]!].some((each) => outlineOf(each) === outline),
  );
  if (!first) return undefined;
  if (second) throw first.key === second.key ? givenTwice(name) : clash(second.key, first.key);
  if (first.key !== name) throw clash(first.key, name);
  return typeof first.value === 'string' ? JSON.stringify(first.value) : null;
}
