/** Turns a gated request into calls, one for each operation and gate, with the keys that grants are matched on. */
import { digest, digestOf } from '../digest.js';
import { type Facts, factsOf } from '../facts.js';
import { formatsOf, isUnread } from '../matching/endpoints.js';
import { needsBody } from '../matching/buffering.js';
import type { GateMatch } from '../matching/gates.js';
import {
  asksIfUnreadable,
  type GatedOperation,
  gatedOperationsOf,
  type ReadRequest,
  unreadOperationsOf,
} from '../matching/operations.js';
import { declaresUpgrade } from '../matching/streams.js';
import { hostOf, urlOf } from '../network/hosts.js';
import type { CommittedGate } from '../policies/commitment.js';
import { ambiguous, Refusal } from '../refusal.js';
import { NO_BODY, type Rewritten } from '../request/body.js';
import { codingOf } from '../request/compression.js';
import {
  BATCH_COPY,
  BATCH_SIZE,
  BODY_UNREAD,
  type Fields,
  fromText,
  gather,
  pastLimit,
  STREAM_PROTOCOL,
  type Value,
} from '../request/fields.js';
import { readQuery } from '../request/formats/form.js';
import { chooseFormat, contentTypeOf, readBodies, rewrite } from '../request/formats/index.js';
import { readJson } from '../request/formats/json.js';
import { readOutline } from '../request/formats/multipart/form-data.js';
import { bodyWithFormat, opaqueQuery, unlistedBody } from '../request/formats/opaque.js';
import { packedBody } from '../request/formats/packed.js';
import type { RequestHead } from '../request/head.js';
import { headerValues } from '../request/header-fields.js';
import { checkMcpHeaders } from '../request/mcp-headers.js';
import { couldOverrideInBody, rejectOverrideInBytes } from '../request/overrides.js';
import { HIDDEN, withoutKnownShapes } from '../request/secrets.js';
import { show, type Shown, type CallValues } from '../request/shown.js';
import { isWebSocket } from '../request/upgrades.js';
import { retryKeyOf } from './retry.js';

/** A limit for one request, because each call may raise an approval and all are decided in one transaction. */
const MAX_CALLS = 100;

const NO_BYTES = Buffer.alloc(0);

/** One operation of a request, as one gate sees it. */
export interface Call extends CommittedGate, Facts {
  /** The bound values as they are stored and shown. `undeclared` is in that form already. */
  shownBound: Fields;
  /** Identifies the call. A grant for one call, a decline, and the merging of repeated approvals all match on this. */
  key: string;
  /** What a unit grant matches on. Set if the gate offers unit grants and the request names its unit. */
  unitKey: string | undefined;
  /** Set along with `unitKey`. A unit grant applies only to the method, host and path that the approver saw. */
  target?: { method: string; host: string; path: string } | undefined;
  /** The operation's index in its batch. */
  place: number;
  /** A key that a retry of this call would also have. Set if the gate declares `idempotency`. */
  retryKey?: string | undefined;
}

export interface Reading {
  calls: Call[];
  /** The body to send in place of the original. Undefined if the original is plain, and can be sent unchanged. */
  body: Rewritten | undefined;
}

/**
 * Reads a request into one call for each gate of each operation. `bytes` is the body, which is required if
 * `needsBody(match)`. A compressed body must come unpacked, with its `unpackedHead`.
 */
export function readCalls(match: GateMatch, head: RequestHead, bytes: Buffer | undefined): Reading {
  const isGated = needsBody(match) || match.skills.length > 0;
  // A body that no gate reads is ignored even if it was buffered, as a held request's is.
  const wanted = needsBody(match) ? bytes : NO_BYTES;
  const { calls, body }: Reading = isGated ? readGated(match, head, wanted) : { calls: [], body: undefined };
  for (const committed of match.host) {
    const nothing = { bound: new Map(), shownBound: new Map(), undeclared: new Map() };
    calls.push(callFrom(committed, nothing, { key: committed.gate.key }, head));
  }
  return { calls, body };
}

function readGated(match: GateMatch, head: RequestHead, bytes: Buffer | undefined): Reading {
  if (!bytes) throw new Error('the body must be held before these gates can be read');
  if (bytes.length > 0 && codingOf(head.headers)) throw ambiguous('malformed_body', 'its body is still compressed.');
  if (match.isOpenStream) requireNoFields(match);
  if (match.isJson && bytes.length > 0) readJson(bytes, contentTypeOf(head.headers)).operations();
  if (match.skills.length === 0 || !match.skills.every(asksIfUnreadable)) return readFields(match, head, bytes);
  try {
    const reading = readFields(match, head, bytes);
    // Rewriting would replace a Content-Type, by which such an API may choose what to do with the body.
    if (!reading.body || contentTypeOf(head.headers) === '') return reading;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
  }
  return readAsBytes(match, head, bytes);
}

/** An open stream has no whole body, and a gate must not take its start for one. */
function requireNoFields({ skills }: GateMatch): void {
  const formats = skills.flatMap(({ endpoints }) => endpoints.flatMap(({ endpoint }) => endpoint.formats));
  if (formats.every((format) => format === 'opaque' || format === 'unread')) return;
  const advice = 'An operator can give a streaming method a gate with body: unread';
  throw ambiguous('malformed_body', `this gRPC call stays open, and its gate reads a whole body. ${advice}.`);
}

/** For gates with `unreadable: ask`. The request goes upstream as it is, if a person approves those exact bytes. */
function readAsBytes(match: GateMatch, head: RequestHead, bytes: Buffer): Reading {
  if (head.method === 'POST' && couldOverrideInBody(head)) rejectOverrideInBytes(bytes);
  const request: ReadRequest = {
    head,
    query: NO_BODY,
    bodies: new Map(),
    outgoing: [bytes, contentTypeOf(head.headers)],
  };
  const gated = match.skills.flatMap((skill) => unreadOperationsOf(skill, request));
  return { calls: callsOf(gated, match, request, bytes), body: undefined };
}

function readFields(match: GateMatch, head: RequestHead, bytes: Buffer): Reading {
  const inQuery = readQueryAt(match, head, bytes);
  const bodies: ReadRequest['bodies'] = bytes.length > 0 ? readBody(match, head, bytes) : new Map();
  const body = rewrite(bodies, contentTypeOf(head.headers));
  const outgoing: ReadRequest['outgoing'] = body
    ? [body.serialised, body.contentType]
    : [bytes, contentTypeOf(head.headers)];

  const request = { head, ...inQuery, bodies, outgoing };
  const repeats = bodies.has('json') ? checkMcpHeaders(head.headers, bytes) : [];
  const gated = match.skills.flatMap((skill) => gatedOperationsOf(skill, request));
  const withoutRepeats = (each: GatedOperation): GatedOperation => ({
    ...each,
    values: () => each.values().filter(({ name, isBound }) => isBound || !repeats.includes(name)),
  });
  return { calls: callsOf(repeats.length > 0 ? gated.map(withoutRepeats) : gated, match, request, bytes), body };
}

function readQueryAt(match: GateMatch, head: RequestHead, bytes: Buffer): Pick<ReadRequest, 'query' | 'queryAsBody'> {
  const endpoints = match.skills.flatMap((skill) => skill.endpoints.map(({ endpoint }) => endpoint));
  const isBare = head.query === '?' && endpoints.every(({ takesEmptyQuery }) => takesEmptyQuery);
  if (endpoints.length === 0 || head.query === '' || isBare) return { query: NO_BODY };
  if (!endpoints.every(({ takesQueryAsBody }) => takesQueryAsBody)) return { query: readQuery(head.query) };
  if (bytes.length > 0) {
    throw ambiguous('query_string', 'this request has arguments in both its query and its body. Send them all in one.');
  }
  return { query: NO_BODY, queryAsBody: readQuery(head.query, '') };
}

function callsOf(gated: GatedOperation[], match: GateMatch, request: ReadRequest, bytes: Buffer): Call[] {
  const { head } = request;
  if (match.unlisted) gated.push(unlistedOperation(match.unlisted, request, match.learns));
  if (gated.length > MAX_CALLS) throw pastLimit(MAX_CALLS, 'gated operations');

  const packed = match.packed ? packedBody(match.packed) : [];
  const operations = withRepeatsNumbered(gated.map((gated) => operationOf(gated, head, packed, match.isOpenStream)));
  const shown = show(operations);
  const bodyDigest = gated.some(({ committed }) => committed.gate.idempotency) ? digest(bytes) : '';
  return operations.map((each, index) => callOf(each, shown[index]!, head, bodyDigest));
}

function readBody(match: GateMatch, head: RequestHead, bytes: Buffer): ReadRequest['bodies'] {
  if (match.isOutline) return new Map([['multipart', readOutline(bytes, contentTypeOf(head.headers))]]);
  const endpoints = match.skills.flatMap((skill) => skill.endpoints);
  const formats = endpoints.map(({ endpoint }) => chooseFormat(endpoint.formats, head.headers));
  const bodies = readBodies(formats, bytes, contentTypeOf(head.headers));
  if (bodies.size === 0 && head.method === 'POST') rejectOverrideInBytes(bytes);
  return bodies;
}

/** No template gives an exact form for an unlisted path, so an approval applies only to these exact bytes. */
function unlistedOperation(committed: CommittedGate, request: ReadRequest, learns = false): GatedOperation {
  const { path, query, headers } = request.head;
  return {
    committed,
    path: { parameters: new Map(), segments: [path] },
    place: 0,
    size: undefined,
    values: () => [
      ...opaqueQuery(query),
      ...(learns ? bodyWithFormat(...request.outgoing, isWebSocket(request.head)) : unlistedBody(...request.outgoing)),
      ...headerValues(headers, committed.gate),
    ],
  };
}

/** A gated operation whose values have been read. */
interface Operation extends CallValues {
  gated: GatedOperation;
  key: string;
  isOpenStream: boolean;
}

function operationOf(gated: GatedOperation, head: RequestHead, packed: Value[], isOpenStream = false): Operation {
  const { committed, path, size = 1 } = gated;
  const { gate } = committed;
  // Skip a body field that echoes a path parameter, since the path already gives that value.
  const values = gated.values().filter(({ name, isBound }) => !(isBound && path.parameters.has(name)));
  if (!isUnread(formatsOf(gate))) values.push(...packed);
  const isDeclaredStream = declaresUpgrade(gate, head);
  if (head.upgrade && !isDeclaredStream)
    values.push({ name: STREAM_PROTOCOL, isBound: false, json: JSON.stringify(head.upgrade) });

  const read = gather(values.filter(({ isBound }) => isBound));
  const bound: Fields = new Map();
  for (const name of gate.binds) {
    const parameter = path.parameters.get(name);
    const json = parameter === undefined ? read.get(name) : fromText(parameter, gate.numbers.includes(name));
    if (json !== undefined) bound.set(name, json);
  }
  if (size > 1) bound.set(BATCH_SIZE, String(size));
  if (isOpenStream || isUnread(formatsOf(gate))) bound.set(BODY_UNREAD, 'true');
  // A yes to a call that ended must not let out one that starts alike and goes on.
  if (isOpenStream) values.push({ name: BODY_UNREAD, isBound: false, json: 'true', only: 'keyed' });
  if (isDeclaredStream) bound.set(STREAM_PROTOCOL, JSON.stringify(head.upgrade));
  const undeclared = gather(values.filter(({ isBound, only }) => !isBound && only !== 'keyed'));

  // Reordering fields does not make a different request, but reordering the items of a list does.
  const identity = values
    .filter(({ only }) => only !== 'shown')
    .toSorted((a, b) => (a.name < b.name ? -1 : Number(a.name > b.name)))
    .map(({ name, json, at }) => [name, json, at]);
  // kubectl asks for a WebSocket with GET, and after a refusal for SPDY with POST. Both are the same call.
  const method = isDeclaredStream ? ['upgrade', head.method === 'POST' ? 'GET' : head.method] : head.method;
  const key = digest(JSON.stringify([gate.key, method, urlOf(head.origin), path.segments, size, identity]));
  const whole = new Set(values.filter(({ isWhole }) => isWhole).map(({ name }) => name));
  return { gated, bound, undeclared, whole, key, isOpenStream };
}

/**
 * A batch that repeats an operation carries it out twice. So each repeat gets its own key and needs its own approval,
 * and shows which copy it is.
 */
function withRepeatsNumbered(operations: Operation[]): Operation[] {
  const seen = new Map<string, number>();
  return operations.map((each) => {
    const copy = (seen.get(each.key) ?? 0) + 1;
    seen.set(each.key, copy);
    if (copy === 1) return each;
    return { ...each, key: digestOf([each.key, copy]), bound: new Map([...each.bound, [BATCH_COPY, String(copy)]]) };
  });
}

function callOf(operation: Operation, shown: Shown, head: RequestHead, bodyDigest: string): Call {
  const { committed, path, place } = operation.gated;
  const { gate } = committed;
  const shownPath = withoutKnownShapes(head.path);
  // A path parameter is shown if the path shows it, since only the surrounding path reveals whether it is a secret. If
  // the path has a secret and the parameter is percent-escaped there, it is shown like any other bound value.
  for (const [name, value] of path.parameters) {
    const json = operation.bound.get(name);
    if (json === undefined || shown.bound.get(name) !== json) continue;
    if (shownPath === head.path || shownPath.includes(value)) shown.shownBound.set(name, json);
    else if (head.path.includes(value)) shown.shownBound.set(name, JSON.stringify(HIDDEN));
  }

  // A unit grant compares later requests with the stored one, so it is offered only if nothing was hidden or cut from
  // that.
  const isWhole = (): boolean =>
    shownPath === head.path && [...operation.bound].every(([name, json]) => shown.shownBound.get(name) === json);
  // A call that stays open has no unit. Before its first message, it would pass for one with an empty body.
  const unitField = operation.isOpenStream ? undefined : gate.identified_by;
  const unit = unitField === undefined ? undefined : operation.bound.get(unitField);
  // Null and the empty string are not units. A grant keyed on them would apply to every request that names no unit.
  const namesUnit = unit !== undefined && unit !== 'null' && unit !== '""' && isWhole();

  const unitKey = namesUnit ? digestOf([gate.key, unit, ...(head.upgrade ? ['upgrade'] : [])]) : undefined;
  const call = callFrom(committed, shown, { key: operation.key, unitKey, place }, head);
  call.retryKey = retryKeyOf(gate, operation.bound, head, bodyDigest);
  return call;
}

/** Control also builds calls with this, from the values that a proxy read and from its own copy of the gate. */
export function callFrom(
  { gate, bands, coverage }: CommittedGate,
  { bound, shownBound, undeclared }: Shown,
  { key, unitKey, place = 0 }: { key: string; unitKey?: string | undefined; place?: number },
  head: Pick<RequestHead, 'method' | 'origin' | 'path'>,
): Call {
  const target =
    unitKey === undefined ? undefined : { method: head.method, host: hostOf(head.origin), path: head.path };
  // Object.assign, because V8 is slow to spread one object into another.
  return Object.assign(factsOf(gate, bands, bound, undeclared), {
    gate,
    bands,
    coverage,
    shownBound,
    key,
    unitKey,
    target,
    place,
  });
}
