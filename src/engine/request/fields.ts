import { Refusal } from '../refusal.js';

/**
 * A request's values by field name, each as its JSON text: a string in its one spelling, a number as it was written.
 * Text keeps `500`, `500.0` and `"500"` apart, and a 20-digit number whole. A JavaScript value would do neither.
 */
export type Fields = Map<string, string>;

/** One value that is not free, as a reader found it. */
export interface Value {
  name: string;
  isBound: boolean;
  /** Undefined where an item of a list lacks this field. */
  json: string | undefined;
  /** Where it stands, if its field is a list. */
  at?: string | undefined;
  /** Set if it only tells requests apart, or is only for people to see. Most values are both. */
  only?: 'keyed' | 'shown' | undefined;
  /** Text that may hold many values. It is never cut, so the request is refused if it is too long to show. */
  isWhole?: boolean;
}

export const HEADER_FIELD = 'header:';
export const QUERY_FIELD = 'query:';

/** Countersign binds these itself: how many items a batch has, and which repeat of one operation this is. */
export const BATCH_SIZE = 'batch:size';
export const BATCH_COPY = 'batch:copy';

/** Reading costs by the value, not by the byte. */
export const MAX_VALUES = 50_000;
export const MAX_DEPTH = 32;
export const MAX_OPERATIONS = 1000;

export function pastLimit(most: number, what: string): Refusal {
  return new Refusal('body_too_large', `Not sent: a gated request's body may have at most ${most} ${what}.`);
}

export function isInBody(name: string): boolean {
  return !name.startsWith(HEADER_FIELD) && !name.startsWith(QUERY_FIELD);
}

/** Of a declared name. */
export function isList(name: string): boolean {
  return name.includes('[]');
}

/** An item that lacks a field stands as null in that field's list, so that no test can pass by leaving it out. */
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

/** A form may give its items in any order. In their own order, the fields of one item stand at the same place. */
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

/** The value as a whole number, only if it is written as exactly that and fits 64 bits. */
export function integerOf(json: string | undefined): bigint | undefined {
  if (json === undefined || !/^(0|-?[1-9]\d{0,18})$/.test(json)) return undefined;
  const value = BigInt(json);
  return value >= -INT64 && value < INT64 ? value : undefined;
}

/** The value as text, only if it is a string. */
export function stringOf(json: string | undefined): string | undefined {
  return json?.startsWith('"') ? (JSON.parse(json) as string) : undefined;
}

/** For a place where every value is text, such as a path: a number is one only when it is written as plain digits. */
export function fromText(text: string, isNumber: boolean): string {
  return isNumber && /^(0|[1-9]\d*)$/.test(text) ? text : JSON.stringify(text);
}

/** The fields as one JSON object. */
export function toJsonObject(fields: Fields): string {
  return `{${[...fields].map(([name, json]) => `${JSON.stringify(name)}:${json}`).join(',')}}`;
}
