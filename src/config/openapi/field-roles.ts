/** Sorts an operation's fields into bound, free and undeclared, where an undeclared one needs a person's approval. */
import { fold } from '../../engine/fold.js';
import { parametersOf, parseTemplate } from '../../engine/matching/paths/template.js';
import { HEADER_FIELD, isInBody, QUERY_FIELD } from '../../engine/request/fields.js';
import { outlineOf } from '../../engine/request/formats/form-fields.js';
import { isSecretName } from '../../engine/request/secrets.js';
import { disagree, fieldName, isInside, whyNotBindable, whyNotInBody } from '../skills/field-names.js';
import { isMoney } from './amounts.js';
import { isAccountToken } from './credentials.js';
import type { ApiOperation } from './operations.js';
import type { Field } from './schemas.js';
import { shortList, vocabulary, wordsOf } from './text.js';

/** These fields are free. A message's subject and text are not listed, because an approver must see them. */
const REMARKS = vocabulary('description memo note notes metadata expand');
/**
 * Fields that redirect or widen an operation's effect. They stay undeclared, because a policy allows any value of a
 * bound field that it does not test.
 */
const DIVERTING =
  /(^|_)(cc|bcc|destination|on_behalf_of|transfer_data|force|bypass|override|skip|callback|webhook|redirect|admin)(_|$)/;
const MAX_BOUND = 40;

export interface Roles {
  /** Path parameters, which are always bound. */
  parameters: string[];
  bound: Field[];
  free: string[];
  undeclared: Field[];
  echoes: string[];
  idempotency: string | undefined;
  notes: string[];
}

const snake = (keys: string[]): string => keys.flatMap(wordsOf).join('_');

export const isRemark = ({ name, keys }: Pick<Field, 'name' | 'keys'>): boolean =>
  isInBody(name) && REMARKS.has(snake(keys.slice(0, 1)));
export const isDiverting = ({ keys }: Field): boolean => DIVERTING.test(snake(keys));

export function rolesOf(operation: ApiOperation, credentials: string[]): Roles {
  const parameters = parametersOf(parseTemplate(operation.matches));
  const echoes = parameters.filter((name) => operation.fields.some((field) => field.name === name));
  const idempotency = operation.fields.find(({ name }) => /^header:[\w-]*idempotency[\w-]*$/i.test(name))?.name;
  const fields = nameable(operation, parameters, credentials).filter(({ name }) => name !== idempotency);

  const [bound, free, secrets, left] = [[] as Field[], new Set<string>(), [] as Field[], [] as Field[]];
  const isDeciding = (field: Field): boolean => field.isRequired || isMoney(field) || field.keys.length === 1;
  for (const field of fields) {
    const { name, keys, type, isRequired } = field;
    const isSecret = type !== 'choice' && isSecretName(keys.join('.'), 'undeclared');
    // Declare every query parameter. The proxy rejects an undeclared one, whereas it shows other undeclared values to a
    // person.
    if (name.startsWith(QUERY_FIELD)) {
      if (isSecret) free.add(name);
      else bound.push(field);
    } else if (isAccountToken(field, credentials)) free.add(name);
    else if (isSecret) secrets.push(field);
    else if (!isRequired && isRemark(field)) free.add(name.replace(/(?<=.)[.[].*/, ''));
    else if (type === 'unknown' || (!isRequired && isDiverting(field))) left.push(field);
    else if (bound.length >= MAX_BOUND && !isDeciding(field)) left.push(field);
    else bound.push(field);
  }

  const names = (list: Field[]): string => shortList(list.map(({ name }) => name));
  const notes = [
    left.length > 0 && `Left undeclared, so that a request with one takes a person: ${names(left)}.`,
    secrets.length > 0 &&
      `Left undeclared, since a bound value is recorded and these may be secret: ${names(secrets)}.`,
    echoes.length > 0 && `A body that gives ${shortList(echoes)} another value than the path does is rejected.`,
  ].filter((note) => note !== false);
  const isFree = (name: string): boolean => !name.startsWith('[') && !bound.some((field) => isInside(field.name, name));
  return {
    parameters,
    bound,
    free: [...free].filter(isFree),
    undeclared: [...left, ...secrets],
    echoes,
    idempotency,
    notes,
  };
}

/** Returns the fields that one gate can name together. If two conflict, it keeps the first. */
function nameable({ fields, body }: ApiOperation, parameters: string[], credentials: string[]): Field[] {
  const inPath = new Set(parameters.map(outlineOf));
  const taken = new Set(credentials.map(fold));
  const kept: Field[] = [];
  for (const field of fields) {
    const { name, keys } = field;
    const shadows = !name.startsWith(HEADER_FIELD) && inPath.has(outlineOf(keys[0] ?? ''));
    if (shadows || taken.has(fold(name)) || !fieldName.safeParse(name).success) continue;
    if (whyNotBindable(name) ?? whyNotInBody(name, body)) continue;
    const clashes = ({ name: other }: Field): boolean =>
      isInside(name, other) || isInside(other, name) || disagree(name, other);
    if (kept.some(clashes)) continue;
    taken.add(fold(name));
    kept.push(field);
  }
  return kept;
}
