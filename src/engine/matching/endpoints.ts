/** Groups a skill's gates into endpoints, which are what a request's path is matched against. */
import { digestOf } from '../digest.js';
import type { BodyFormat, Declaration, Scope } from '../gate.js';
import type { CommittedGate } from '../policies/commitment.js';
import type { ProtoSchema } from '../proto-schema.js';
import type { FieldNames } from '../request/body.js';
import { QUERY_FIELD } from '../request/fields.js';
import { SELECTS_FIELD } from '../request/formats/graphql-selections.js';
import { parseTemplate, type Template } from './paths/template.js';
import { addChoice, type Choices, noChoices } from './when.js';

/** The gates of a skill that share a method, a path, a scope and their body formats. A thousand MCP tools are then one route. */
export interface Endpoint extends Scope {
  matches: string;
  template: Template;
  formats: BodyFormat[];
  /** Set if its format is `grpc`. */
  schema: ProtoSchema | undefined;
  /** Its gates have `when`, so the body must be read to know which of them apply to a request. */
  hasWhen: boolean;
  /** Its gates have `fallback`. */
  isFallback: boolean;
  gates: Choices<CommittedGate>;
  /** The GraphQL fields that its gates watch for with `selects`. */
  selects: string[];
  /**
   * The query parameters that any of its gates declares. An operation that matches none of the gates may use these too.
   */
  query: FieldNames;
  /** All of its gates have `empty_query`. */
  takesEmptyQuery: boolean;
  /** All of its gates have `query_as_body`. */
  takesQueryAsBody: boolean;
}

export function formatsOf({ body }: Pick<Declaration, 'body'>): BodyFormat[] {
  return body ?? ['json'];
}

/** Whether a gate decides on the request's head alone, so that its body can stream. */
export function isUnread(formats: BodyFormat[]): boolean {
  return formats.includes('unread');
}

export function endpointsOf(gates: CommittedGate[]): Endpoint[] {
  const endpoints = new Map<string, Endpoint>();
  for (const committed of gates) {
    const { matches, when, binds, free, host_group, only, fallback: isFallback = false } = committed.gate;
    const [formats, hasWhen] = [formatsOf(committed.gate), when !== undefined];
    const schema = committed.gate.request_schema;
    const name = JSON.stringify([matches, formats, schema && digestOf(schema), hasWhen, isFallback, host_group, only]);
    const endpoint = endpoints.get(name) ?? {
      matches,
      host_group,
      only,
      template: parseTemplate(matches),
      formats,
      schema,
      hasWhen,
      isFallback,
      gates: noChoices(),
      selects: [],
      query: { binds: [], free: [], numbers: [] },
      takesEmptyQuery: true,
      takesQueryAsBody: true,
    };
    endpoint.takesEmptyQuery &&= committed.gate.empty_query === true;
    endpoint.takesQueryAsBody &&= committed.gate.query_as_body === true;
    endpoints.set(name, endpoint);
    addChoice(endpoint.gates, committed, when);
    endpoint.selects = [...new Set([...endpoint.selects, ...[when?.[SELECTS_FIELD] ?? []].flat().map(String)])];
    for (const field of [...binds, ...free, ...Object.keys(when ?? {})]) {
      if (field.startsWith(QUERY_FIELD) && !endpoint.query.free.includes(field)) endpoint.query.free.push(field);
    }
  }
  return [...endpoints.values()];
}
