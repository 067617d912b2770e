/** Checks that the keys of an `approval` block agree with each other, once each is known to be valid. */
import { fold } from '../../engine/fold.js';
import type { HostGroups } from '../../engine/gate.js';
import { parametersOf, parseTemplate } from '../../engine/matching/paths/template.js';
import { HEADER_FIELD, isInBody, isList, QUERY_FIELD } from '../../engine/request/fields.js';
import { MUTATION_FIELD } from '../../engine/request/formats/graphql-mutations.js';
import { SELECTS_FIELD } from '../../engine/request/formats/graphql-selections.js';
import { isFormKey } from '../../engine/request/formats/json-fields.js';
import { bandFault } from '../../engine/risk.js';
import type { Block } from './approval-block.js';
import { disagree, isInside, whyNotBindable, whyNotInBody } from './field-names.js';
import { hostFieldsOf, whyNotGroups } from './host-groups.js';

type Problem = [path: PropertyKey[], cause: string];

export function problemsOf(block: Block, skillFree: string[], groups: HostGroups): Problem[] {
  const inHosts = hostFieldsOf(block.host_group, groups).filter((field) => field !== undefined);
  const parameters = [...parametersOf(parseTemplate(block.matches)), ...inHosts];
  return [
    ...scopeProblems(block, groups),
    ...fieldProblems(block, skillFree, parameters),
    ...bodyProblems(block, parameters),
    ...moneyProblems(block),
  ];
}

function* scopeProblems(
  { host_group, matches, binds, when: selects = {} }: Block,
  groups: HostGroups,
): Generator<Problem> {
  const unknown = whyNotGroups(host_group, groups);
  if (unknown) yield [['host_group'], unknown];
  const fields = new Set(hostFieldsOf(host_group, groups));
  for (const field of [...fields].filter((each) => each !== undefined)) {
    if (parametersOf(parseTemplate(matches)).map(fold).includes(fold(field))) {
      yield [['host_group'], `"${field}" is in both the host and the path`];
    } else if (fields.size > 1 && binds.includes(field)) {
      yield [['host_group'], `"${field}" is bound, and is in the hosts of only some of these groups`];
    }
  }
  // Otherwise an approval of one of these operations would serve for the others.
  for (const [field, value] of Object.entries(selects)) {
    if (Array.isArray(value) && !binds.includes(field))
      yield [['when', field], 'has several values, so it must be in binds'];
  }
}

/** `parameters` are the fields in the path and in the host. */
function* fieldProblems(block: Block, skillFree: string[], parameters: string[]): Generator<Problem> {
  const { binds, numbers, free = [], covers, identified_by } = block;

  const declared = new Set<string>();
  for (const [list, fields] of Object.entries({ binds, free })) {
    for (const [index, field] of fields.entries()) {
      const parameter = parameters.find((each) => fold(each) === fold(field));
      // Other gates may send a body under a different Content-Type from the one that was tested.
      const isKeptLabel = block.unreadable === 'ask' && fold(field) === `${HEADER_FIELD}content-type`;
      const unbindable = list === 'binds' && !isKeptLabel && whyNotBindable(field);
      if (declared.has(fold(field))) yield [[list, index], `"${field}" is already in binds or free`];
      else if (parameter && list === 'free') yield [[list, index], `"${field}" is in the path, which is never free`];
      else if (parameter && parameter !== field) yield [[list, index], `the path spells "${field}" as {${parameter}}`];
      else if (unbindable) yield [[list, index], unbindable];
      declared.add(fold(field));
    }
  }
  for (const [index, field] of numbers.entries()) {
    if (!binds.includes(field)) yield [['numbers', index], `"${field}" must also be in binds`];
    if (field.startsWith(HEADER_FIELD)) yield [['numbers', index], 'a header is text, never a number'];
  }

  for (const list of ['must_test', 'slash_commands', 'payee'] as const) {
    for (const [index, field] of (block[list] ?? []).entries()) {
      if (!binds.includes(field)) yield [[list, index], `"${field}" must also be in binds`];
    }
  }
  for (const { field, label } of block.show ?? []) {
    if (!binds.includes(field)) yield [['show', field], `"${field}" must also be in binds`];
    const first = block.show?.find((each) => fold(each.label) === fold(label))?.field;
    if (first !== field) yield [['show', field], `"${label}" is already the label of "${first}"`];
  }
  for (const [fact, field] of Object.entries(block.facts ?? {})) {
    if (!binds.includes(field)) yield [['facts', fact], `"${field}" must be in binds`];
  }

  const { idempotency } = block;
  if (idempotency !== undefined && !idempotency.startsWith(HEADER_FIELD) && !binds.includes(idempotency)) {
    yield [['idempotency'], `"${idempotency}" must be in binds, or be a header, such as header:Idempotency-Key`];
  }

  if (block.auto === 'allowed' && !block.free && skillFree.length === 0) {
    yield [['auto'], 'auto: allowed needs a free list, even an empty one, to say which fields are harmless'];
  }
  if (covers !== undefined && identified_by === undefined) yield [['covers'], 'needs identified_by beside it'];
  if (covers === undefined && identified_by !== undefined) yield [['identified_by'], 'needs covers beside it'];
  if (identified_by !== undefined && !binds.includes(identified_by)) {
    yield [['identified_by'], `"${identified_by}" must be in binds`];
  }
  if (identified_by !== undefined && isList(identified_by)) yield [['identified_by'], 'a list cannot name one unit'];
}

function* bodyProblems(block: Block, parameters: string[]): Generator<Problem> {
  const { binds, free = [], echoes = [], body, when: selects = {} } = block;
  const lists = Object.entries({ binds, free }).flatMap(([list, fields]) =>
    fields.map((field, index): [PropertyKey[], string] => [[list, index], field]),
  );
  const picks = Object.keys(selects).map((field): [PropertyKey[], string] => [['when', field], field]);
  const named = [...lists, ...picks].filter(([, field]) => !parameters.includes(field));

  for (const [index, [path, field]] of named.entries()) {
    const unreadable = whyNotInBody(field, body);
    const [, rival] =
      named.slice(0, index).find(([, other]) => fold(other) !== fold(field) && disagree(field, other)) ?? [];
    const outer = path[0] === 'when' || isFormKey(field) ? undefined : binds.find((other) => isInside(field, other));
    if (unreadable) yield [path, unreadable];
    else if (rival) yield [path, `"${field}" and "${rival}" cannot both be in one body`];
    else if (outer) yield [path, `"${field}" is inside "${outer}", which is bound whole`];
    else if (block.when && field.startsWith('[]'))
      yield [path, 'with when, each item of a batch is read by itself; leave out the []'];
  }

  for (const [path, field] of picks) {
    if (parameters.includes(field)) yield [path, `"${field}" is in the path; write its value in matches`];
  }
  for (const [index, field] of echoes.entries()) {
    if (!parameters.includes(field)) yield [['echoes', index], `"${field}" must be a parameter of the path`];
  }
  if (body.includes('graphql') && SELECTS_FIELD in selects) {
    if (picks.length > 1 || ![selects[SELECTS_FIELD]].flat().every((name) => /^[A-Za-z_]\w*$/.test(String(name)))) {
      yield [['when'], 'selects must stand alone, and name one field or a list, as in when: { selects: secret }'];
    }
    if (!block.matches.startsWith('ANY '))
      yield [['matches'], 'selects needs the method ANY, since a GET can query too'];
  } else if (body.includes('graphql') && typeof selects[MUTATION_FIELD] !== 'string') {
    yield [['body'], 'graphql needs the root field that it gates, as in when: { mutation: mergePullRequest }'];
  }
  if (block.query_as_body && (!body.includes('form') || named.some(([, field]) => field.startsWith(QUERY_FIELD)))) {
    yield [['query_as_body'], 'needs form in body, and no query: field in the gate'];
  }
  for (const [index, field] of (block.omit_empty ?? []).entries()) {
    const outer = binds.find((other) => isInside(field, other));
    if (!body.includes('json') || !isInBody(field) || isFormKey(field) || parameters.includes(field)) {
      yield [['omit_empty', index], `"${field}" must be a field of a JSON body`];
    } else if (field.endsWith('[]')) yield [['omit_empty', index], 'name the list itself, with no [] at the end'];
    else if (outer) yield [['omit_empty', index], `"${field}" is inside "${outer}", which is bound whole`];
  }
  if (block.when && block.fallback) yield [['fallback'], 'cannot stand beside when'];
  if (block.unreadable === 'ask' && (block.when || body.includes('git-push'))) {
    yield [['unreadable'], 'cannot be ask with when or git-push, where only the body says which operation it is'];
  }
  for (const key of ['when', 'idempotency'] as const) {
    if (body.includes('unread') && block[key]) yield [[key], 'needs a body that is read'];
  }
  if (body.includes('grpc') && block.proto === undefined) {
    yield [['body'], "grpc needs proto beside it, which names a .proto file in the skill's folder"];
  }
  if (!body.includes('grpc') && block.proto !== undefined) yield [['proto'], 'needs body: grpc beside it'];
  if (body.includes('grpc') && !/^POST \/[\w.]+\/\w+$/.test(block.matches)) {
    yield [['matches'], 'must name one gRPC method, as in POST /package.Service/Method'];
  }
  if (body.includes('git-push') && free.includes('ref')) yield [['free'], 'the ref of a push is never free'];
}

function* moneyProblems({ amount, bands, floor, numbers, binds, risk }: Block): Generator<Problem> {
  if (!amount) {
    if (bands) yield [['bands'], 'needs amount beside it'];
    if (floor) yield [['floor'], 'needs amount beside it'];
    return;
  }
  if (!numbers.includes(amount.field)) yield [['amount', 'field'], `"${amount.field}" must be in binds and in numbers`];
  if (amount.currency_field !== undefined && !binds.includes(amount.currency_field)) {
    yield [['amount', 'currency_field'], `"${amount.currency_field}" must be in binds`];
  }
  if (amount.currency_case && amount.currency_field === undefined) {
    yield [['amount', 'currency_case'], 'needs currency_field beside it'];
  }
  if ((floor?.high ?? Infinity) <= (floor?.medium ?? 0)) yield [['floor', 'high'], 'must be above the medium floor'];
  const fault = bandFault(bands ?? {}, risk, floor);
  if (fault) yield [['bands', fault.level], fault.cause];
}
