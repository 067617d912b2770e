/** Drafts a gate from the approved writes of one kind, by the rules that the OpenAPI import uses. */
import type { BodyFormat } from '../../engine/gate.js';
import { HEADER_FIELD, isInBody } from '../../engine/request/fields.js';
import { outlineOf } from '../../engine/request/formats/form-fields.js';
import { isSecretName } from '../../engine/request/secrets.js';
import { type GivenMoney, isMoney } from '../openapi/amounts.js';
import { isDiverting, isRemark } from '../openapi/field-roles.js';
import type { ApiOperation } from '../openapi/operations.js';
import type { Field } from '../openapi/schemas.js';
import { suggest, type Suggestion } from '../openapi/suggest.js';
import { shortList, singular, wordsOf } from '../openapi/text.js';
import { isInside } from '../skills/field-names.js';
import { merged, type Shape } from './seen.js';

/** The approved writes that share a method and a path pattern. */
export interface Kind {
  method: string;
  path: string;
  shapes: Shape[];
}

/** Headers that differ each time that a request is sent, or say only which client sent it. */
const INCIDENTAL = /timestamp|nonce|(^|-)date$|request-id|idempotency|trace|retry|user-agent|(client|sdk)-version/;

/** `skillFree` lists the fields that are free throughout the skill. */
export function gateFor(kind: Kind, given: GivenMoney, skillFree: string[] = []): Suggestion {
  const body = formatsOf(kind.shapes);
  const all = fieldsOf(kind.shapes).filter(
    ({ name }) =>
      !(body[0] === 'opaque' && isInBody(name)) && !skillFree.some((free) => name === free || isInside(name, free)),
  );
  const isRpc = all.some(({ name }) => name === 'jsonrpc');
  const secrets = all.filter(isSecret);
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
  const allFree = [...new Set([...free, ...namesOf(incidental), ...namesOf(secrets)])];
  const notes = [
    ...suggested.notes.filter((note) => !/^Left undeclared|^The amount does not count/.test(note)),
    mustTest.length > 0 && `A policy covers a request with one of these only if it tests it: ${listOf(mustTest)}.`,
    secrets.length > 0 && `These may be secret, so they are free: never stored, shown or tested: ${listOf(secrets)}.`,
    isRpc &&
      'Every JSON-RPC method shares this gate, so no policy covers it. The ready skill "mcp" shows how to split it.',
    body[0] === 'opaque' && 'Its body is not JSON or a form, so no policy covers it.',
    kind.shapes.some(({ hasOthers }) => hasOthers) &&
      'Some of its keys are left out, since they look like data. A request with one always asks a person.',
  ].filter((note) => note !== false);
  const { amount, bands, numbers, ...head } = rest;
  const approval = {
    ...head,
    ...(isRpc && { auto: 'never' as const }),
    binds: [...binds, ...namesOf(doubtful)],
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

function formatsOf(shapes: Shape[]): BodyFormat[] {
  const isSeen = (format: BodyFormat): boolean => shapes.some((shape) => shape.format === format);
  if (isSeen('opaque')) return ['opaque'];
  return isSeen('form') ? (isSeen('json') ? ['json', 'form'] : ['form']) : ['json'];
}

/** A field that every request had counts as required. Binding a value binds all that is in it. */
function fieldsOf(shapes: Shape[]): Field[] {
  const seen = merged(shapes.flatMap(({ fields }) => fields));
  const fields = seen.filter(({ name }) => !seen.some((other) => other.name === `${name}[]`));
  return fields
    .filter(({ name }) => !fields.some((outer) => isInside(name, outer.name)))
    .map((field) => ({
      ...field,
      isRequired: !isRemark(field) && shapes.every((shape) => shape.fields.some(({ name }) => name === field.name)),
    }));
}

/** A number under a name such as `max_tokens` is no secret. */
function isSecret({ name, keys, type }: Field): boolean {
  if (type === 'choice') return false;
  const isBelowSecret = keys.slice(0, -1).some((key) => isSecretName(key, 'bound'));
  return isBelowSecret || isSecretName(name, type === 'integer' || type === 'number' ? 'bound' : 'undeclared');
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

/**
 * A request does not say what its amount counts, and may name no currency. So this guesses, and says that it did. A
 * guess gets no bands, because it must not lower a request's risk.
 */
function withAmount(operation: ApiOperation, given: GivenMoney): Suggestion {
  const known = suggest(operation, [], given);
  if (known.approval.amount) return known;

  const isInCents = operation.fields.some(({ name }) => wordsOf(name).includes('cents'));
  const namesCurrency = operation.fields.some(({ samples }) => samples.length > 0);
  const currency = given.currency ?? (isInCents && !namesCurrency ? 'USD' : undefined);
  const guessed = suggest(operation, [], { currency, units: given.units ?? 'minor' });
  const { amount, bands: _bands, ...approval } = guessed.approval;
  if (!amount) {
    const reworded = (note: string): string =>
      note.replace(
        /the document names no (currency for .*), so give one/,
        'no request named a $1. Give one with --currency',
      );
    return { ...guessed, notes: guessed.notes.map(reworded) };
  }
  const example = `${(1000 / 10 ** amount.minor_units).toFixed(amount.minor_units)} ${amount.currency}`;
  const note = `This is a guess: 1000 in ${amount.field} means ${example}. If not, give --units whole or --currency.`;
  return { ...guessed, approval: { ...approval, amount }, notes: [note, ...guessed.notes] };
}
