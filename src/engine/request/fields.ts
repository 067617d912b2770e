/**
 * A request's values by field name, each as its JSON text: a string in its one spelling, a number as it was written.
 * Text keeps `500`, `500.0` and `"500"` apart, and a 20-digit number whole. A JavaScript value would do neither.
 */
export type Fields = Map<string, string>;

export const HEADER_FIELD = 'header:';

const INT64 = 2n ** 63n;

/** The value as a whole number, only if it is written as exactly that and fits 64 bits. */
export function integerOf(json: string | undefined): bigint | undefined {
  if (json === undefined || !/^(0|-?[1-9]\d{0,18})$/.test(json)) return undefined;
  const value = BigInt(json);
  return value >= -INT64 && value < INT64 ? value : undefined;
}

/** For a place where every value is text, such as a path: a number is one only when it is written as plain digits. */
export function fromText(text: string, isNumber: boolean): string {
  return isNumber && /^(0|[1-9]\d*)$/.test(text) ? text : JSON.stringify(text);
}

/** The fields as one JSON object. */
export function toJsonObject(fields: Fields): string {
  return `{${[...fields].map(([name, json]) => `${JSON.stringify(name)}:${json}`).join(',')}}`;
}
