/** The fields by which a caller says who it is. They are free in the whole skill, so that none is stored or shown. */
import { HEADER_FIELD, isInBody, QUERY_FIELD } from '../../engine/request/fields.js';
import { isAlwaysFree } from '../../engine/request/free-headers.js';
import { fieldName } from '../skills/field-names.js';
import type { Api } from './operations.js';
import type { Field } from './schemas.js';
import { wordsOf } from './words.js';

const SECRET = /^((api|app|client|consumer)_?(secret|key|token)|(access|auth)_?token|secret_?key)$/;
/** `token` may as well be a coin, and `secret` what a webhook is signed with. */
const PERHAPS = /^(token|secret|key)$/;
const IDENTITY = /^(client|app)_?id$/;

const snake = (text: string): string => wordsOf(text).join('_');
const nameOf = ({ keys }: Field): string => snake(keys[0] ?? '');

/**
 * Beside the security schemes, these are the secrets that most writes take, as Plaid's `secret` and Slack's `token`.
 * One that a single operation among many takes is more likely a secret that it sets, which a person should be asked about.
 */
export function credentialsOf({ credentials, operations }: Api): string[] {
  const writes = operations.filter(({ method }) => method !== 'GET');
  // A secret in a query is free at its own gate already.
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
        isCommon(field) && (SECRET.test(nameOf(field)) || (PERHAPS.test(nameOf(field)) && isVouchedFor(field))),
    );
    const isPaired = secrets.some((field) => nameOf(field).endsWith('secret'));
    // Slack's document has its token in a header, and its clients send it in the body.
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

/** Where the caller's secret is in the body, so is the token of the account that it acts for: Plaid's `access_token`. */
export function isAccountToken(field: Field, credentials: string[]): boolean {
  const isToken = nameOf(field) === 'access_token' || (field.isRequired && nameOf(field).endsWith('_token'));
  return isToken && field.keys.length === 1 && credentials.some((name) => isInBody(name) && /secret$/i.test(name));
}
