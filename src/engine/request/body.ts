/**
 * The interface that each body format implements. A format has one file in formats/, and one line in formats/index.ts.
 */
import { isUtf8 } from 'node:buffer';
import type { Declaration } from '../gate.js';
import type { ProtoSchema } from '../proto-schema.js';
import { ambiguous, quoted, type Refusal } from '../refusal.js';
import type { Value } from './fields.js';

/** Parses a body. Throws a Refusal for anything that two servers could read differently. */
export type BodyReader = (bytes: Buffer, contentType: string) => ParsedBody;

/**
 * A parsed body, serialised again and given its format's own Content-Type, so that upstream gets exactly what was
 * tested.
 */
export interface Rewritten {
  contentType: string;
  serialised: Buffer;
}

export interface ParsedBody {
  contentType: string;
  serialise(): Buffer;
  /**
   * Whether every server would read the original bytes, with this Content-Type, just as they were parsed here. Such a
   * body is called plain.
   */
  isPlainUnder(contentType: string): boolean;
  /** The operations that the body asks for: one, or any number in a batch. Only gRPC needs the `schema`. */
  operations(schema?: ProtoSchema): BodyOperation[];
  /** For a JSON list, the whole list as one operation. A gate without `when` reads it this way. */
  whole?: BodyOperation;
  /** For GraphQL, one more operation for each of these fields that a document selects, at any depth. */
  selecting?(fields: string[]): BodyOperation[];
}

/** The parts of a gate that name a request's fields. */
export type FieldNames = Pick<
  Declaration,
  'binds' | 'free' | 'numbers' | 'when' | 'echoes' | 'omit_empty' | 'body' | 'amount' | 'unreadable'
>;

export interface BodyOperation {
  /** The top-level keys, where a server might look for a path parameter or a method override. */
  names: string[];
  /** Every value that is not free for this gate, declared or not. */
  valuesFor(gate: FieldNames): Value[];
  /**
   * The JSON of a field that holds one scalar. Null if it holds more than that, or a server could find it somewhere
   * else.
   */
  scalarAt(name: string): string | null | undefined;
  /** The number of items, if this operation is a whole JSON list. */
  size?: number;
  /** True if the request does not show what the operation would do. */
  isUnreadable?: boolean;
}

export const NO_BODY: BodyOperation = { names: [], valuesFor: () => [], scalarAt: () => undefined };

/**
 * The fields whose values the gate's `when` or the path already fixes. They are not undeclared, and need not be shown
 * again.
 */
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

/**
 * The media type of a Content-Type. Undefined if its parameters name a charset other than UTF-8, or could be mistaken
 * for another type.
 */
export function plainTypeOf(contentType: string): string | undefined {
  const [type = '', ...parameters] = contentType.toLowerCase().split(/ *; */);
  const misleading = type.includes('json')
    ? /charset|boundary|urlencoded|form-data|multipart|xml/
    : /charset|boundary|json|multipart|xml/;
  const isHarmless = (parameter: string): boolean =>
    /^charset=("?)utf-8\1$/.test(parameter) ||
    (/^[\w.-]+=([\w.-]+|"[^"\\,]*")$/.test(parameter) && !misleading.test(parameter));
  return parameters.every(isHarmless) ? type : undefined;
}
