import { type Cover, needsBody } from './cover.js';
import { digestOf } from './digest.js';
import { fold } from './fold.js';
import type { Gate } from './gate.js';
import { urlOf } from './hosts.js';
import type { CommittedGate } from './manifest.js';
import { ambiguous, quoted } from './refusal.js';
import type { ParsedBody } from './request/body.js';
import { type Fields, fromText, integerOf } from './request/fields.js';
import { type RequestHead, tokensOf } from './request/head.js';
import { headerFields } from './request/header-fields.js';
import { readJson } from './request/json.js';
import { rejectOverrideAmong, rejectOverrideInBytes } from './request/overrides.js';
import { type Bands, type Risk, riskOf } from './risk.js';

/** What a policy judges. */
export interface Facts {
  bound: Fields;
  undeclared: Fields;
  /** In the gate's currency and units. Undefined unless the request says exactly that. */
  amount: bigint | undefined;
  risk: Risk;
}

/** One request as one gate sees it. */
export interface Call extends CommittedGate, Facts {
  /** What a call grant, a decline and a merged approval are keyed on. */
  key: string;
  /** What a unit grant is keyed on, where the gate offers one and the request names its unit. */
  unitKey: string | undefined;
}

export interface Reading {
  calls: Call[];
  /** What must go upstream in place of the body that came, where a gate read one. */
  body: ParsedBody | undefined;
}

/** Reads a request into one call for each gate that covers it. `bytes` is the body, where the cover needs it. */
export function readCalls(cover: Cover, head: RequestHead, bytes: Buffer | undefined): Reading {
  if (needsBody(cover) && !bytes) throw new Error('the body must be held before these gates can be read');
  const body = needsBody(cover) && bytes?.length ? readBody(cover, head, bytes) : undefined;
  const calls = cover.operations.map((operation) => operationCall(operation, head, body));
  if (cover.host) {
    const facts = factsOf(cover.host.gate, {}, new Map(), new Map());
    calls.push({ ...cover.host, ...facts, key: cover.host.gate.key, unitKey: undefined });
  }
  return { calls, body };
}

function readBody(cover: Cover, head: RequestHead, bytes: Buffer): ParsedBody | undefined {
  if (tokensOf(head.headers, 'content-encoding').some((coding) => coding !== 'identity')) {
    throw ambiguous('malformed_body', 'a compressed body cannot be checked. Send it without Content-Encoding.');
  }
  if (cover.operations.length === 0) {
    rejectOverrideInBytes(bytes);
    return undefined;
  }
  const body = readJson(bytes);
  if (head.method === 'POST') rejectOverrideAmong(body.names);
  return body;
}

function operationCall(operation: Cover['operations'][number], head: RequestHead, body: ParsedBody | undefined): Call {
  const { gate, bands, coverage, path } = operation;
  const parameters = new Set([...path.parameters.keys()].map(fold));
  const shadow = parameters.size > 0 ? body?.names.find((name) => parameters.has(fold(name))) : undefined;
  if (shadow !== undefined) {
    const what = `the body's key ${quoted(shadow)} is also a parameter of ${gate.matches}`;
    throw ambiguous('path_shadowing_key', `${what}. Give it in the path alone.`);
  }

  const undeclared: Fields = new Map([...(body?.fieldsFor(gate) ?? []), ...headerFields(head.headers, gate)]);
  const values = [...undeclared].toSorted(([a], [b]) => (a < b ? -1 : 1));
  const bound: Fields = new Map();
  for (const name of gate.binds) {
    const parameter = path.parameters.get(name);
    const json = parameter === undefined ? undeclared.get(name) : fromText(parameter, gate.numbers.includes(name));
    if (json !== undefined) bound.set(name, json);
    undeclared.delete(name);
  }

  const unit = gate.identified_by === undefined ? undefined : bound.get(gate.identified_by);
  return {
    gate,
    bands,
    coverage,
    ...factsOf(gate, bands, bound, undeclared),
    key: digestOf([gate.key, head.method, urlOf(head.origin), path.segments, values]),
    // Null and the empty string name no unit: a grant keyed on them would cover every request that names none.
    unitKey: unit === undefined || unit === 'null' || unit === '""' ? undefined : digestOf([gate.key, unit]),
  };
}

export function factsOf(gate: Gate, bands: Bands, bound: Fields, undeclared: Fields): Facts {
  const amount = amountOf(gate, bound);
  return { bound, undeclared, amount, risk: riskOf(gate, bands, amount) };
}

function amountOf({ amount }: Gate, bound: Fields): bigint | undefined {
  if (!amount) return undefined;
  const { field, currency, currency_field } = amount;
  const inCurrency = currency_field === undefined || bound.get(currency_field) === JSON.stringify(currency);
  return inCurrency ? integerOf(bound.get(field)) : undefined;
}
