/** Defines the routes that list agents, and show one with its gates and policies. */
import { z } from 'zod';
import { strict } from '../../config/value-schemas.js';
import type { Sql } from '../../db/database.js';
import { committedGates } from '../../engine/manifest/manifest.js';
import { resolveManifest } from '../../engine/manifest/resolve.js';
import { ASK_REASONS } from '../../engine/refusal.js';
import { RISKS } from '../../engine/risk.js';
import { keptGrantsOf, keptGrantView } from '../approvals/withdraw.js';
import { READ_AGENTS } from '../auth/authorities.js';
import { route, type Route } from '../http/route.js';
import { found } from '../responses/errors.js';
import { pageOfAll, pageView, paging } from '../responses/page.js';
import { type Catalog, type CatalogAgent, loadCatalog } from '../storage/catalog.js';
import { gateReference, referTo } from '../storage/gates.js';
import { otherTrafficOf, otherTrafficView } from './other-traffic.js';

const agentView = z.object({
  id: z.string(),
  source: z.enum(['operator', 'workspace']),
  version: z.int().nullable().describe("Null for the operator's agents."),
  skills: z.array(z.string()),
  hosts: z.array(z.string()),
  tunnel_hosts: z.array(z.string()).describe("Reached without being decrypted. Only the operator's file gives them."),
  tcp_hosts: z.array(z.string()).describe("Reached with any protocol, unread. Only the operator's file gives them."),
  approve_new_hosts: z.boolean(),
  wait_for_approval: z.number().describe('In seconds.'),
  credentials: z.array(z.string()).describe('By name.'),
});

export const agentDetail = agentView.extend({
  gates: z.array(
    gateReference.extend({
      risk: z.enum(RISKS),
      binds: z.array(z.string()),
      numbers: z.array(z.string()),
      policy_ids: z.array(z.string()),
      trial_policy_ids: z.array(z.string()),
      reason: z.enum(ASK_REASONS).nullable().describe('Why a policy that one might expect here is missing.'),
    }),
  ),
  other_traffic: z.array(otherTrafficView).describe('What happens to a request that no skill lists, by host.'),
  kept_grants: z.array(keptGrantView).describe('The hosts under a wildcard that a person has let it write to.'),
});

function viewOf({
  id,
  source,
  version,
  settings,
  approve_new_hosts,
  wait_for_approval,
}: CatalogAgent): z.infer<typeof agentView> {
  return {
    id,
    source,
    version,
    skills: settings.skills,
    hosts: settings.hosts,
    tunnel_hosts: settings.tunnel_hosts ?? [],
    tcp_hosts: settings.tcp_hosts ?? [],
    approve_new_hosts,
    wait_for_approval,
    credentials: settings.credentials ?? [],
  };
}

export function agentIn(catalog: Catalog, id: string): CatalogAgent {
  const agent = catalog.agents.find((each) => each.id === id);
  return found(agent, 'agent');
}

export async function readAgent(sql: Sql, workspace: string, id: string): Promise<z.infer<typeof agentDetail>> {
  const catalog = await loadCatalog(sql, workspace);
  const agent = agentIn(catalog, id);
  const manifest = resolveManifest(agent, catalog);
  const gates = committedGates(manifest).map(({ gate, coverage }) => ({
    ...referTo(gate),
    risk: gate.risk,
    binds: gate.binds,
    numbers: gate.numbers,
    policy_ids: coverage.live.map(({ policy_id }) => policy_id),
    trial_policy_ids: coverage.trial.map(({ policy_id }) => policy_id),
    reason: coverage.gap ?? null,
  }));
  return {
    ...viewOf(agent),
    gates,
    other_traffic: otherTrafficOf(manifest),
    kept_grants: await keptGrantsOf(sql, workspace, id),
  };
}

export const agentRoutes: Route[] = [
  route(
    {
      at: 'GET /v1/agents',
      summary: 'List agents',
      ...READ_AGENTS,
      query: strict(paging),
      answer: pageView(agentView),
    },
    async ({ context, caller, query }) =>
      pageOfAll((await loadCatalog(context.database, caller.workspace)).agents.map(viewOf), query),
  ),

  route(
    {
      at: 'GET /v1/agents/{id}',
      summary: 'Read an agent, with its gates and what covers them',
      ...READ_AGENTS,
      answer: agentDetail,
    },
    ({ context, caller, id }) => readAgent(context.database, caller.workspace, id),
  ),
];
