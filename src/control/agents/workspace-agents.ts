/** Defines the routes that create, change and remove a workspace's own agents. */
import { z } from 'zod';
import { agentSchema, type AgentSettings } from '../../config/schema.js';
import { name, strict } from '../../config/value-schemas.js';
import { route, type Route } from '../http/route.js';
import { ApiError, invalid } from '../responses/errors.js';
import { pageOf, pageView, paging } from '../responses/page.js';
import { requireCurrent, versionRead } from '../responses/version.js';
import { actorView } from '../responses/views.js';
import type { Change } from '../storage/audited.js';
import { type Catalog, loadCatalog, requireOwn } from '../storage/catalog.js';
import { changeKeepingGates } from '../storage/guarded-gates.js';
import { agentDetail, agentIn, readAgent } from './routes.js';

/** The API may set only these. Any other agent setting can come only from the operator's file. */
const settingsShape = {
  skills: agentSchema.shape.skills,
  hosts: agentSchema.shape.hosts,
  approve_new_hosts: agentSchema.shape.approve_new_hosts,
  wait_for_approval: agentSchema.shape.wait_for_approval,
};

const versionView = z.object({
  version: z.int(),
  settings: z.object({
    skills: z.array(z.string()),
    hosts: z.array(z.string()),
    approve_new_hosts: z.boolean().optional(),
    wait_for_approval: z.number().optional(),
  }),
  by: actorView,
  at: z.date(),
});

export async function writeAgent(
  changing: Change,
  catalog: Catalog,
  id: string,
  settings: AgentSettings,
): Promise<z.infer<typeof agentDetail>> {
  const { sql, workspace, actor, audit } = changing;
  const unknown = settings.skills.find((wanted) => !catalog.skills.some((skill) => skill.id === wanted));
  if (unknown !== undefined) throw invalid('skills', `there is no skill "${unknown}"`);
  await sql.query(
    `with written as (
       insert into workspace_agents values ($1, $2, $3) on conflict (workspace, id) do update set settings = excluded.settings)
     insert into agent_versions (workspace, agent_id, version, settings, actor)
     select $1, $2, coalesce(max(version), 0) + 1, $3, $4 from agent_versions where workspace = $1 and agent_id = $2`,
    [workspace, id, JSON.stringify(settings), JSON.stringify(actor)],
  );
  await audit('agent.written', id, settings);
  return readAgent(sql, workspace, id);
}

export const ownAgentRoutes: Route[] = [
  route(
    {
      at: 'POST /v1/agents',
      summary: "Add an agent of the workspace's own",
      needs: ['skills:write'],
      body: strict({ id: name, ...settingsShape }),
      answer: agentDetail,
      status: 201,
    },
    ({ context, caller, body: { id, ...settings } }) =>
      changeKeepingGates(context, caller, async (changing) => {
        const catalog = await loadCatalog(changing.sql, changing.workspace);
        if (catalog.agents.some((agent) => agent.id === id))
          throw new ApiError('conflict', `There is already an agent "${id}".`);
        return writeAgent(changing, catalog, id, settings);
      }),
  ),

  route(
    {
      at: 'PUT /v1/agents/{id}',
      summary: "Replace an agent's settings",
      needs: ['skills:write'],
      body: strict({ ...settingsShape, version: versionRead }),
      answer: agentDetail,
    },
    ({ context, caller, id, body: { version, ...settings } }) =>
      changeKeepingGates(context, caller, async (changing) => {
        const catalog = await loadCatalog(changing.sql, changing.workspace);
        requireCurrent('agent', requireOwn(agentIn(catalog, id)).version, version);
        return writeAgent(changing, catalog, id, settings);
      }),
  ),

  route(
    {
      at: 'DELETE /v1/agents/{id}',
      summary: 'Remove an agent, and end its keys, turns, grants and policies',
      needs: ['skills:write'],
      answer: z.object({ id: z.string() }),
    },
    ({ context, caller, id }) =>
      changeKeepingGates(context, caller, async (changing) => {
        const { sql, workspace, audit } = changing;
        const { settings } = requireOwn(agentIn(await loadCatalog(sql, workspace), id));
        await sql.query('delete from workspace_agents where workspace = $1 and id = $2', [workspace, id]);
        await audit('agent.deleted', id, settings);
        return { id };
      }),
  ),

  route(
    {
      at: 'GET /v1/agents/{id}/versions',
      summary: "List the versions of an agent of the workspace's own",
      needs: ['read'],
      query: strict(paging),
      answer: pageView(versionView),
    },
    async ({ context, caller, id, query: { cursor, limit } }) => {
      const rows = await context.database.query<z.infer<typeof versionView> & { seq: string }>(
        `select seq, version, settings, actor as by, at from agent_versions
         where workspace = $1 and agent_id = $2 and seq < $3 order by seq desc limit $4`,
        [caller.workspace, id, cursor, limit + 1],
      );
      return pageOf(rows, limit, (version) => version);
    },
  ),
];
