/**
 * Handles a body or a query that no gate says how to parse. A person sees its contents, and approves those exact bytes.
 */
import { isUtf8 } from 'node:buffer';
import { hash } from 'node:crypto';
import { Refusal } from '../../refusal.js';
import type { BodyReader } from '../body.js';
import { MAX_VALUES, pastLimit, QUERY_FIELD, type Value } from '../fields.js';
import { isProtobufLabel } from '../grpc-head.js';
import { itemsOf, type Json, textOf, unambiguousJson } from '../json-text.js';
import { HIDDEN } from '../secrets.js';
import { TARGET_CHARACTERS } from '../shown.js';
import { isBinary, LONGEST_VALUE, readableIn, withoutLongRuns, withoutNuls } from '../text.js';
import { readForm } from './form.js';
import { valuesInFrames } from './grpc-frames.js';
import { readJson } from './json.js';
import { keyedBeginning } from './keyed-beginning.js';
import { valuesInProtobuf } from './kubernetes-protobuf.js';
import { digestWithoutBoundary, multipartText, shownContent } from './multipart/as-text.js';
import { readMultipart } from './multipart/form-data.js';
import { formBoundaryOf } from './multipart/labels.js';
import { partsOf } from './multipart/splitter.js';

/** Some servers also end a pair at a semicolon. */
const BETWEEN_PAIRS = /&+|;(?=[\w.%[\]-]{1,256}=)/;
const FORM_KEY = /^[\w.%[\]-]{1,256}=/;
const PAIR_AFTER_BLANK = /\s[\w.%[\]-]{1,256}=/;
/** What a form's encoder would have escaped. */
const UNESCAPED = /[^\w.~*!'()%+[\]=&/?@-]/;

/**
 * The values that identify these exact bytes. They include the Content-Type, since it decides how a server reads them.
 * Only a multipart body's boundary may differ, because a client picks a new one for each try.
 */
function fingerprint(part: 'body' | 'query', bytes: Buffer, contentType?: string): Value[] {
  const value = (name: string, fact: string | number, only?: Value['only']): Value => ({
    name: `${part}:${name}`,
    isBound: false,
    json: JSON.stringify(fact),
    only,
  });
  const ofParts = contentType && digestWithoutBoundary(bytes, contentType);
  if (ofParts)
    return [
      value('type', contentType, 'shown'),
      value('bytes', bytes.length, 'shown'),
      value('parts', ofParts, 'keyed'),
    ];
  return [
    value('beginning', keyedBeginning(bytes), 'keyed'),
    ...(contentType ? [value('type', contentType)] : []),
    value('bytes', bytes.length, part === 'query' ? 'keyed' : undefined),
    // The hash is not shown. With the other fields, it would let a reader guess a short secret that is hidden among
    // them.
    value('sha256', hash('sha256', bytes), 'keyed'),
  ];
}

export function opaqueQuery(query: string): Value[] {
  return query === '' ? [] : [...pairsIn(query.slice(1), QUERY_FIELD), ...fingerprint('query', Buffer.from(query))];
}

/**
 * For a gate that declares `body: opaque`. A body that is too long to show in full is treated as a file, and truncated.
 */
export function opaqueBody(bytes: Buffer, contentType: string): Value[] {
  if (bytes.length <= LONGEST_VALUE) return unlistedBody(bytes, contentType);
  const values = partsIn(bytes, contentType) ?? (isBinary(bytes) ? asBinary(bytes) : [asText(bytes.toString())]);
  return [...asProtobuf(bytes, contentType), ...values.map(cutIfLong), ...fingerprint('body', bytes, contentType)];
}

/** For text inside a body that could not be read with certainty, such as a malformed mail. */
export function exactText(bytes: Buffer): Value[] {
  return [asText(bytes.toString()), ...fingerprint('body', bytes)];
}

/** For a gate that declares `secret_body`. A person sees only the body's type and size. */
export function hiddenBody(bytes: Buffer, contentType: string): Value[] {
  if (bytes.length === 0) return [];
  return [shown('body:secret', JSON.stringify(HIDDEN)), ...fingerprint('body', bytes, contentType)];
}

function cutIfLong(value: Value): Value {
  return value.json!.length > TARGET_CHARACTERS ? { ...value, isWhole: false } : value;
}

/** The Content-Type may be wrong, so the body is shown in each way that a server could read it. */
export function unlistedBody(bytes: Buffer, contentType: string): Value[] {
  if (bytes.length === 0) return [];
  return [
    ...asProtobuf(bytes, contentType),
    ...fieldsIn(bytes, contentType),
    ...fingerprint('body', bytes, contentType),
  ];
}

export const BODY_FORMAT = 'body:format';
export type SeenFormat = 'json' | 'form' | 'multipart' | 'opaque' | 'none' | 'websocket';

/**
 * For a learning run: an unlisted body, and the format in which a gate could read it. The format comes directly after
 * the fields that such a gate would find.
 */
export function bodyWithFormat(bytes: Buffer, contentType: string, isWebSocket: boolean): Value[] {
  const values = unlistedBody(bytes, contentType);
  const format = isWebSocket ? 'websocket' : formatOf(bytes, contentType);
  const json = format === 'json' ? jsonIn(new TextDecoder().decode(bytes)) : undefined;
  const count = json === undefined ? values.filter(({ only }) => only === 'shown').length : membersOf(json).length;
  return values.toSpliced(count, 0, shown(BODY_FORMAT, JSON.stringify(format)));
}

function unlessRefused<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof Refusal) return undefined;
    throw error;
  }
}

function formatOf(bytes: Buffer, contentType: string): SeenFormat {
  const isReadBy = (read: BodyReader): boolean => !!unlessRefused(() => read(bytes, contentType).operations().length);
  // A stream may have sent nothing yet.
  if (isProtobufLabel(contentType)) return 'opaque';
  if (bytes.length === 0) return 'none';
  if (isReadBy(readJson)) return 'json';
  if (isReadBy(readMultipart)) return 'multipart';
  return /urlencoded/i.test(contentType) && isReadBy(readForm) ? 'form' : 'opaque';
}

function fieldsIn(bytes: Buffer, contentType: string): Value[] {
  // TextDecoder drops a byte order mark, as many JSON parsers do.
  const text = new TextDecoder().decode(bytes);
  const hasFormType = /urlencoded/i.test(contentType);
  const looksLikeJson = /^\s*[[{]/.test(text);
  const json = looksLikeJson && isUtf8(bytes) ? jsonIn(text) : undefined;
  const mayBeForm = hasFormType || contentType === '';
  if (json !== undefined) return [...membersOf(json), ...(mayBeForm ? strayPairsIn(text) : [])];

  const parts = hasFormType ? undefined : partsIn(bytes, contentType);
  if (parts) return parts;
  if (isBinary(bytes))
    return [
      ...asBinary(bytes),
      ...(mayBeForm || FORM_KEY.test(text) ? strayPairsIn(withoutNuls(bytes).toString()) : []),
    ];

  const line = text.trimEnd();
  const isOneLineOfPairs = FORM_KEY.test(line) && !line.includes('\n') && !PAIR_AFTER_BLANK.test(line);
  if (looksLikeJson || !(hasFormType || isOneLineOfPairs)) return [asText(bytes.toString())];
  if (!UNESCAPED.test(line)) return pairsIn(text, '');
  // It may not be a form at all, since curl sends any body with a form's Content-Type by default.
  return pairsIn(withoutLongRuns(text), '').map((value) => ({ ...value, isWhole: true }));
}

/** The pairs that a server would find if it parsed some other text as a form. */
function strayPairsIn(text: string): Value[] {
  // A key is any printable text with no `"`. With the `u` flag, a long value would overflow the stack.
  const pairs = text.match(/(?<=^|[&;])[ !#-%'-:<>-~\xa0-\ufffc]{1,256}=[^&;]*/g) ?? [];
  return pairsIn(pairs.join('&'), '');
}

function partsIn(bytes: Buffer, contentType: string): Value[] | undefined {
  if (!/^multipart\//i.test(contentType)) return undefined;
  const parts = unlessRefused(() => partsOf(bytes, formBoundaryOf(contentType)));
  const text = parts ? undefined : multipartText(bytes, contentType);
  if (text !== undefined) return [asText(text)];
  return parts?.map(({ name, filename: file, content: sent }) => {
    const content = shownContent(sent, file !== undefined);
    return shown(nameOf(name), JSON.stringify(file === undefined ? content : { file, content }));
  });
}

/**
 * Parses one JSON value, or one on each line. Undefined if the text is malformed, or servers could read it differently.
 */
function jsonIn(text: string): Json | undefined {
  const whole = unambiguousJson(text);
  if (whole !== undefined) return whole;
  const lines = unambiguousJson(`[${text.trim().replaceAll('\n', ',')}]`);
  return Array.isArray(lines) && lines.every((line) => line instanceof Map) && text.includes('\n') ? lines : undefined;
}

function shown(name: string, json: string): Value {
  return { name, isBound: false, json, only: 'shown' };
}

function asText(text: string): Value {
  return { ...shown('body:text', JSON.stringify(withoutLongRuns(text))), isWhole: true };
}

function asBinary(bytes: Buffer): Value[] {
  const readable = readableIn(bytes);
  return [shown('body:binary', 'true'), ...(readable === '' ? [] : [cutIfLong(asText(readable))])];
}

/** The readable runs of a binary body leave out short names, such as those of the role and the user in a binding. */
function asProtobuf(bytes: Buffer, contentType: string): Value[] {
  const values = valuesInProtobuf(bytes) ?? (isProtobufLabel(contentType) ? valuesInFrames(bytes) : undefined);
  return values ? [cutIfLong({ ...asText(values.join(' | ')), name: 'body:protobuf' })] : [];
}

/** Quotes a key such as "header:x", so that it cannot pose as a field of another kind. */
function nameOf(key: string): string {
  return /^"|^$|:/.test(key) ? JSON.stringify(key) : key;
}

function membersOf(json: Json): Value[] {
  if (json instanceof Map) return [...json].map(([key, value]) => shown(nameOf(key), textOf(value)));
  return itemsOf(json).map((item, index) => shown(`[${index}]`, textOf(item)));
}

function pairsIn(text: string, prefix: string): Value[] {
  const pieces = text.split(BETWEEN_PAIRS, MAX_VALUES + 1);
  if (pieces.length > MAX_VALUES) throw pastLimit(MAX_VALUES, 'values');
  // A piece that does not start with a key is shown as a value with no name, so it is truncated and has secrets hidden
  // like any other.
  const hasKey = (piece: string): boolean => piece.includes('=') && !/[\n"<]|: /.test(piece.split('=', 1)[0]!);
  return pieces.flatMap((piece) =>
    [...new URLSearchParams(hasKey(piece) ? `&${piece}` : piece && `=${piece}`)].map(([key, value]) =>
      shown(prefix + nameOf(key), JSON.stringify(value)),
    ),
  );
}
