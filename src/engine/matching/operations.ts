/** Matches each operation in a parsed request to the gates that apply to it. */
import type { BodyFormat, Declaration } from '../gate.js';
import type { CommittedGate } from '../policies/commitment.js';
import { ambiguous, quoted } from '../refusal.js';
import { type BodyOperation, type FieldNames, NO_BODY, type ParsedBody } from '../request/body.js';
import { QUERY_FIELD, stringOf, type Value } from '../request/fields.js';
import { outlineOf } from '../request/formats/form-fields.js';
import { chooseFormat } from '../request/formats/index.js';
import { hiddenBody, opaqueBody, opaqueQuery } from '../request/formats/opaque.js';
import { notAMessage } from '../request/formats/protobuf/message.js';
import type { RequestHead } from '../request/head.js';
import { headerValues } from '../request/header-fields.js';
import { rejectOverrideAmong } from '../request/overrides.js';
import { withUnboundHidden } from '../request/secret-body.js';
import type { Endpoint } from './endpoints.js';
import { notListed, type SkillMatch } from './gates.js';
import type { ExactPath } from './paths/template.js';
import { ungatedUpgrade } from './streams.js';
import { choose, firstDifference, type Selector, selectorsOf } from './when.js';

/** A request whose query and body have been parsed. */
export interface ReadRequest {
  head: RequestHead;
  query: BodyOperation;
  /** The body, parsed in each format that a gate needs. Empty if there is no body. */
  bodies: Map<BodyFormat, ParsedBody>;
  /** The query, if it stands in for the body. `query` is then empty. */
  queryAsBody?: BodyOperation | undefined;
  /** The bytes and the Content-Type that will go upstream, for a gate that does not parse the body. */
  outgoing: [bytes: Buffer, contentType: string];
}

/** One operation at one gate. */
export interface GatedOperation {
  committed: CommittedGate;
  path: ExactPath;
  /** The operation's index in its batch. */
  place: number;
  size: number | undefined;
  /** Reads every value that is not free. */
  values(): Value[];
}

/** One operation at one endpoint. */
interface EndpointOperation {
  endpoint: Endpoint;
  path: ExactPath;
  operation: BodyOperation;
  place: number;
  selector: Selector;
}

export function gatedOperationsOf(skill: SkillMatch, request: ReadRequest): GatedOperation[] {
  const candidates = skill.endpoints.flatMap((each) => operationsAt(each.endpoint, each.path, request));
  const gated: GatedOperation[] = [];
  const matched = new Set<BodyOperation>();
  const add = (committed: CommittedGate, candidate: EndpointOperation, values: GatedOperation['values']): void => {
    const { path, place, operation } = candidate;
    gated.push({ committed, path, place, size: operation.size, values });
    matched.add(operation);
  };

  for (const candidate of candidates) {
    for (const committed of choose(candidate.endpoint.gates, candidate.selector)) {
      add(committed, candidate, () => valuesAtGate(committed.gate, candidate, request));
    }
  }

  if (skill.needsGate && gated.length === 0) throw ungatedUpgrade(request.head);

  // A gate without `when` applies to the whole request, so none of its operations counts as unlisted.
  const isListed = skill.endpoints.some(({ endpoint }) => !endpoint.hasWhen);
  const { unlistedGate } = skill;
  for (const candidate of candidates) {
    const { operation, selector } = candidate;
    const isAllowed = (): boolean =>
      isListed ||
      skill.unlisted === 'allow' ||
      skill.allowed.some((when) => firstDifference(when, selector) === undefined) ||
      (skill.allowed.some((when) => 'method' in when) && isReply(candidate));
    if (matched.has(operation) || (!operation.isUnreadable && isAllowed())) continue;
    if (skill.unlisted === 'refuse') throw notListed(unlistedGate.gate);
    add(unlistedGate, candidate, () => [
      ...operation.valuesFor(unlistedGate.gate),
      ...request.query.valuesFor(unlistedGate.gate),
      ...headerValues(request.head.headers, unlistedGate.gate),
    ]);
  }
  return gated;
}

/**
 * Whether this is a JSON-RPC client's reply to a request from its server, such as a ping. Replies go to the same path,
 * and no `when` could select them.
 */
function isReply({ operation, selector }: EndpointOperation): boolean {
  const keys = operation.names.toSorted().join();
  return (keys === 'id,jsonrpc,result' || keys === 'error,id,jsonrpc') && selector('method') === undefined;
}

/**
 * Lists the operations at an endpoint. Its checks apply even to one that matches no gate, which a server could
 * otherwise read as a gated one.
 */
function operationsAt(endpoint: Endpoint, path: ExactPath, request: ReadRequest): EndpointOperation[] {
  const { head, query, bodies, queryAsBody = NO_BODY } = request;
  declaredQuery(query, endpoint.query, endpoint);
  const body = bodies.get(chooseFormat(endpoint.formats, head.headers));
  // A server that also speaks Connect would take an empty body for a message with every default.
  if (!body && endpoint.schema) throw notAMessage('it is empty');
  const operations = !body
    ? [queryAsBody]
    : body.whole && !endpoint.hasWhen
      ? [body.whole]
      : body.operations(endpoint.schema);
  const selectorOf = selectorsOf(query, head.headers);
  const inQuery = new Set(query.names.map(outlineOf));

  return [...operations, ...(body?.selecting?.(endpoint.selects) ?? [])].map((operation, place) => {
    if (head.method === 'POST') rejectOverrideAmong(operation.names);
    const twice = inQuery.size > 0 ? operation.names.find((name) => inQuery.has(outlineOf(name))) : undefined;
    if (twice !== undefined) {
      throw ambiguous('duplicate_key', `${quoted(twice)} is in both the query and the body. Send it once.`);
    }
    return { endpoint, path, operation, place, selector: selectorOf(operation) };
  });
}

function valuesAtGate(
  gate: Declaration,
  { endpoint, path, operation }: EndpointOperation,
  request: ReadRequest,
): Value[] {
  rejectShadows(gate, endpoint, path, operation, request.query);
  const fields = (): Value[] =>
    gate.secret_body ? withUnboundHidden(operation.valuesFor(gate)) : operation.valuesFor(gate);
  return [
    ...(endpoint.formats.includes('opaque') ? unreadBody(gate, request) : fields()),
    ...declaredQuery(request.query, gate, endpoint),
    ...headerValues(request.head.headers, gate),
  ];
}

function unreadBody({ secret_body }: Declaration, { outgoing }: ReadRequest): Value[] {
  return (secret_body ? hiddenBody : opaqueBody)(...outgoing);
}

/** Whether every gate of the skill that covers the request has `unreadable: ask`. */
export function asksIfUnreadable({ endpoints }: SkillMatch): boolean {
  return endpoints.every(
    ({ endpoint }) => !endpoint.hasWhen && endpoint.gates.here.every(({ entry }) => entry.gate.unreadable === 'ask'),
  );
}

/** Takes the query and the body as exact bytes. What is shown of them is undeclared, so no policy applies. */
export function unreadOperationsOf({ endpoints }: SkillMatch, request: ReadRequest): GatedOperation[] {
  const { query, headers } = request.head;
  return endpoints.flatMap(({ endpoint, path }) =>
    endpoint.gates.here.map(({ entry: committed }) => ({
      committed,
      path,
      place: 0,
      size: undefined,
      values: () => [
        ...opaqueQuery(query),
        ...unreadBody(committed.gate, request),
        ...headerValues(headers, committed.gate),
      ],
    })),
  );
}

function declaredQuery(query: BodyOperation, gate: FieldNames, { matches }: Endpoint): Value[] {
  const values = query.valuesFor(gate);
  const stray = values.find(({ isBound }) => !isBound);
  if (!stray) return values;
  const name = quoted(stray.name.slice(QUERY_FIELD.length));
  throw ambiguous('query_string', `${matches} is gated and takes no ${name} in its query. Leave it out.`);
}

/**
 * Rejects a body or query key that has the name of a path parameter, since a server might use it in place of the path's
 * value.
 */
function rejectShadows(
  { echoes = [] }: FieldNames,
  { matches }: Endpoint,
  { parameters }: ExactPath,
  operation: BodyOperation,
  query: BodyOperation,
): void {
  if (parameters.size === 0) return;
  const isEcho = (name: string): boolean => {
    const json = echoes.includes(name) ? operation.scalarAt(name) : undefined;
    return typeof json === 'string' && (stringOf(json) ?? /^\d+$/.exec(json)?.[0]) === parameters.get(name);
  };
  const inPath = new Set([...parameters.keys()].map(outlineOf));
  const isParameter = (name: string): boolean => inPath.has(outlineOf(name));
  const shadow = query.names.find(isParameter) ?? operation.names.find((name) => isParameter(name) && !isEcho(name));
  if (shadow === undefined) return;
  const advice = echoes.includes(shadow) ? 'Give it the same value as in the path.' : 'Give it in the path alone.';
  throw ambiguous('path_shadowing_key', `the key ${quoted(shadow)} is also a parameter of ${matches}. ${advice}`);
}
