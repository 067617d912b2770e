/** Reads agents' activity, and says what a person can do about each line. */
import { z } from 'zod';
import type { Sql } from '../../db/database.js';
import { DECISIONS, LINE_KINDS, type LineKind } from '../../engine/activity.js';
import type { Manifest } from '../../engine/manifest/manifest.js';
import { resolveManifest } from '../../engine/manifest/resolve.js';
import { agentIn } from '../agents/routes.js';
import { type Page, pageOf, type Paging } from '../responses/page.js';
import { loadCatalog } from '../storage/catalog.js';
import { canGate } from './gate-operation.js';
import { IS_KEPT } from './store.js';
import { exactHost, gatedPath, treatment, treatmentOf } from './treatment.js';

export const lineView = z.object({
  agent_id: z.string(),
  kind: z.enum(LINE_KINDS),
  host: z.string().describe('`*`, with the same method and path, adds up the lines for which there was no room.'),
  method: z.string().describe('`CONNECT` for a tunnel that was not read, and `WEBSOCKET` for a WebSocket.'),
  path: z.string().describe('With its ids replaced. Empty for a tunnel.'),
  decision: z.enum(DECISIONS),
  code: z.string().nullable().describe("The refusal's code."),
  count: z.number(),
  last_at: z.date(),
  today: treatment.nullable().describe("What would happen to such a request, by the agent's present settings."),
  offer: z.enum(['gate', 'allow_host']).nullable().describe('The change that can be made from this line.'),
});
export type LineView = z.infer<typeof lineView>;

export interface ActivityQuery extends Paging {
  agent_id?: string | undefined;
  kind?: LineKind | undefined;
}

/** The lines that were first seen most recently come first. */
export async function listActivity(sql: Sql, workspace: string, query: ActivityQuery): Promise<Page<LineView>> {
  const catalog = await loadCatalog(sql, workspace);
  const agents = query.agent_id === undefined ? catalog.agents : [agentIn(catalog, query.agent_id)];
  const rows = await sql.query<Omit<LineView, 'today' | 'offer'> & { seq: string }>(
    `select seq, agent_id, kind, host, method, path, decision, nullif(code, '') as code, count::float8, last_at
     from activity where workspace = $1 and agent_id = any ($2) and kind = coalesce($3, kind) and ${IS_KEPT} and seq < $4
     order by seq desc limit $5`,
    [workspace, agents.map(({ id }) => id), query.kind ?? null, query.cursor, query.limit + 1],
  );

  const manifests = new Map<string, Manifest>();
  return pageOf(rows, query.limit, (line): LineView => {
    if (!exactHost.safeParse(line.host).success) return { ...line, today: null, offer: null };
    const agent = agentIn(catalog, line.agent_id);
    const manifest = manifests.get(agent.id) ?? resolveManifest(agent, catalog);
    manifests.set(agent.id, manifest);
    const today = treatmentOf(manifest, line);
    if (today === 'host_not_allowed') return { ...line, today, offer: 'allow_host' };
    const isGateable = gatedPath.safeParse(line.path).success && canGate(catalog, agent, manifest, line);
    return { ...line, today, offer: isGateable ? 'gate' : null };
  });
}
