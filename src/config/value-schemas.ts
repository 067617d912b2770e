/** Provides the small schemas and the error wording that the configuration, skill files and the API share. */
import { closest } from 'fastest-levenshtein';
import { z } from 'zod';
import { normalisePattern } from '../engine/network/hosts.js';

export const UNKNOWN_KEYS_JOINT = '. Also, ';

const unknownKey = (key: string): string => `unknown key ${JSON.stringify(key.slice(0, 60))}`;

/** An object schema that rejects an unknown key, and suggests the closest known one. */
export function strict<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  const known = Object.keys(shape);
  const unknown = (key: string): string =>
    unknownKey(key) +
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

const FORMATS: Record<string, string> = {
  email: 'an e-mail address, such as ana@example.com',
  url: 'a full URL, such as https://example.com',
  date: 'a date, such as 2027-01-31',
  datetime: 'a date and time, such as 2027-01-31T09:00:00Z',
};

function boundInWords(side: 'least' | 'most', bound: number | bigint, origin: string, isInclusive = true): string {
  const noun = { string: 'character', array: 'item', set: 'item' }[origin];
  if (noun && side === 'least' && Number(bound) === 1) return 'must not be empty';
  if (noun) return `must have at ${side} ${bound} ${noun}${Number(bound) === 1 ? '' : 's'}`;
  if (Math.abs(Number(bound)) >= Number.MAX_SAFE_INTEGER) return side === 'most' ? 'is too large' : 'is too small';
  return `must be ${isInclusive ? `at ${side}` : side === 'least' ? 'more than' : 'less than'} ${bound}`;
}

/** The messages for schemas that do not supply their own. It covers every issue, so that zod's wording never shows. */
export const plainErrors: z.core.$ZodErrorMap = (issue) => {
  if (issue.input === undefined && issue.code !== 'custom') return 'is required';
  switch (issue.code) {
    case 'invalid_type':
      return `must be ${KINDS[issue.expected] ?? issue.expected}`;
    case 'too_small':
      return boundInWords('least', issue.minimum, issue.origin, issue.inclusive);
    case 'too_big':
      return boundInWords('most', issue.maximum, issue.origin, issue.inclusive);
    case 'invalid_value':
      return `must be ${issue.values.length > 1 ? 'one of ' : ''}${issue.values.map(String).join(', ')}`;
    case 'invalid_format':
      return issue.format in FORMATS ? `must be ${FORMATS[issue.format]}` : 'is not written in the right form';
    case 'not_multiple_of':
      return `must be a multiple of ${issue.divisor}`;
    case 'invalid_key':
    case 'invalid_element':
      return issue.issues[0]?.message;
    case 'unrecognized_keys':
      return issue.keys.slice(0, 5).map(unknownKey).join(UNKNOWN_KEYS_JOINT);
    case 'invalid_union':
    case 'custom':
      return 'is not one of the values that are allowed here';
  }
};

/** Formats an error, as in `conditions[0].value: must be a whole number`. */
export function describeIssue({ path, message }: { path: PropertyKey[]; message: string }): string {
  return path.length > 0 ? `${z.core.toDotPath(path)}: ${message}` : message;
}
