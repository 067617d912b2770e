/** Reduces an approval's values to the names and types of its fields. A draft is made from these, and not from values. */
import { isIsoCurrency } from '../../engine/money.js';
import { gatePathOf, pathPattern } from '../../engine/matching/paths/pattern.js';
import { matchExactly, parseTemplate } from '../../engine/matching/paths/template.js';
import { HEADER_FIELD, QUERY_FIELD, stringOf } from '../../engine/request/fields.js';
import { BODY_FORMAT, type SeenFormat } from '../../engine/request/formats/opaque.js';
import { type Json, type JsonObject, parseOwnJson } from '../../engine/request/json-text.js';
import { isSecretName } from '../../engine/request/secrets.js';
import { isRemark } from '../openapi/field-roles.js';
import type { Field } from '../openapi/schemas.js';

export interface SeenField extends Field {
  /** Set for an object that is taken as a whole, if a key in it may name a secret. */
  holdsSecret?: boolean | undefined;
}

export interface Shape {
  format: SeenFormat;
  fields: SeenField[];
  /** The keys that a gate cannot name, or that look like data. They never go in a file. */
  others: string[];
}

/** What a person answered in a learning run. */
export interface Answer {
  /** As a host pattern. */
  host: string;
  /** `gated` is a request that met a skill's gate, and `write` is one that met none. */
  about: 'host' | 'write' | 'gated';
  isApproved: boolean;
  method: string;
  /** With its ids replaced. */
  path: string;
  /** True if the path as it was sent has no gate's exact form, as with `/search;v=1` or `/a//b`. */
  isOddPath?: boolean;
  shape?: Shape | undefined;
}

/** The approved writes that share a method and a path pattern. */
export interface Kind {
  method: string;
  path: string;
  shapes: Shape[];
}

export const matchesOf = ({ method, path }: Pick<Kind, 'method' | 'path'>): string => `${method} ${path}`;

/** What an answer keeps of a request's path. */
export function pathSeen(sent: string): Pick<Answer, 'path' | 'isOddPath'> {
  const path = pathPattern(sent);
  return { path, isOddPath: !matchExactly(parseTemplate(`ANY ${gatePathOf(path)}`), sent) };
}

/** Groups the approved writes. `pathOf` gives the path that a group shares. */
export function kindsOf(writes: Answer[], pathOf = (path: string): string => path): Kind[] {
  const kinds = new Map<string, Kind>();
  for (const { method, path, shape, isApproved } of writes) {
    if (!isApproved || !shape) continue;
    const fresh = { method, path: pathOf(path), shapes: [] };
    const kind: Kind = kinds.get(matchesOf(fresh)) ?? fresh;
    kind.shapes.push(shape);
    kinds.set(matchesOf(kind), kind);
  }
  return [...kinds.values()];
}

const MAX_DEPTH = 4;
const MAX_FIELDS = 200;

const NAME = /^[\p{L}_$@][\p{L}\p{N}_$ -]{0,63}(?<! )$/u;
/** A key can be data, as in a map by customer id. It then has several digits, or letters and digits in turn. */
const DATA = /\d{4}|\d\D+\d\D+\d|^[a-z]{2,5}_(?=.*[A-Z])(?=.*[a-z])[A-Za-z\d]{14,}$/;

const isName = (key: string): boolean => NAME.test(key) && !DATA.test(key);

/** `undeclared` is the stored JSON of an unlisted write. Undefined if the write was not asked about as a whole. */
export function shapeOf(undeclared: string): Shape | undefined {
  const values = [...(parseOwnJson(undeclared) as JsonObject)];
  const bodyEnd = values.findIndex(([name]) => name === BODY_FORMAT);
  if (bodyEnd === -1) return undefined;
  const claimed = stringOf(values[bodyEnd]![1] as string) as SeenFormat;
  // curl labels any text as a form, and a piece of text with no key is shown under an empty name.
  const format = claimed === 'form' && values.some(([name]) => name === '""') ? 'opaque' : claimed;

  const found = values.flatMap(([name, value], index): (SeenField | string)[] => {
    if (name.startsWith(HEADER_FIELD)) {
      const header = name.slice(HEADER_FIELD.length);
      return [isName(header) ? fieldAt(name, [header], 'scalar') : name];
    }
    if (name.startsWith(QUERY_FIELD)) return [inForm(QUERY_FIELD, name.slice(QUERY_FIELD.length), value) ?? name];
    if (index >= bodyEnd) return [];
    if (format === 'form' || format === 'multipart') return [inForm('', name, value) ?? name];
    if (format !== 'json') return [];
    if (/^\[\d+\]$/.test(name)) return inJson('[]', [], value);
    return isName(name) ? inJson(name, [name], value) : [name];
  });
  const fields = merged(found.filter((each) => typeof each !== 'string'));
  const others = [
    ...found.filter((each) => typeof each === 'string'),
    ...fields.splice(MAX_FIELDS).map(({ name }) => name),
  ];
  return { format, fields, others };
}

/** Gives one field for each name, with a type that fits all its values. */
export function merged(fields: SeenField[]): SeenField[] {
  const byName = new Map<string, SeenField>();
  for (const field of fields) {
    const first = byName.get(field.name) ?? field;
    const isNumeric = [first, field].every(({ type }) => type === 'integer' || type === 'number');
    const type = first.type === field.type ? first.type : isNumeric ? 'number' : 'scalar';
    const samples = [...new Set([...first.samples, ...field.samples])];
    byName.set(field.name, { ...first, ...(field.holdsSecret && { holdsSecret: true }), type, samples });
  }
  return [...byName.values()];
}

function inJson(name: string, keys: string[], value: Json): SeenField[] {
  if (typeof value === 'string') {
    const text = stringOf(value);
    const type = /^(true|false)$/.test(value) ? 'choice' : typeOf(value);
    return [fieldAt(name, keys, type, text)];
  }
  // A gate that binds an object binds all that is in it, so its keys need no names.
  const whole = [{ ...fieldAt(name, keys, 'unknown'), holdsSecret: keysIn(value).some(mayNameSecret) }];
  if (name.split(/\.|\[\]/).length > 2 * MAX_DEPTH || keys.length >= MAX_DEPTH) return whole;
  if (Array.isArray(value)) {
    return value.length === 0
      ? [fieldAt(`${name}[]`, keys, 'scalar')]
      : value.flatMap((item) => inJson(`${name}[]`, keys, item));
  }
  if (value.size === 0 || ![...value.keys()].every(isName)) return whole;
  return [...value].flatMap(([key, member]) => inJson(`${name}.${key}`, [...keys, key], member));
}

const mayNameSecret = (key: string): boolean => isSecretName(key, 'undeclared');

function keysIn(value: Json): string[] {
  if (typeof value === 'string') return [];
  return Array.isArray(value) ? value.flatMap(keysIn) : [...value].flatMap(([key, member]) => [key, ...keysIn(member)]);
}

/** `items[0][price]` is the field `items[].price`, and a repeated key is a list. */
function inForm(prefix: string, key: string, value: Json): SeenField | undefined {
  const [, first = '', brackets = ''] = /^([^[\]]*)((?:\[[^[\]]*\])*)$/.exec(key) ?? [];
  const keys = first.split('.');
  let name = first;
  for (const [, step = ''] of brackets.matchAll(/\[(.*?)\]/g)) {
    const isItem = /^\d*$/.test(step);
    name += isItem ? '[]' : name.endsWith('[]') ? `.${step}` : `[${step}]`;
    if (!isItem) keys.push(step);
  }
  // Only a file is shown as an object.
  const isFile = [value].flat().some((each) => each instanceof Map);
  if (!isFile && isRemark({ name: prefix + first, keys }) && isName(first))
    return { ...fieldAt(first, [first], 'scalar'), holdsSecret: keys.some(mayNameSecret) };
  if (!keys.every(isName)) return undefined;
  if (Array.isArray(value) && !name.includes('[]')) name += '[]';
  const text = typeof value === 'string' ? stringOf(value) : undefined;
  return { ...fieldAt(prefix + name, keys, typeOf(text ?? ''), text), ...(isFile && { isFile }) };
}

function typeOf(written: string): Field['type'] {
  return /^-?\d+$/.test(written) ? 'integer' : /^-?\d+\.\d+$/.test(written) ? 'number' : 'scalar';
}

/** The only value that is kept is a currency's code, which `amount` needs. */
function fieldAt(name: string, keys: string[], type: Field['type'], text = ''): Field {
  const samples = /currency|ccy/i.test(name) && /^[a-z]{3}$/i.test(text) && isIsoCurrency(text.toUpperCase());
  return { name, keys, type, isRequired: true, description: '', samples: samples ? [text] : [] };
}
