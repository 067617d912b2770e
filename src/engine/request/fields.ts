/** Defines how a request's field values are represented, and the limits on reading them. */
import { Refusal } from '../refusal.js';

/**
 * A request's values by field name, each as JSON text. A string is in canonical form, and a number is as it was
 * written. Text distinguishes `500`, `500.0` and `"500"`, and keeps a 20-digit number exact. A JavaScript value would
 * do neither.
 */
export type Fields = Map<string, string>;

/** One value that is not free, as a body reader found it. */
export interface Value {
  name: string;
  isBound: boolean;
  /** Undefined where an item of a list lacks this field. */
  json: string | undefined;
  /** The value's position, if its field is a list. */
  at?: string | undefined;
  /** `keyed` if the value only goes into the call's key, and `shown` if it is only displayed. Most values are both. */
  only?: 'keyed' | 'shown' | undefined;
  /**
   * Set for text that may contain many values. It is never truncated, so the request is refused if it is too long to
   * show.
   */
  isWhole?: boolean;
}

export const HEADER_FIELD = 'header:';
export const QUERY_FIELD = 'query:';

/**
 * Countersign binds these two fields itself: the number of items in a batch, and which repeat of an operation this is.
 */
export const BATCH_SIZE = 'batch:size';
export const BATCH_COPY = 'batch:copy';

/** Countersign binds this one too, at a gate that leaves the body unread, so that the approval and the record say so. */
export const BODY_UNREAD = 'body:unread';

/**
 * The protocol that a handshake asks for. It is bound if the gate lists that protocol in `upgrade`. Otherwise it is
 * undeclared, so that no policy or unit grant for ordinary requests opens a stream.
 */
export const STREAM_PROTOCOL = 'stream:protocol';

/** Why mail servers could read a mail differently. It is always undeclared, since no gate can name it. */
export const MAIL_UNCLEAR = 'mail:unclear';

/** The cost of parsing depends on the number of values more than on the number of bytes. */
export const MAX_VALUES = 50_000;
export const MAX_DEPTH = 32;
export const MAX_OPERATIONS = 1000;

export function pastLimit(most: number, what: string): Refusal {
  return new Refusal('body_too_large', `Not sent: a gated request's body may have at most ${most} ${what}.`);
}

export function isInBody(name: string): boolean {
  return !name.startsWith(HEADER_FIELD) && !name.startsWith(QUERY_FIELD);
}

/** Whether a field name that a gate declares refers to a list. */
export function isList(name: string): boolean {
  return name.includes('[]');
}

/**
 * Groups values by field. An item that lacks a field appears as null in that field's list, so that omitting it cannot
 * pass a test.
 */
export function gather(values: Value[]): Fields {
  const byName = new Map<string, Value[]>();
  for (const value of values) {
    if (!byName.get(value.name)?.push(value)) byName.set(value.name, [value]);
  }
  const fields: Fields = new Map();
  for (const [name, all] of byName) {
    if (all.every(({ json }) => json === undefined)) continue;
    const items = inListOrder(all)
      .map(({ json }) => json ?? 'null')
      .join(',');
    fields.set(name, all.length === 1 && all[0]?.at === undefined ? items : `[${items}]`);
  }
  return fields;
}

/**
 * A form may send its items in any order. Sorting them by index puts the fields of one item at the same position in
 * each list.
 */
function inListOrder(values: Value[]): Value[] {
  if (!values[0]?.at?.includes('[')) return values;
  const placeOf = ({ at = '' }: Value): string =>
    (at.match(/\[\d+\]/g) ?? []).map((each) => each.padStart(12)).join('');
  return values
    .map((value) => ({ value, place: placeOf(value) }))
    .toSorted((a, b) => (a.place < b.place ? -1 : Number(a.place > b.place)))
    .map(({ value }) => value);
}

const INT64 = 2n ** 63n;

/** The value as an integer, only if it is written as a plain integer and fits in 64 bits. */
export function integerOf(json: string | undefined): bigint | undefined {
  if (json === undefined || !/^(0|-?[1-9]\d{0,18})$/.test(json)) return undefined;
  const value = BigInt(json);
  return value >= -INT64 && value < INT64 ? value : undefined;
}

/** The value as text, only if it is a string. */
export function stringOf(json: string | undefined): string | undefined {
  return json?.startsWith('"') ? (JSON.parse(json) as string) : undefined;
}

/**
 * Gives the JSON for a value from a place where everything is text, such as a path. A number field becomes a number
 * only if it is plain digits.
 */
export function fromText(text: string, isNumber: boolean): string {
  return isNumber && /^(0|[1-9]\d*)$/.test(text) ? text : JSON.stringify(text);
}

/** The fields as one JSON object. */
export function toJsonObject(fields: Fields): string {
  return `{${[...fields].map(([name, json]) => `${JSON.stringify(name)}:${json}`).join(',')}}`;
}
