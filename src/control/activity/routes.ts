/** Defines the routes that list agents' activity, and that gate an operation or allow a host from a line of it. */
import { z } from 'zod';
import { name, strict, word } from '../../config/value-schemas.js';
import type { Sql } from '../../db/database.js';
import { LINE_KINDS } from '../../engine/activity.js';
import { agentDetail, agentIn, readAgent } from '../agents/routes.js';
import { writeAgent } from '../agents/workspace-agents.js';
import { route, type Route } from '../http/route.js';
import { pageView, paging } from '../responses/page.js';
import { requireCurrent, versionRead } from '../responses/version.js';
import { publishSkill } from '../skills/routes.js';
import type { Change } from '../storage/audited.js';
import { loadCatalog, requireOwn } from '../storage/catalog.js';
import { changeKeepingGates } from '../storage/guarded-gates.js';
import { planAllowHost } from './allow-host.js';
import { GATED_METHODS, type GatePlan, planGate } from './gate-operation.js';
import { lineView, listActivity } from './list.js';
import { type Plan, planView, viewOf } from './plan.js';
import { exactHost, gatedPath } from './treatment.js';

const others = word(['ask', 'allow']);
const hostWanted = strict({ agent_id: name, host: exactHost });
const gateWanted = strict({
  ...hostWanted.shape,
  method: z.enum(GATED_METHODS, `must be one of ${GATED_METHODS.join(', ')}`),
  path: gatedPath,
  others: others.default('ask').describe("What happens to the host's other writes, if there is a choice."),
});

export const gatePlanView = planView.extend({ others: others.nullable().describe('Null if there is no choice.') });

async function hostPlan(sql: Sql, workspace: string, { agent_id, host }: z.infer<typeof hostWanted>): Promise<Plan> {
  const catalog = await loadCatalog(sql, workspace);
  return planAllowHost(sql, catalog, agentIn(catalog, agent_id), host);
}

async function gatePlan(sql: Sql, workspace: string, wanted: z.infer<typeof gateWanted>): Promise<GatePlan> {
  const catalog = await loadCatalog(sql, workspace);
  return planGate(sql, catalog, agentIn(catalog, wanted.agent_id), wanted, wanted.others);
}

/** Makes the same writes, and so the same entries in the audit log, as editing the skill and the agent by hand. */
async function apply(
  changing: Change,
  plan: Plan,
  version: z.infer<typeof versionRead>,
): Promise<z.infer<typeof agentDetail>> {
  const { sql, workspace } = changing;
  const { id, settings } = requireOwn(plan.agent);
  requireCurrent('agent', viewOf(workspace, plan).version, version);
  if (plan.publish) await publishSkill(changing, plan.publish.skill, plan.publish.files);
  if (!plan.settings) return readAgent(sql, workspace, id);
  return writeAgent(changing, await loadCatalog(sql, workspace), id, { ...settings, ...plan.settings });
}

export const activityRoutes: Route[] = [
  route(
    {
      at: 'GET /v1/activity',
      summary: 'List what agents have reached and been refused in the last thirty days',
      needs: ['read'],
      query: strict({ agent_id: name.optional(), kind: word(LINE_KINDS).optional(), ...paging }),
      answer: pageView(lineView),
    },
    ({ context, caller, query }) => listActivity(context.database, caller.workspace, query),
  ),

  route(
    {
      at: 'GET /v1/activity/allow-host',
      summary: 'Say what allowing a host would do, and give the text to paste',
      needs: ['read'],
      query: hostWanted,
      answer: planView,
    },
    async ({ context, caller: { workspace }, query }) =>
      viewOf(workspace, await hostPlan(context.database, workspace, query)),
  ),

  route(
    {
      at: 'POST /v1/activity/allow-host',
      summary: "Add a host to an agent of the workspace's own",
      needs: ['skills:write'],
      body: strict({ ...hostWanted.shape, version: versionRead }),
      answer: agentDetail,
    },
    ({ context, caller, body }) =>
      changeKeepingGates(context, caller, async (changing) =>
        apply(changing, await hostPlan(changing.sql, changing.workspace, body), body.version),
      ),
  ),

  route(
    {
      at: 'GET /v1/activity/gate',
      summary: 'Say what gating an operation would do, and give the text to paste',
      needs: ['read'],
      query: gateWanted,
      answer: gatePlanView,
    },
    async ({ context, caller: { workspace }, query }) => {
      const plan = await gatePlan(context.database, workspace, query);
      return { ...viewOf(workspace, plan), others: plan.others };
    },
  ),

  route(
    {
      at: 'POST /v1/activity/gate',
      summary: "Gate an operation for an agent of the workspace's own",
      needs: ['skills:write'],
      body: strict({ ...gateWanted.shape, version: versionRead }),
      answer: agentDetail,
    },
    ({ context, caller, body }) =>
      changeKeepingGates(context, caller, async (changing) =>
        apply(changing, await gatePlan(changing.sql, changing.workspace, body), body.version),
      ),
  ),
];
