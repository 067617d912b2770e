/** Provides the small schemas and the error wording that the configuration, skill files and the API share. */
import { closest } from 'fastest-levenshtein';
import { z } from 'zod';
import { normalisePattern } from '../engine/network/hosts.js';

export const UNKNOWN_KEYS_JOINT = '. Also, ';

/** An object schema that rejects an unknown key, and suggests the closest known one. */
export function strict<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  const known = Object.keys(shape);
  const unknown = (key: string): string =>
    `unknown key ${JSON.stringify(key.slice(0, 60))}` +
    (known.length > 0 ? `; the nearest known one is "${closest(key.slice(0, 60).toLowerCase(), known)}"` : '');
  return z.strictObject(shape, {
    error: (issue) =>
      issue.code === 'unrecognized_keys' ? issue.keys.slice(0, 5).map(unknown).join(UNKNOWN_KEYS_JOINT) : undefined,
  });
}

/** Accepts one of the given words, in any letter case. */
export function word<const Words extends readonly [string, ...string[]]>(words: Words): z.ZodType<Words[number]> {
  const choice = z.enum(words, `must be ${words.length > 1 ? 'one of ' : ''}${words.join(', ')}`);
  return z.preprocess((value) => (typeof value === 'string' ? value.toLowerCase() : value), choice);
}

export const name = z
  .string()
  .regex(/^[A-Za-z0-9][\w.-]{0,63}$/, 'must be a name: up to 64 letters, digits, dots, hyphens and underscores');

/**
 * Shortens a URL so that it is safe in a message. A URL may contain a password, a key in its query, or a webhook's
 * secret late in its path.
 */
export function shownUrl(text: string): string {
  const rest = text.replace(/^.*@/s, '…@').slice(0, 200);
  return rest.replace(
    /^((?:\w+:\/\/)?[^/?]*(?:\/[^/?]{0,20})?)(.*)/s,
    (_, start: string, more: string) => start + (more && '…'),
  );
}

export const hostPattern = z.string().transform((text, context) => {
  const pattern = normalisePattern(text);
  if (pattern !== undefined) return pattern;
  context.addIssue(`"${shownUrl(text)}" is not a host; write api.example.com, localhost:8443, *.example.com or *`);
  return z.NEVER;
});

const KINDS: Record<string, string> = {
  array: 'a list',
  object: 'a mapping of keys to values',
  record: 'a mapping of keys to values',
  string: 'text',
  int: 'a whole number',
  number: 'a number',
  boolean: 'true or false',
};

/** The default messages, for schemas that do not supply their own. */
export const plainErrors: z.core.$ZodErrorMap = (issue) => {
  if (issue.code === 'invalid_key') return issue.issues[0]?.message;
  if (issue.code !== 'invalid_type') return undefined;
  return issue.input === undefined ? 'is required' : `must be ${KINDS[issue.expected] ?? issue.expected}`;
};

/** Formats an error, as in `conditions[0].value: must be a whole number`. */
export function describeIssue({ path, message }: { path: PropertyKey[]; message: string }): string {
  return path.length > 0 ? `${z.core.toDotPath(path)}: ${message}` : message;
}
