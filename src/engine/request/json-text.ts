/** Parses JSON exactly. `JSON.parse` would round numbers, and silently keep the last of two equal keys. */
import { type JSONVisitor, printParseErrorCode, visit } from 'jsonc-parser';
import { Refusal } from '../refusal.js';
import { givenTwice, malformed } from './body.js';
import { MAX_DEPTH, MAX_VALUES, pastLimit } from './fields.js';

/** A scalar is kept as JSON text. A string is in canonical form, and a number is as it was written. */
export type Json = string | Json[] | JsonObject;
export type JsonObject = Map<string, Json>;

const LIMITS = { values: MAX_VALUES, depth: MAX_DEPTH, keyLength: 1000 };

export function parseJson(text: string, onEscapedKey?: () => void, limits = LIMITS): Json {
  const top: Json[] = [];
  const open: (Json[] | JsonObject)[] = [top];
  let key = '';
  let values = 0;

  const add = (value: Json): void => {
    if (++values > limits.values) throw pastLimit(limits.values, 'values');
    const parent = open.at(-1)!;
    if (Array.isArray(parent)) parent.push(value);
    else if (parent.has(key)) throw givenTwice(key);
    else parent.set(key, value);
  };
  const begin = (container: Json[] | JsonObject): void => {
    add(container);
    if (open.push(container) > limits.depth + 1) throw pastLimit(limits.depth, 'levels');
  };
  const visitor: JSONVisitor = {
    onObjectBegin: () => begin(new Map()),
    onArrayBegin: () => begin([]),
    onObjectEnd: () => void open.pop(),
    onArrayEnd: () => void open.pop(),
    onObjectProperty: (name, _offset, length) => {
      if (length !== name.length + 2) onEscapedKey?.();
      if (name.length > limits.keyLength) throw pastLimit(limits.keyLength, 'characters in a key');
      key = requireWellFormed(name);
    },
    onLiteralValue: (value: unknown, offset, length) =>
      add(typeof value === 'string' ? JSON.stringify(requireWellFormed(value)) : text.slice(offset, offset + length)),
    onError: (code, offset) => {
      throw malformed('JSON', `it is not (${printParseErrorCode(code)} at character ${offset})`);
    },
  };
  visit(text, visitor, { disallowComments: true, allowTrailingComma: false });
  return top[0]!;
}

/** Undefined if the text is malformed, or servers could read it differently. */
export function unambiguousJson(text: string): Json | undefined {
  try {
    return parseJson(text);
  } catch (error) {
    if (error instanceof Refusal && error.code === 'request_ambiguous') return undefined;
    throw error;
  }
}

/**
 * Parses JSON that Countersign built from a request's values. Those already passed the limits and this adds little, so
 * none applies.
 */
export function parseOwnJson(text: string): Json {
  return parseJson(text, undefined, { values: Infinity, depth: Infinity, keyLength: Infinity });
}

/**
 * Rejects half of a surrogate pair. Servers variously keep, replace or drop it, and dropping it can turn one key into
 * another.
 */
function requireWellFormed(text: string): string {
  if (/\p{Surrogate}/u.test(text)) throw malformed('JSON', 'it holds half of a surrogate pair');
  return text;
}

export function textOf(value: Json): string {
  if (typeof value === 'string') return value;
  // Concatenating strings copies nothing. `join` would copy a deeply nested value once for every level above it.
  let inside = '';
  for (const [key, member] of value.entries()) {
    inside += (inside && ',') + (typeof key === 'string' ? `${JSON.stringify(key)}:` : '') + textOf(member);
  }
  return Array.isArray(value) ? `[${inside}]` : `{${inside}}`;
}

/** Treats a value that is not a list as a list of one. */
export function itemsOf(value: Json): Json[] {
  return Array.isArray(value) ? value : [value];
}
