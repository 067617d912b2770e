/** Writes the skill files that gate one operation. */
import { stringify } from 'yaml';
import { slug, wordsOf } from '../../config/openapi/text.js';
import { gatePathOf } from '../../engine/matching/paths/pattern.js';
import type { Operation } from './treatment.js';

/** An agent chose the host and the path. So they go only in YAML values, and every value is quoted. */
function page(keys: object, prose: string): string {
  const yaml = stringify(keys, { defaultStringType: 'QUOTE_DOUBLE', defaultKeyType: 'PLAIN', lineWidth: 0 });
  return `---\n${yaml}---\n\n${prose}\n`;
}

export function headFile(name: string, host: string, unlisted: 'ask' | 'allow'): string {
  const description = "Gates that were added from an agent's activity.";
  return page({ name, description, hosts: [host], unlisted }, 'Each other file in this folder gates one operation.');
}

/** Activity holds no body, so nothing is known about the fields. An opaque body takes any, and shows them all. */
export function gateFile(requires: string, { method, path }: Operation): string {
  const approval = { requires, matches: `${method} ${gatePathOf(path)}`, binds: [], body: 'opaque' };
  return page({ approval }, 'A person approves each of these requests.');
}

/** Names the act after the method and the path's last words, such as `post_messages`. */
export function actNameOf({ method, path }: Operation): string {
  const words = wordsOf(path.replace(/\{[^/]*\}|\/v\d[^/]*|\.json$/g, ' '));
  return slug([method.toLowerCase(), ...words.slice(-3)], '_');
}

/** The first of `base`, `base-2`, `base-3` and so on that will do. It is short enough to be a name. */
export function firstName(base: string, willDo: (name: string) => boolean): string {
  for (let number = 1; ; number++) {
    const name = base.slice(0, 58) + (number === 1 ? '' : `-${number}`);
    if (willDo(name)) return name;
  }
}
