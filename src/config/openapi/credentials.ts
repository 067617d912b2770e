/**
 * Finds the fields that authenticate the caller, which become free fields of the whole skill so that they are never
 * stored or shown.
 */
import { HEADER_FIELD, isInBody, QUERY_FIELD } from '../../engine/request/fields.js';
import { isAlwaysFree } from '../../engine/request/free-headers.js';
import { fieldName } from '../skills/field-names.js';
import type { Api } from './operations.js';
import type { Field } from './schemas.js';
import { wordsOf } from './text.js';

const SECRET = /^((api|app|client|consumer)_?(secret|key|token)|(access|auth)_?token|secret_?key)$/;
/** These names are ambiguous: `token` could be a coin, and `secret` could be a webhook's signing key. */
const MAYBE_SECRET = /^(token|secret|key)$/;
const IDENTITY = /^(client|app)_?id$/;

const snake = (text: string): string => wordsOf(text).join('_');
const nameOf = ({ keys }: Field): string => snake(keys[0] ?? '');

/**
 * Returns the fields of the security schemes, plus the secrets that most writes take, such as Plaid's `secret` and
 * Slack's `token`. If only one of many operations takes a secret, it probably sets that secret, and a person should be
 * asked.
 */
export function credentialsOf({ credentials, operations }: Api): string[] {
  const writes = operations.filter(({ method }) => method !== 'GET');
  // Skip the query, because a secret there is already a free field of its own gate.
  const isCandidate = ({ name, keys, type }: Field): boolean =>
    keys.length === 1 && type === 'scalar' && !name.startsWith(QUERY_FIELD);
  const tops = writes.map(({ fields }) => fields.filter(isCandidate));
  const counts = new Map<string, number>();
  for (const name of tops.flatMap((fields) => [...new Set(fields.map(nameOf))])) {
    counts.set(name, (counts.get(name) ?? 0) + 1);
  }
  const isCommon = (field: Field): boolean => 2 * (counts.get(nameOf(field)) ?? 0) >= writes.length;
  const hasScheme = (field: Field): boolean => credentials.some((name) => snake(name).endsWith(`_${nameOf(field)}`));

  const found = tops.flatMap((fields) => {
    const identities = fields.filter((field) => IDENTITY.test(nameOf(field)) && isCommon(field));
    const isVouchedFor = (field: Field): boolean =>
      identities.length > 0 || hasScheme(field) || /\bauthenticat|\bAPI\b/i.test(field.description);
    const secrets = fields.filter(
      (field) =>
        isCommon(field) && (SECRET.test(nameOf(field)) || (MAYBE_SECRET.test(nameOf(field)) && isVouchedFor(field))),
    );
    const isPaired = secrets.some((field) => nameOf(field).endsWith('secret'));
    // Slack's document puts the token in a header, but its clients send it in the body.
    return [...(isPaired ? identities : []), ...secrets].flatMap(({ name, keys }) =>
      name.startsWith(HEADER_FIELD) && keys[0] === 'token' ? [name, 'token', `${QUERY_FIELD}token`] : name,
    );
  });
  const byFold = new Map([...credentials, ...found].map((name) => [name.toLowerCase(), name]));
  return [...byFold.values()].filter(
    (name) =>
      fieldName.safeParse(name).success &&
      !(name.startsWith(HEADER_FIELD) && isAlwaysFree(name.slice(HEADER_FIELD.length).toLowerCase())),
  );
}

/**
 * An API that takes the caller's secret in the body also takes the account's token there, such as Plaid's
 * `access_token`.
 */
export function isAccountToken(field: Field, credentials: string[]): boolean {
  const isToken = nameOf(field) === 'access_token' || (field.isRequired && nameOf(field).endsWith('_token'));
  return isToken && field.keys.length === 1 && credentials.some((name) => isInBody(name) && /secret$/i.test(name));
}
