/** Reads a request's headers as fields of a gate. */
import { ambiguous } from '../refusal.js';
import { type FieldNames, settledBy } from './body.js';
import { HEADER_FIELD, type Value } from './fields.js';
import { isAlwaysFree } from './free-headers.js';
import { endToEnd, type Header, tokensOf, valuesOf } from './head.js';

function headersAmong(names: string[]): Map<string, string> {
  const headers = names.filter((name) => name.startsWith(HEADER_FIELD));
  return new Map(headers.map((name) => [name.slice(HEADER_FIELD.length).toLowerCase(), name]));
}

/** The values of the headers that are not free for this gate. A bound header is named as the gate spells it. */
export function headerValues(headers: Header[], gate: FieldNames): Value[] {
  const bound = headersAmong(gate.binds);
  const free = headersAmong([...gate.free, ...settledBy(gate)]);
  const hopByHop = tokensOf(headers, 'connection');
  for (const name of [...bound.keys(), ...free.keys()]) {
    if (valuesOf(headers, name).length > 1) {
      throw ambiguous('duplicate_key', `the header ${name} is there twice. Send it once.`);
    }
    if (hopByHop.includes(name)) {
      throw ambiguous('duplicate_key', `Connection names the header ${name}, so some servers would drop it.`);
    }
  }

  return endToEnd(headers).flatMap(([name, value]) => {
    const lower = name.toLowerCase();
    if (!bound.has(lower) && (free.has(lower) || isAlwaysFree(lower))) return [];
    return { name: bound.get(lower) ?? HEADER_FIELD + lower, isBound: bound.has(lower), json: JSON.stringify(value) };
  });
}

/** Like `BodyOperation.scalarAt`, for a header. CGI-style servers read an underscore in a header's name as a hyphen. */
export function headerAt(headers: Header[], field: string): string | null | undefined {
  const wanted = field.slice(HEADER_FIELD.length).toLowerCase();
  const plain = (name: string): string => name.toLowerCase().replaceAll('_', '-');
  const [first, second] = endToEnd(headers).filter(([name]) => plain(name) === plain(wanted));
  if (!first) return undefined;
  return second || first[0].toLowerCase() !== wanted || first[1].includes(',') ? null : JSON.stringify(first[1]);
}
