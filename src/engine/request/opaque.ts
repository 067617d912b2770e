/** What no gate can read. A person sees how it begins, and their yes is keyed on its hash. */
import { hash } from 'node:crypto';
import type { Value } from './fields.js';
import { textWithoutSecrets } from './secrets.js';

const SHOWN_BYTES = 2000;

/** The label is among the values, since it decides what a server makes of the same bytes. */
export function opaqueValues(part: 'body' | 'query', bytes: Buffer, label?: string): Value[] {
  if (bytes.length === 0) return [];
  const shown = {
    beginning: textWithoutSecrets(bytes.toString('utf8', 0, SHOWN_BYTES)),
    ...(label && { type: label }),
    bytes: bytes.length,
    sha256: hash('sha256', bytes),
  };
  return Object.entries(shown).map(([name, value]) => ({
    name: `${part}:${name}`,
    isBound: false,
    json: JSON.stringify(value),
  }));
}
