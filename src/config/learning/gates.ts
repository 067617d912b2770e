/** Drafts a gate from the approved writes of one kind, by the rules that the OpenAPI import uses. */
import type { BodyFormat } from '../../engine/gate.js';
import { HEADER_FIELD, isInBody } from '../../engine/request/fields.js';
import { outlineOf } from '../../engine/request/formats/form-fields.js';
import { isSecretName } from '../../engine/request/secrets.js';
import { type GivenMoney, isMoney } from '../openapi/amounts.js';
import { isDiverting, isRemark } from '../openapi/field-roles.js';
import type { Field } from '../openapi/schemas.js';
import type { Suggestion } from '../openapi/suggest.js';
import { shortList, singular, wordsOf } from '../openapi/text.js';
import { isInside } from '../skills/field-names.js';
import { notesOnCurrency, withAmount } from './amounts.js';
import { type Kind, merged, type SeenField, type Shape } from './seen.js';

/**
 * Headers that differ each time that a request is sent, or say only which client sent it. Only whole names count,
 * because `x-payout-date` and `x-payment-request-id` change what a request does.
 */
const INCIDENTAL =
  /^(x-)?((amz|ms)-date|(request-)?timestamp|nonce|(ms-)?client-request-id|trace-id|retry-count|(ms-)?user-?agent|(client|sdk)-version|([a-z]+-)?idempotency-(key|token))$/;

/** `skillFree` lists the fields that are free throughout the skill. `verbs` lists the paths with a verb after an id. */
export function gateFor(kind: Kind, given: GivenMoney, skillFree: string[], verbs: string[]): Suggestion {
  const body = formatsOf(kind.shapes);
  const all = fieldsOf(kind.shapes).filter(
    ({ name }) =>
      !(body[0] === 'opaque' && isInBody(name)) && !skillFree.some((free) => name === free || isInside(name, free)),
  );
  const isRpc = all.some(({ name }) => name === 'jsonrpc');
  const secrets = all.filter(isSecret);
  const hidden = secrets.filter(isHiddenWhenBound);
  const unsure = secrets.filter((field) => !hidden.includes(field));
  const incidental = all.filter(({ name }) =>
    name.startsWith(HEADER_FIELD)
      ? INCIDENTAL.test(name.slice(HEADER_FIELD.length))
      : isRpc && /^(id|jsonrpc)$/.test(name),
  );
  const fields = all.filter((field) => !secrets.includes(field) && !incidental.includes(field));

  const path = withParametersNamed(kind.path, all);
  const matches = `${kind.method} ${path}`;
  const names = { key: matches, id: '', summary: '', description: '' };
  const operation = { ...names, method: kind.method, path, matches, body, fields, twins: [], notes: [] };
  const suggested = withAmount(operation, given);

  // The import leaves a doubtful field undeclared. This agent sends it, so no policy could then cover its requests.
  const doubtful = fields.filter(({ name }) => suggested.undeclared.includes(name));
  const mustTest = doubtful.filter(
    (field) => isDiverting(field) || isMoney(field) || field.type === 'integer' || field.type === 'number',
  );
  const { binds, free = [], ...rest } = suggested.approval;
  const allFree = [...new Set([...free, ...namesOf(incidental)])];
  const notes = [
    ...suggested.notes.filter((note) => !/^Left undeclared|^The amount does not count/.test(note)),
    ...notesOnCurrency(suggested, operation),
    mustTest.length > 0 && `A policy covers a request with one of these only if it tests it: ${listOf(mustTest)}.`,
    hidden.length > 0 && `These are secret, so they are bound but never stored or shown: ${listOf(hidden)}.`,
    unsure.length > 0 &&
      `These may be secret, so they are undeclared: ${listOf(unsure)}. A secret in one is hidden, and a request with one always asks a person. Add one to binds if it is no secret, or to free if it only signs the agent in.`,
    incidental.length > 0 && `These are free, so a yes also covers any other value of them: ${listOf(incidental)}.`,
    verbs.length > 0 &&
      `A gate cannot tell one verb after an id from another, so no policy covers this one. It stands for ${shortList(verbs)}.`,
    isRpc &&
      'Every JSON-RPC method shares this gate, so no policy covers it. The ready skill "mcp" shows how to split it.',
    body[0] === 'opaque' && 'Its body is not JSON or a form, so no policy covers it.',
    ...notesOnShapes(kind.shapes),
  ].filter((note) => note !== false);
  const { amount, bands, numbers, ...head } = rest;
  const approval = {
    ...head,
    ...((isRpc || verbs.length > 0) && { auto: 'never' as const }),
    binds: [...binds, ...namesOf(doubtful), ...namesOf(hidden)],
    ...(allFree.length > 0 && { free: allFree }),
    ...(mustTest.length > 0 && { must_test: namesOf(mustTest) }),
    ...(numbers && { numbers }),
    ...(amount && { amount }),
    ...(bands && { bands }),
  };
  return { ...suggested, approval, isGated: true, undeclared: [], notes };
}

const namesOf = (fields: Field[]): string[] => fields.map(({ name }) => name);
const listOf = (fields: Field[]): string => shortList(namesOf(fields));

function notesOnShapes(shapes: Shape[]): string[] {
  const seen = merged(shapes.flatMap(({ fields }) => fields));
  const mixed = seen.filter(({ name }) =>
    seen.some((other) => isInside(other.name, name) && other.name !== `${name}[]`),
  );
  return [
    mixed.length > 0 &&
      `These were sent both as one value and with fields inside, so each is taken as a whole: ${listOf(mixed)}.`,
    shapes.some(({ others }) => others.length > 0) &&
      'Some of its keys are left out, since they look like data. A request with one always asks a person.',
  ].filter((note) => note !== false);
}

function formatsOf(shapes: Shape[]): BodyFormat[] {
  const isSeen = (format: BodyFormat): boolean => shapes.some((shape) => shape.format === format);
  if (isSeen('opaque')) return ['opaque'];
  const seen = (['json', 'form', 'multipart'] as const).filter(isSeen);
  return seen.length > 0 ? seen : ['json'];
}

/** A field that every request had counts as required. Binding a value binds all that is in it. */
function fieldsOf(shapes: Shape[]): SeenField[] {
  const seen = merged(shapes.flatMap(({ fields }) => fields));
  const secrets = seen.filter(isSecret);
  const fields = seen.filter(({ name }) => !seen.some((other) => other.name === `${name}[]`));
  const isInAll = ({ name }: Field): boolean =>
    shapes.every((shape) => shape.fields.some((each) => each.name === name));
  // An optional remark is free with all that is in it. One that holds a secret must not be, so it counts as required.
  const isBesideSecret = ({ keys }: Field): boolean => secrets.some((secret) => secret.keys[0] === keys[0]);
  return fields
    .filter(({ name }) => !fields.some((outer) => isInside(name, outer.name)))
    .map((field) => ({
      ...field,
      isRequired: isRemark(field) ? isBesideSecret(field) : isInAll(field),
      holdsSecret: field.holdsSecret === true || secrets.some(({ name }) => isInside(name, field.name)),
    }));
}

/** A number under a name such as `max_tokens` is no secret. */
function isSecret({ name, keys, type, holdsSecret, isFile }: SeenField): boolean {
  if (isFile) return false;
  if (holdsSecret) return true;
  if (type === 'choice') return false;
  const isBelowSecret = keys.slice(0, -1).some((key) => isSecretName(key, 'bound'));
  return isBelowSecret || isSecretName(name, type === 'integer' || type === 'number' ? 'bound' : 'undeclared');
}

/** A bound value is hidden only if its own name is surely a secret's. The values inside an object have other names. */
function isHiddenWhenBound({ name, type, holdsSecret }: SeenField): boolean {
  return type !== 'unknown' && !holdsSecret && isSecretName(name, 'bound');
}

/** Names each id after the segment before it. The proxy rejects a key that has a parameter's name, so none has. */
function withParametersNamed(path: string, fields: Field[]): string {
  const taken = new Set(fields.map(({ keys }) => outlineOf(keys[0] ?? '')));
  const segments = path.split('/').map((segment, index, all) => {
    if (!segment.startsWith('{')) return segment;
    const before = all[index - 1]!;
    const noun = /^\{|^v?\d/.test(before) ? undefined : wordsOf(before).at(-1);
    const stem = noun === undefined ? 'id' : `${singular(noun)}_id`;
    let name = stem;
    for (let count = 2; taken.has(name); count++) name = `${stem}${count}`;
    taken.add(name);
    return `{${name}}`;
  });
  return segments.join('/');
}
