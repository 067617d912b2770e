/** Reduces an approval's values to the names and types of its fields. A draft is made from these, and not from values. */
import { isIsoCurrency } from '../../engine/money.js';
import { HEADER_FIELD, QUERY_FIELD, stringOf } from '../../engine/request/fields.js';
import { BODY_FORMAT, type SeenFormat } from '../../engine/request/formats/opaque.js';
import { type Json, type JsonObject, parseOwnJson } from '../../engine/request/json-text.js';
import { isRemark } from '../openapi/field-roles.js';
import type { Field } from '../openapi/schemas.js';

export interface Shape {
  format: SeenFormat;
  fields: Field[];
  /** True if the request had a key that a gate cannot name, or that looks like data. */
  hasOthers: boolean;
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
  shape?: Shape | undefined;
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

  const found = values.flatMap(([name, value], index): (Field | undefined)[] => {
    if (name.startsWith(HEADER_FIELD)) {
      const header = name.slice(HEADER_FIELD.length);
      return [isName(header) ? fieldAt(name, [header], 'scalar') : undefined];
    }
    if (name.startsWith(QUERY_FIELD)) return [inForm(QUERY_FIELD, name.slice(QUERY_FIELD.length), value)];
    if (index >= bodyEnd) return [];
    if (format === 'form') return [inForm('', name, value)];
    if (format !== 'json') return [];
    if (/^\[\d+\]$/.test(name)) return inJson('[]', [], value);
    return isName(name) ? inJson(name, [name], value) : [undefined];
  });
  const fields = merged(found.filter((field) => field !== undefined));
  const hasOthers = found.includes(undefined) || fields.length > MAX_FIELDS;
  return { format, fields: fields.slice(0, MAX_FIELDS), hasOthers };
}

/** Gives one field for each name, with a type that fits all its values. */
export function merged(fields: Field[]): Field[] {
  const byName = new Map<string, Field>();
  for (const field of fields) {
    const first = byName.get(field.name) ?? field;
    const isNumeric = [first, field].every(({ type }) => type === 'integer' || type === 'number');
    const type = first.type === field.type ? first.type : isNumeric ? 'number' : 'scalar';
    byName.set(field.name, { ...first, type, samples: [...new Set([...first.samples, ...field.samples])] });
  }
  return [...byName.values()];
}

function inJson(name: string, keys: string[], value: Json): Field[] {
  if (typeof value === 'string') {
    const text = stringOf(value);
    const type = /^(true|false)$/.test(value) ? 'choice' : typeOf(value);
    return [fieldAt(name, keys, type, text)];
  }
  // A gate that binds an object binds all that is in it, so its keys need no names.
  const whole = [fieldAt(name, keys, 'unknown')];
  if (name.split(/\.|\[\]/).length > 2 * MAX_DEPTH || keys.length >= MAX_DEPTH) return whole;
  if (Array.isArray(value)) {
    return value.length === 0
      ? [fieldAt(`${name}[]`, keys, 'scalar')]
      : value.flatMap((item) => inJson(`${name}[]`, keys, item));
  }
  if (value.size === 0 || ![...value.keys()].every(isName)) return whole;
  return [...value].flatMap(([key, member]) => inJson(`${name}.${key}`, [...keys, key], member));
}

/** `items[0][price]` is the field `items[].price`, and a repeated key is a list. */
function inForm(prefix: string, key: string, value: Json): Field | undefined {
  const [, first = '', brackets = ''] = /^([^[\]]*)((?:\[[^[\]]*\])*)$/.exec(key) ?? [];
  const keys = first.split('.');
  let name = first;
  for (const [, step = ''] of brackets.matchAll(/\[(.*?)\]/g)) {
    const isItem = /^\d*$/.test(step);
    name += isItem ? '[]' : name.endsWith('[]') ? `.${step}` : `[${step}]`;
    if (!isItem) keys.push(step);
  }
  if (isRemark({ name: prefix + first, keys }) && isName(first)) return fieldAt(first, [first], 'scalar');
  if (!keys.every(isName)) return undefined;
  if (Array.isArray(value) && !name.includes('[]')) name += '[]';
  const text = typeof value === 'string' ? stringOf(value) : undefined;
  return fieldAt(prefix + name, keys, typeOf(text ?? ''), text);
}

function typeOf(written: string): Field['type'] {
  return /^-?\d+$/.test(written) ? 'integer' : /^-?\d+\.\d+$/.test(written) ? 'number' : 'scalar';
}

/** The only value that is kept is a currency's code, which `amount` needs. */
function fieldAt(name: string, keys: string[], type: Field['type'], text = ''): Field {
  const samples = /currency|ccy/i.test(name) && /^[a-z]{3}$/i.test(text) && isIsoCurrency(text.toUpperCase());
  return { name, keys, type, isRequired: true, description: '', samples: samples ? [text] : [] };
}
