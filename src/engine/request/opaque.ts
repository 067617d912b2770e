/** A body or a query that no gate says how to read. A person sees what it holds, and their yes is for its very bytes. */
import { isUtf8 } from 'node:buffer';
import { hash } from 'node:crypto';
import { ambiguous, Refusal } from '../refusal.js';
import { MAX_VALUES, pastLimit, QUERY_FIELD, type Value } from './fields.js';
import { itemsOf, type Json, parseJson, textOf } from './json-text.js';
import { LONGEST_VALUE } from './shown.js';

/** Some servers also end a pair at a semicolon. */
const BETWEEN_PAIRS = /&+|;(?=[\w.%[\]-]{1,256}=)/;
const FORM_KEY = /^[\w.%[\]-]{1,256}=/;

/** The label is among the values, since it decides what a server makes of the same bytes. */
function fingerprint(part: 'body' | 'query', bytes: Buffer, label?: string): Value[] {
  const value = (name: string, fact: string | number, only?: Value['only']): Value => ({
    name: `${part}:${name}`,
    isBound: false,
    json: JSON.stringify(fact),
    only,
  });
  const only = part === 'query' ? 'keyed' : undefined;
  return [
    // The hash makes this needless, but stored grants and declines are keyed on it.
    value('beginning', bytes.toString('utf8', 0, 2000), 'keyed'),
    ...(label ? [value('type', label)] : []),
    value('bytes', bytes.length, only),
    value('sha256', hash('sha256', bytes), only),
  ];
}

export function opaqueQuery(query: string): Value[] {
  return query === '' ? [] : [...pairsIn(query.slice(1), QUERY_FIELD), ...fingerprint('query', Buffer.from(query))];
}

/** For a gate whose author said that its body is no set of fields. It is shown as some if it can be. */
export function opaqueBody(bytes: Buffer, label: string): Value[] {
  if (bytes.length === 0) return [];
  return bytes.length > LONGEST_VALUE
    ? [asText(bytes), ...fingerprint('body', bytes, label)]
    : unlistedBody(bytes, label);
}

/** The label may lie, so the body is shown in each way that a server could read it. */
export function unlistedBody(bytes: Buffer, label: string): Value[] {
  if (bytes.length === 0) return [];
  return [...fieldsIn(bytes, label), ...fingerprint('body', bytes, label)];
}

function fieldsIn(bytes: Buffer, label: string): Value[] {
  // Without its byte order mark, which many JSON readers skip.
  const text = new TextDecoder().decode(bytes);
  const boundary = /^multipart\/.*?\bboundary="?([^";]+)/i.exec(label)?.[1];
  if (boundary !== undefined) return partsIn(text, boundary);
  const isLabelledForm = /urlencoded/i.test(label);
  const looksLikeJson = /^\s*[[{]/.test(text);
  const json = looksLikeJson && isUtf8(bytes) ? jsonIn(text) : undefined;
  if (json !== undefined) {
    const alsoPairs = isLabelledForm || label === '' ? pairsIn(text, '', isPlainPair) : [];
    return [...membersOf(json), ...alsoPairs];
  }
  if (!looksLikeJson && (isLabelledForm || (FORM_KEY.test(text) && !text.trimEnd().includes('\n')))) {
    return pairsIn(text, '');
  }
  const isOneDocument = /json/i.test(label) && !/ndjson|jsonl|json-seq/i.test(label);
  if (
    (isOneDocument || isLabelledForm || looksLikeJson) &&
    JSON.stringify(text.slice(0, LONGEST_VALUE)).length > LONGEST_VALUE
  ) {
    const what = 'a person must see this body, but it is long, and cannot be read field by field';
    throw ambiguous('malformed_body', `${what}. Send valid JSON with each key once, or a form.`);
  }
  const couldBeForm = isLabelledForm || /^(text\/plain|$)/i.test(label);
  // An escape takes up to six characters.
  const mayBeCut = bytes.length > LONGEST_VALUE / 6;
  return [asText(bytes), ...(couldBeForm && mayBeCut && isUtf8(bytes) ? pairsIn(text, '', isPlainPair) : [])];
}

function isPlainPair(piece: string): boolean {
  return FORM_KEY.test(piece);
}

/** Each part of a multipart body, and anything that stands outside them. */
function partsIn(text: string, boundary: string): Value[] {
  return piecesOf(text, `--${boundary}`).flatMap((part) => {
    const [head = '', name] =
      /^\r?\n(?=[^]{0,1000}?\bname="?([^";\r\n]*))(?:.{1,1000}\r?\n){1,8}\r?\n/.exec(part) ?? [];
    const file = /\bfilename="?([^";\r\n]*)/.exec(head)?.[1];
    const content = part.slice(head.length).replace(/\r?\n$/, '');
    if (name === undefined) return /^(--)?\s*$/.test(part) ? [] : [shown('body:text', JSON.stringify(part))];
    return [shown(nameOf(name), JSON.stringify(file === undefined ? content : { file, content }))];
  });
}

function piecesOf(text: string, separator: string | RegExp): string[] {
  const pieces = text.split(separator, MAX_VALUES + 1);
  if (pieces.length > MAX_VALUES) throw pastLimit(MAX_VALUES, 'values');
  return pieces;
}

/** One value, or one on each line. Undefined if it is malformed, or servers could read it differently. */
function jsonIn(text: string): Json | undefined {
  const parsed = (source: string): Json | undefined => {
    try {
      return parseJson(source);
    } catch (error) {
      if (error instanceof Refusal && error.code === 'request_ambiguous') return undefined;
      throw error;
    }
  };
  const whole = parsed(text);
  if (whole !== undefined) return whole;
  const lines = parsed(`[${text.trim().replaceAll('\n', ',')}]`);
  return Array.isArray(lines) && lines.every((line) => line instanceof Map) && text.includes('\n') ? lines : undefined;
}

function shown(name: string, json: string): Value {
  return { name, isBound: false, json, only: 'shown' };
}

function asText(bytes: Buffer): Value {
  return shown('body:text', JSON.stringify(bytes.toString()));
}

/** Quotes keep a key such as "header:x" from standing in for a field of another kind. */
function nameOf(key: string): string {
  return /^"|^$|:/.test(key) ? JSON.stringify(key) : key;
}

function membersOf(json: Json): Value[] {
  if (json instanceof Map) return [...json].map(([key, value]) => shown(nameOf(key), textOf(value)));
  return itemsOf(json).map((item, index) => shown(`[${index}]`, textOf(item)));
}

function pairsIn(text: string, prefix: string, isPair: (piece: string) => boolean = () => true): Value[] {
  return piecesOf(text, BETWEEN_PAIRS)
    .filter(isPair)
    .flatMap((piece) =>
      // A piece with no `=` is a value with no name. It may be long or secret, as any value may.
      [...new URLSearchParams(piece.includes('=') ? `&${piece}` : piece && `=${piece}`)].map(([key, value]) =>
        shown(prefix + nameOf(key), JSON.stringify(value)),
      ),
    );
}
