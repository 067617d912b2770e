import { type Cover, needsBody } from './cover.js';
import { digest, digestOf } from './digest.js';
import { type Facts, factsOf } from './facts.js';
import { hostOf, urlOf } from './hosts.js';
import type { CommittedGate } from './manifest.js';
import { type Meeting, meetingsOf, type ReadRequest } from './operations.js';
import { ambiguous } from './refusal.js';
import { NO_BODY, type ParsedBody } from './request/body.js';
import { BATCH_COPY, BATCH_SIZE, type Fields, fromText, gather, pastLimit } from './request/fields.js';
import { readQuery } from './request/form.js';
import { chooseFormat, labelOf, readBodies } from './request/formats.js';
import { type RequestHead, tokensOf } from './request/head.js';
import { headerValues } from './request/header-fields.js';
import { opaqueValues } from './request/opaque.js';
import { rejectOverrideInBytes } from './request/overrides.js';
import { withoutSecrets } from './request/secrets.js';

/** Each may raise an approval, and all are decided in one transaction. */
const MAX_CALLS = 100;

/** One operation of a request, as one gate sees it. */
export interface Call extends CommittedGate, Facts {
  /** What a call grant, a decline and a merged approval are keyed on. */
  key: string;
  /** What a unit grant is keyed on, where the gate offers one and the request names its unit. */
  unitKey: string | undefined;
  /** Where a call with a unit goes. A unit grant covers no other method, host or path than the one that was seen. */
  target?: { method: string; host: string; path: string } | undefined;
  /** The operation's place in its batch. */
  place: number;
}

export interface Reading {
  calls: Call[];
  /** What must go upstream in place of the body that came, where a gate read one. */
  body: ParsedBody | undefined;
}

/** Reads a request into one call for each gate of each operation. `bytes` is the body, where the cover needs it. */
export function readCalls(cover: Cover, head: RequestHead, bytes: Buffer | undefined): Reading {
  const { calls, body }: Reading = needsBody(cover) ? readGated(cover, head, bytes) : { calls: [], body: undefined };
  if (cover.host) {
    const facts = factsOf(cover.host.gate, {}, new Map(), new Map());
    calls.push({ ...cover.host, ...facts, key: cover.host.gate.key, unitKey: undefined, place: 0 });
  }
  return { calls, body };
}

function readGated(cover: Cover, head: RequestHead, bytes: Buffer | undefined): Reading {
  if (!bytes) throw new Error('the body must be held before these gates can be read');
  const query = cover.skills.length > 0 ? readQuery(head.query) : NO_BODY;
  const bodies: ReadRequest['bodies'] = bytes.length > 0 ? readBody(cover, head, bytes) : new Map();
  const [body] = bodies.values();
  const opaque: ReadRequest['opaque'] = () =>
    opaqueValues('body', body?.serialised ?? bytes, body?.contentType ?? labelOf(head.headers));

  const request = { head, query, bodies, opaque };
  const meetings = cover.skills.flatMap((skill) => meetingsOf(skill, request));
  if (cover.unlisted) meetings.push(unlistedMeeting(cover.unlisted, request));
  if (meetings.length > MAX_CALLS) throw pastLimit(MAX_CALLS, 'gated operations');
  return { calls: withCopiesApart(meetings.map((meeting) => callOf(meeting, head))), body };
}

function readBody(cover: Cover, head: RequestHead, bytes: Buffer): ReadRequest['bodies'] {
  if (tokensOf(head.headers, 'content-encoding').some((coding) => coding !== 'identity')) {
    throw ambiguous('malformed_body', 'a compressed body cannot be checked. Send it without Content-Encoding.');
  }
  const endpoints = cover.skills.flatMap((skill) => skill.endpoints);
  const formats = endpoints.map(({ endpoint }) => chooseFormat(endpoint.formats, head.headers));
  const bodies = readBodies(formats, bytes);
  if (bodies.size === 0 && head.method === 'POST') rejectOverrideInBytes(bytes);
  return bodies;
}

/** No template says what this path's exact form is, so a yes is for its very bytes. */
function unlistedMeeting(committed: CommittedGate, request: ReadRequest): Meeting {
  const { path, query, headers } = request.head;
  return {
    committed,
    path: { parameters: new Map(), segments: [path] },
    place: 0,
    size: undefined,
    values: () => [
      ...opaqueValues('query', Buffer.from(query)),
      ...request.opaque(),
      ...headerValues(headers, committed.gate),
    ],
  };
}

function callOf(meeting: Meeting, head: RequestHead): Call {
  const { committed, path, place, size = 1 } = meeting;
  const { gate, bands, coverage } = committed;
  // A parameter that the body echoes is the path's value again.
  const values = meeting.values().filter(({ name, isBound }) => !(isBound && path.parameters.has(name)));

  const read = gather(values.filter(({ isBound }) => isBound));
  const bound: Fields = new Map();
  for (const name of gate.binds) {
    const parameter = path.parameters.get(name);
    const json = parameter === undefined ? read.get(name) : fromText(parameter, gate.numbers.includes(name));
    if (json !== undefined) bound.set(name, json);
  }
  if (size > 1) bound.set(BATCH_SIZE, String(size));
  const undeclared = withoutSecrets(gather(values.filter(({ isBound }) => !isBound)));

  // The order of fields makes no other request. The place of a value in its list does.
  const keyed = values.toSorted((a, b) => (a.name < b.name ? -1 : Number(a.name > b.name)));
  const identity = keyed.map(({ name, json, at }) => [name, json, at]);
  const unit = gate.identified_by === undefined ? undefined : bound.get(gate.identified_by);
  const { tested, count, amount, risk } = factsOf(gate, bands, bound, undeclared);
  // Written out, because V8 is slow to spread two objects into one.
  return {
    gate,
    bands,
    coverage,
    bound,
    undeclared,
    tested,
    count,
    amount,
    risk,
    place,
    key: digest(JSON.stringify([gate.key, head.method, urlOf(head.origin), path.segments, size, identity])),
    // Null and the empty string name no unit: a grant keyed on them would cover every request that names none.
    unitKey: unit === undefined || unit === 'null' || unit === '""' ? undefined : digestOf([gate.key, unit]),
    target: unit === undefined ? undefined : { method: head.method, host: hostOf(head.origin), path: head.path },
  };
}

/** A batch that has one operation twice does it twice. The second takes a yes of its own, and says which it is. */
function withCopiesApart(calls: Call[]): Call[] {
  const seen = new Map<string, number>();
  return calls.map((call) => {
    const copy = (seen.get(call.key) ?? 0) + 1;
    seen.set(call.key, copy);
    if (copy === 1) return call;
    return { ...call, key: digestOf([call.key, copy]), bound: new Map([...call.bound, [BATCH_COPY, String(copy)]]) };
  });
}
