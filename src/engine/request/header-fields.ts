import type { Gate } from '../gate.js';
import { ambiguous } from '../refusal.js';
import { type Fields, fromText, HEADER_FIELD } from './fields.js';
import { isAlwaysFree } from './free-headers.js';
import { endToEnd, type Header, tokensOf, valuesOf } from './head.js';

function headersAmong(names: string[]): Map<string, string> {
  const headers = names.filter((name) => name.startsWith(HEADER_FIELD));
  return new Map(headers.map((name) => [name.slice(HEADER_FIELD.length).toLowerCase(), name]));
}

/** The values of the headers that are not free for this gate. A bound one goes by the name that the gate gives it. */
export function headerFields(headers: Header[], gate: Gate): Fields {
  const bound = headersAmong(gate.binds);
  const free = headersAmong(gate.free);
  const hopByHop = tokensOf(headers, 'connection');
  for (const name of [...bound.keys(), ...free.keys()]) {
    if (valuesOf(headers, name).length > 1) {
      throw ambiguous('duplicate_key', `the header ${name} is there twice. Send it once.`);
    }
    if (hopByHop.includes(name)) {
      throw ambiguous('duplicate_key', `Connection names the header ${name}, so some servers would drop it.`);
    }
  }

  const values = new Map<string, string[]>();
  for (const [name, value] of endToEnd(headers)) {
    const lower = name.toLowerCase();
    if (!bound.has(lower) && (free.has(lower) || isAlwaysFree(lower))) continue;
    const field = bound.get(lower) ?? HEADER_FIELD + lower;
    values.set(field, [...(values.get(field) ?? []), fromText(value, false)]);
  }
  return new Map([...values].map(([field, all]) => [field, all.length === 1 ? all.join('') : `[${all.join(',')}]`]));
}
