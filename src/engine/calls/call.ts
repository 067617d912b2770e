import { digest, digestOf } from '../digest.js';
import { type Facts, factsOf } from '../facts.js';
import { type GateMatch, needsBody } from '../matching/gates.js';
import { type GatedOperation, gatedOperationsOf, type ReadRequest } from '../matching/operations.js';
import { hostOf, urlOf } from '../network/hosts.js';
import type { CommittedGate } from '../policies/commitment.js';
import { ambiguous } from '../refusal.js';
import { NO_BODY, type Rewritten } from '../request/body.js';
import { BATCH_COPY, BATCH_SIZE, type Fields, fromText, gather, pastLimit } from '../request/fields.js';
import { readQuery } from '../request/formats/form.js';
import { chooseFormat, labelOf, readBodies, rewrite } from '../request/formats/index.js';
import { opaqueQuery, unlistedBody } from '../request/formats/opaque.js';
import { type RequestHead, tokensOf } from '../request/head.js';
import { headerValues } from '../request/header-fields.js';
import { rejectOverrideInBytes } from '../request/overrides.js';
import { HIDDEN, withoutKnownShapes } from '../request/secrets.js';
import { show, type Shown, type Written } from '../request/shown.js';
import { retryKeyOf } from './retry.js';

/** Each may raise an approval, and all are decided in one transaction. */
const MAX_CALLS = 100;

/** One operation of a request, as one gate sees it. */
export interface Call extends CommittedGate, Facts {
  /** The bound values as they are stored and shown. `undeclared` is in that form already. */
  shownBound: Fields;
  /** What a call grant, a decline and a merged approval are keyed on. */
  key: string;
  /** What a unit grant is keyed on, where the gate offers one and the request names its unit. */
  unitKey: string | undefined;
  /** Where a call with a unit goes. A unit grant covers no other method, host or path than the one that was seen. */
  target?: { method: string; host: string; path: string } | undefined;
  /** The operation's place in its batch. */
  place: number;
  /** What a retry of it would share with it, where its gate declares `idempotency`. */
  retryKey?: string | undefined;
}

export interface Reading {
  calls: Call[];
  /** What must go upstream in place of the body that came, unless that is plain. */
  body: Rewritten | undefined;
}

/** Reads a request into one call for each gate of each operation. `bytes` is the body, where the cover needs it. */
export function readCalls(match: GateMatch, head: RequestHead, bytes: Buffer | undefined): Reading {
  const { calls, body }: Reading = needsBody(match) ? readGated(match, head, bytes) : { calls: [], body: undefined };
  for (const committed of match.host) {
    const nothing = { bound: new Map(), shownBound: new Map(), undeclared: new Map() };
    calls.push(callFrom(committed, nothing, { key: committed.gate.key }, head));
  }
  return { calls, body };
}

function readGated(match: GateMatch, head: RequestHead, bytes: Buffer | undefined): Reading {
  if (!bytes) throw new Error('the body must be held before these gates can be read');
  const query = match.skills.length > 0 ? readQuery(head.query) : NO_BODY;
  const bodies: ReadRequest['bodies'] = bytes.length > 0 ? readBody(match, head, bytes) : new Map();
  const body = rewrite(bodies, labelOf(head.headers));
  const outgoing: ReadRequest['outgoing'] = body ? [body.serialised, body.contentType] : [bytes, labelOf(head.headers)];

  const request = { head, query, bodies, outgoing };
  const gated = match.skills.flatMap((skill) => gatedOperationsOf(skill, request));
  if (match.unlisted) gated.push(unlistedOperation(match.unlisted, request));
  if (gated.length > MAX_CALLS) throw pastLimit(MAX_CALLS, 'gated operations');

  const operations = withCopiesApart(gated.map((gated) => operationOf(gated, head)));
  const shown = show(operations);
  const bodyDigest = gated.some(({ committed }) => committed.gate.idempotency) ? digest(bytes) : '';
  return { calls: operations.map((each, index) => callOf(each, shown[index]!, head, bodyDigest)), body };
}

function readBody(match: GateMatch, head: RequestHead, bytes: Buffer): ReadRequest['bodies'] {
  if (tokensOf(head.headers, 'content-encoding').some((coding) => coding !== 'identity')) {
    throw ambiguous('malformed_body', 'a compressed body cannot be checked. Send it without Content-Encoding.');
  }
  const endpoints = match.skills.flatMap((skill) => skill.endpoints);
  const formats = endpoints.map(({ endpoint }) => chooseFormat(endpoint.formats, head.headers));
  const bodies = readBodies(formats, bytes);
  if (bodies.size === 0 && head.method === 'POST') rejectOverrideInBytes(bytes);
  return bodies;
}

/** No template says what this path's exact form is, so a yes is for its very bytes. */
function unlistedOperation(committed: CommittedGate, request: ReadRequest): GatedOperation {
  const { path, query, headers } = request.head;
  return {
    committed,
    path: { parameters: new Map(), segments: [path] },
    place: 0,
    size: undefined,
    values: () => [
      ...opaqueQuery(query),
      ...unlistedBody(...request.outgoing),
      ...headerValues(headers, committed.gate),
    ],
  };
}

/** A meeting with its values read. */
interface Operation extends Written {
  gated: GatedOperation;
  key: string;
}

function operationOf(gated: GatedOperation, head: RequestHead): Operation {
  const { committed, path, size = 1 } = gated;
  const { gate } = committed;
  // A parameter that the body echoes is the path's value again.
  const values = gated.values().filter(({ name, isBound }) => !(isBound && path.parameters.has(name)));

  const read = gather(values.filter(({ isBound }) => isBound));
  const bound: Fields = new Map();
  for (const name of gate.binds) {
    const parameter = path.parameters.get(name);
    const json = parameter === undefined ? read.get(name) : fromText(parameter, gate.numbers.includes(name));
    if (json !== undefined) bound.set(name, json);
  }
  if (size > 1) bound.set(BATCH_SIZE, String(size));
  const undeclared = gather(values.filter(({ isBound, only }) => !isBound && only !== 'keyed'));

  // The order of fields makes no other request. The place of a value in its list does.
  const identity = values
    .filter(({ only }) => only !== 'shown')
    .toSorted((a, b) => (a.name < b.name ? -1 : Number(a.name > b.name)))
    .map(({ name, json, at }) => [name, json, at]);
  const key = digest(JSON.stringify([gate.key, head.method, urlOf(head.origin), path.segments, size, identity]));
  const whole = new Set(values.filter(({ isWhole }) => isWhole).map(({ name }) => name));
  return { gated, bound, undeclared, whole, key };
}

/** A batch that has one operation twice does it twice. The second takes a yes of its own, and says which it is. */
function withCopiesApart(operations: Operation[]): Operation[] {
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
  // A parameter is shown as far as the path is, since only the path around it can tell whether it is a secret. One that
  // is escaped in a path with a secret stays as any bound value is shown.
  for (const [name, value] of path.parameters) {
    const json = operation.bound.get(name);
    if (json === undefined || shown.bound.get(name) !== json) continue;
    if (shownPath === head.path || shownPath.includes(value)) shown.shownBound.set(name, json);
    else if (head.path.includes(value)) shown.shownBound.set(name, JSON.stringify(HIDDEN));
  }

  // A unit grant compares later requests with the stored one, so it takes one that was stored whole.
  const isWhole = (): boolean =>
    shownPath === head.path && [...operation.bound].every(([name, json]) => shown.shownBound.get(name) === json);
  const unit = gate.identified_by === undefined ? undefined : operation.bound.get(gate.identified_by);
  // Null and the empty string name no unit: a grant keyed on them would cover every request that names none.
  const namesUnit = unit !== undefined && unit !== 'null' && unit !== '""' && isWhole();

  const unitKey = namesUnit ? digestOf([gate.key, unit]) : undefined;
  const call = callFrom(committed, shown, { key: operation.key, unitKey, place }, head);
  call.retryKey = retryKeyOf(gate, operation.bound, head, bodyDigest);
  return call;
}

/** Control makes its calls this way too, from the values that a proxy read and from its own copy of the gate. */
export function callFrom(
  { gate, bands, coverage }: CommittedGate,
  { bound, shownBound, undeclared }: Shown,
  { key, unitKey, place = 0 }: { key: string; unitKey?: string | undefined; place?: number },
  head: Pick<RequestHead, 'method' | 'origin' | 'path'>,
): Call {
  const target =
    unitKey === undefined ? undefined : { method: head.method, host: hostOf(head.origin), path: head.path };
  // V8 is slow to spread an object into another.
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
