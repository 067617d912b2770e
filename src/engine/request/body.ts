/** What every body format gives. Each has a file of its own, and a line in formats.ts. */
import { isUtf8 } from 'node:buffer';
import type { Declaration } from '../gate.js';
import { ambiguous, quoted, type Refusal } from '../refusal.js';
import type { Value } from './fields.js';

/** It throws a Refusal for anything that two servers could read differently. */
export type BodyReader = (bytes: Buffer) => ParsedBody;

/** A body as it was parsed, serialised again under its format's own label, so that what was tested is what is sent. */
export interface Rewritten {
  contentType: string;
  serialised: Buffer;
}

export interface ParsedBody {
  contentType: string;
  serialise(): Buffer;
  /** Whether every server reads these very bytes, under this label, as they were read here. */
  isPlainUnder(label: string): boolean;
  /** What it asks for: one thing or, in a batch, any number. */
  operations(): BodyOperation[];
  /** A JSON list as one operation, which is how a gate without `when` reads it. */
  whole?: BodyOperation;
}

/** The names that a gate gives to what it reads. */
export type FieldNames = Pick<Declaration, 'binds' | 'free' | 'numbers' | 'when' | 'echoes'>;

export interface BodyOperation {
  /** The names at its top level, where a server might find a path parameter or a method override. */
  names: string[];
  /** Every value that is not free for this gate, declared or not. */
  valuesFor(gate: FieldNames): Value[];
  /** The JSON of a field that holds one plain value. Null where it holds more, or a server could find it elsewhere. */
  scalarAt(name: string): string | null | undefined;
  /** The number of items, where it is a whole JSON list. */
  size?: number;
  /** Nothing in the request says what it would do. */
  isUnreadable?: boolean;
}

export const NO_BODY: BodyOperation = { names: [], valuesFor: () => [], scalarAt: () => undefined };

/** The fields that are checked against the gate or the path, and so are neither undeclared nor worth showing again. */
export function settledBy({ when = {}, echoes = [] }: FieldNames): string[] {
  return [...Object.keys(when), ...echoes];
}

export function malformed(expected: string, cause: string): Refusal {
  return ambiguous('malformed_body', `this operation's body must be ${expected}, but ${cause}.`);
}

export function utf8Of(bytes: Buffer, expected: string): string {
  if (!isUtf8(bytes)) throw malformed(expected, 'it is not UTF-8');
  return bytes.toString();
}

export function givenTwice(key: string): Refusal {
  return ambiguous('duplicate_key', `the request has ${quoted(key)} twice. Send it once.`);
}

export function sameButForCase(key: string, other: string): Refusal {
  return ambiguous('case_duplicate_key', `the key ${quoted(key)} differs from ${quoted(other)} only by case.`);
}

export function twoSpellings(key: string, other: string): Refusal {
  return ambiguous('duplicate_key', `some servers would read the key ${quoted(key)} as ${quoted(other)}.`);
}

/** The media type, if the label's parameters leave the body in UTF-8 and could not pass for another label. */
export function plainTypeOf(label: string): string | undefined {
  const [type = '', ...parameters] = label.toLowerCase().split(/ *; */);
  const rivals = type.includes('json')
    ? /charset|boundary|urlencoded|form-data|multipart|xml/
    : /charset|boundary|json|multipart|xml/;
  const isHarmless = (parameter: string): boolean =>
    /^charset=("?)utf-8\1$/.test(parameter) ||
    (/^[\w.-]+=([\w.-]+|"[^"\\,]*")$/.test(parameter) && !rivals.test(parameter));
  return parameters.every(isHarmless) ? type : undefined;
}
