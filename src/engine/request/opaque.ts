/** A body or a query that no gate says how to read. A person sees what it holds, and their yes is for its very bytes. */
import { isUtf8 } from 'node:buffer';
import { hash } from 'node:crypto';
import { ambiguous } from '../refusal.js';
import { MAX_VALUES, pastLimit, QUERY_FIELD, type Value } from './fields.js';
import { itemsOf, type Json, textOf, unambiguousJson } from './json-text.js';
import { LONGEST_VALUE } from './shown.js';

/** Some servers also end a pair at a semicolon. */
const BETWEEN_PAIRS = /&+|;(?=[\w.%[\]-]{1,256}=)/;
const FORM_KEY = /^[\w.%[\]-]{1,256}=/;

const MULTIPART = /^multipart\/form-data;(?: ?charset=utf-8;)? ?boundary=("?)([\w'()+./:=?-]{1,70})\1$/i;
const PART_TYPE = String.raw`(?:Content-(?:Type: [\w.+/-]+(?:; ?charset=utf-8)?|Length: \d+|Transfer-Encoding: (?:binary|8bit))\r\n){0,3}`;
const PART_HEAD = new RegExp(
  String.raw`^\r\n${PART_TYPE}Content-Disposition: form-data; name="([^"\\;\r\n]{0,256})"` +
    String.raw`(?:; filename="([^"\\;\r\n]{0,256})")?\r\n${PART_TYPE}\r\n`,
  'i',
);

/** The label is among the values, since it decides what a server makes of the same bytes. */
function fingerprint(part: 'body' | 'query', bytes: Buffer, label?: string): Value[] {
  const value = (name: string, fact: string | number, only?: Value['only']): Value => ({
    name: `${part}:${name}`,
    isBound: false,
    json: JSON.stringify(fact),
    only,
  });
  return [
    // The hash makes this needless, but stored grants and declines are keyed on it.
    value('beginning', bytes.toString('utf8', 0, 2000), 'keyed'),
    ...(label ? [value('type', label)] : []),
    value('bytes', bytes.length, part === 'query' ? 'keyed' : undefined),
    // Shown beside the other fields, it would let a reader guess a short secret that is hidden among them.
    value('sha256', hash('sha256', bytes), 'keyed'),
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
  const isLabelledForm = /urlencoded/i.test(label);
  const looksLikeJson = /^\s*[[{]/.test(text);
  const json = looksLikeJson && isUtf8(bytes) ? jsonIn(text) : undefined;
  if (json !== undefined) return [...membersOf(json), ...(isLabelledForm || label === '' ? strayPairsIn(text) : [])];

  const isOneLineOfPairs = FORM_KEY.test(text) && !text.trimEnd().includes('\n');
  if (!looksLikeJson && (isLabelledForm || isOneLineOfPairs)) return pairsIn(text, '');
  const parts = partsIn(text, label);
  if (parts) return parts;

  if (JSON.stringify(text.slice(0, LONGEST_VALUE)).length <= LONGEST_VALUE) return [asText(bytes)];
  if (looksLikeJson || /json|multipart/i.test(label)) {
    const what = 'a person must see this body, but it is long, and cannot be read field by field';
    throw ambiguous('malformed_body', `${what}. Send valid JSON with each key once, or an ordinary form.`);
  }
  // XML is shown element by element, so that a long one is cut by itself.
  const pieces = /^\s*</.test(text) ? piecesOf(text, /(?=<[^/])/) : [text];
  return [...pieces.map((piece) => shown('body:text', JSON.stringify(piece))), ...strayPairsIn(text)];
}

/** What a server would find if it took some other text for a form. */
function strayPairsIn(text: string): Value[] {
  const pairs = text.match(/(?<=^|[&;])[\w.%[\]-]{2,256}=[^&;]*/g) ?? [];
  return pairsIn(pairs.join('&'), '');
}

/** The parts of a multipart body. Undefined unless it has just the usual form, where a part's name is beyond doubt. */
function partsIn(text: string, label: string): Value[] | undefined {
  const [, , boundary] = MULTIPART.exec(label) ?? [];
  const [before, ...parts] = boundary === undefined ? [] : piecesOf(text, `--${boundary}`);
  if (before?.trim() !== '' || parts.pop()?.trim() !== '--') return undefined;
  const values = parts.flatMap((part) => {
    const [head, name = '', file] = PART_HEAD.exec(part) ?? [];
    if (head === undefined || !part.endsWith('\r\n')) return [];
    const content = part.slice(head.length, -2);
    return shown(nameOf(name), JSON.stringify(file === undefined ? content : { file, content }));
  });
  return values.length === parts.length ? values : undefined;
}

function piecesOf(text: string, separator: string | RegExp): string[] {
  const pieces = text.split(separator, MAX_VALUES + 1);
  if (pieces.length > MAX_VALUES) throw pastLimit(MAX_VALUES, 'values');
  return pieces;
}

/** One value, or one on each line. Undefined if it is malformed, or servers could read it differently. */
function jsonIn(text: string): Json | undefined {
  const whole = unambiguousJson(text);
  if (whole !== undefined) return whole;
  const lines = unambiguousJson(`[${text.trim().replaceAll('\n', ',')}]`);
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

function pairsIn(text: string, prefix: string): Value[] {
  return piecesOf(text, BETWEEN_PAIRS).flatMap((piece) =>
    // A piece with no `=` is a value with no name. It may be long or secret, as any value may.
    [...new URLSearchParams(piece.includes('=') ? `&${piece}` : piece && `=${piece}`)].map(([key, value]) =>
      shown(prefix + nameOf(key), JSON.stringify(value)),
    ),
  );
}
