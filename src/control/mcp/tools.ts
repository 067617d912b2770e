/** Lists the assistant's tools. Each is one route of the API, and takes its summary and its schemas from that route. */
import type { Tool } from '@modelcontextprotocol/sdk/types.js';
import { z } from 'zod';
import { schemaOf } from '../http/openapi.js';
import { parse, type RequestParts, type Route } from '../http/route.js';

interface Entry {
  at: Route['at'];
  /** What an assistant needs to know beyond the route's summary. */
  advice?: string;
  writes?: true;
}

/** Add only a route that changes nothing. An assistant reads text from agents, which may talk it into any call. */
const TOOLS: Record<string, Entry> = {
  list_queue: { at: 'GET /v1/queue' },
  list_approvals: { at: 'GET /v1/approvals', advice: 'It includes those that people have already answered.' },
  get_approval: { at: 'GET /v1/approvals/{id}' },
  list_agents: { at: 'GET /v1/agents' },
  get_agent: { at: 'GET /v1/agents/{id}' },
  list_activity: { at: 'GET /v1/activity', advice: 'It also shows which writes passed with no gate.' },
  get_skill: { at: 'GET /v1/skills/{id}', advice: 'Its prose says what each operation and field means.' },
  get_policy_choices: { at: 'GET /v1/approval-policies/choices' },
  get_bands: { at: 'GET /v1/approval-bands' },
  list_policies: { at: 'GET /v1/approval-policies' },
  get_policy: { at: 'GET /v1/approval-policies/{id}' },
  get_policy_evidence: { at: 'GET /v1/approval-policies/{id}/evidence' },
  list_suggestions: {
    at: 'GET /v1/policy-suggestions',
    advice: 'Each has its evidence. Only a person can accept one.',
  },
  preview_policy: {
    at: 'POST /v1/approval-policies/preview',
    advice: 'Check whether it would have approved a request that a person declined.',
  },
  explain: { at: 'POST /v1/explain' },
  list_proposals: { at: 'GET /v1/policy-proposals' },
  get_proposal: { at: 'GET /v1/policy-proposals/{id}' },
  propose_policy: { at: 'POST /v1/policy-proposals', advice: 'Call preview_policy first.', writes: true },
};

/** The arguments that we read ourselves. Every other one is the route's, and the route checks it. */
const OWN = {
  id: z.string(),
  from_character: z.int().min(0).default(0).describe('Where to go on reading a result that was cut.'),
};

export interface RouteTool {
  listing: Tool;
  call: NonNullable<Route['call']>;
  canRepeat: boolean;
  /** Splits a call's arguments into the route's request, and the place in its answer from which to show it. */
  read(args: Record<string, unknown>): Omit<RequestParts, 'headers'> & { from: number };
}

function toolOf(name: string, { at, advice, writes }: Entry, routes: Route[]): RouteTool {
  const route = routes.find((each) => each.at === at);
  if (!route?.call) throw new Error(`The tool ${name} names no route of a workspace: ${at}`);
  // Repeating a write to read the rest of its result would write again.
  const own = { ...(at.includes('{id}') && { id: OWN.id }), ...(!writes && { from_character: OWN.from_character }) };
  const ownSchema = z.object(own) as z.ZodType<{ id?: string; from_character?: number }>;
  const schemas = [route.body ?? route.query ?? z.object({}), ownSchema].map((each) => schemaOf(each, 'input'));
  // An empty schema marks a field that the route accepts and ignores.
  const properties = schemas
    .flatMap((each) => Object.entries(each.properties ?? {}))
    .filter(([, schema]) => Object.keys(schema).length > 0);

  return {
    call: route.call,
    canRepeat: !writes,
    listing: {
      name,
      description: [`${route.summary}.`, advice].join(' ').trim(),
      inputSchema: {
        type: 'object',
        properties: Object.fromEntries(properties) as Record<string, object>,
        required: schemas.flatMap(({ required = [] }) => required),
        additionalProperties: false,
      },
      annotations: { readOnlyHint: !writes, destructiveHint: false, openWorldHint: false },
    },
    read(args) {
      const { from_character: from = 0, ...params } = parse(ownSchema, args);
      const rest = Object.fromEntries(Object.entries(args).filter(([key]) => !Object.hasOwn(own, key)));
      return { params, from, ...(route.body ? { body: rest, query: {} } : { body: undefined, query: rest }) };
    },
  };
}

export function toolsOf(routes: Route[]): Map<string, RouteTool> {
  return new Map(Object.entries(TOOLS).map(([name, entry]) => [name, toolOf(name, entry, routes)]));
}
