/** Defines the routes of the emergency stop. */
import { z } from 'zod';
import { strict } from '../../config/value-schemas.js';
import { allOf } from '../../engine/policies/words.js';
import type { Authority } from '../auth/authorities.js';
import { type Caller, requireAuthorities } from '../auth/callers.js';
import type { Context } from '../context.js';
import { route, type Route } from '../http/route.js';
import { found } from '../responses/errors.js';
import { pageOfAll, pageView, paging } from '../responses/page.js';
import { audited, type Change } from '../storage/audited.js';
import { suspendedAgents } from './enforce.js';
import { resume, suspend, type Suspension, suspensionsIn, suspensionView } from './store.js';

/** `turns:open` lets a watchdog's API key stop agents. Such a key can already revoke their keys and end their turns. */
const MAY_SUSPEND = { needs: ['approvals:answer'], orAnyOf: ['skills:write', 'turns:open'] } satisfies Record<
  string,
  Authority[]
>;

const suspendBody = strict({ reason: z.string().trim().max(2000).nullish() });

export const resumedView = z.object({
  resumed: z.boolean().describe('False if there was no such suspension to lift.'),
  still_suspended: z
    .array(suspensionView)
    .describe("For an agent, the workspace's suspension if there is one. For the workspace, each agent's own."),
  message: z.string().describe('The same, in words.'),
});
type Resumed = z.infer<typeof resumedView>;

/** A deleted agent's suspension stays, so its name is known for as long as that does. */
async function requireKnown({ sql, workspace }: Change, agentId: string): Promise<void> {
  const [row] = await sql.query(
    `select from current_manifests where (workspace, agent_id) = ($1, $2)
     union all select from suspensions where (workspace, agent_id) = ($1, $2)`,
    [workspace, agentId],
  );
  found(row, 'agent');
}

/** Runs a write about one agent, or with null about the workspace, and then tells the proxy in this process. */
async function write<T>(
  context: Context,
  caller: Caller,
  agentId: string | null,
  work: (changing: Change) => Promise<T>,
): Promise<T> {
  const result = await audited(context, caller, async (changing) => {
    if (agentId !== null) await requireKnown(changing, agentId);
    return work(changing);
  });
  context.changed(await suspendedAgents(context.database));
  return result;
}

async function resumeAndReport(changing: Change, agentId: string | null): Promise<Resumed> {
  const resumed = await resume(changing, agentId);
  const left = await suspensionsIn(changing.sql, changing.workspace);
  const still = left.filter(({ agent_id }) => agentId === null || agent_id === null);
  return { resumed, still_suspended: still, message: resumedInWords(agentId, resumed, still) };
}

function resumedInWords(agentId: string | null, resumed: boolean, still: Suspension[]): string {
  const it = agentId === null ? 'The workspace' : `The agent ${agentId}`;
  const result = `${it} ${resumed ? 'is resumed' : 'was not suspended'}.`;
  if (still.length === 0) return result;
  if (agentId !== null) return `${it} is still stopped, because the whole workspace is suspended.`;
  const names = allOf(still.map(({ agent_id }) => agent_id ?? ''));
  return `${result} Still stopped, by ${still.length === 1 ? 'a suspension of its' : 'suspensions of their'} own: ${names}.`;
}

export const suspensionRoutes: Route[] = [
  route(
    {
      at: 'POST /v1/agents/{id}/suspend',
      summary: "Stop all of an agent's traffic, and end its open approvals and unused grants",
      ...MAY_SUSPEND,
      body: suspendBody,
      answer: suspensionView,
    },
    ({ context, caller, id, body }) =>
      write(context, caller, id, (changing) => suspend(changing, id, body.reason || null)),
  ),

  route(
    {
      at: 'POST /v1/agents/{id}/resume',
      summary: "Lift an agent's suspension",
      needs: ['approvals:delegate'],
      answer: resumedView,
    },
    ({ context, caller, id }) => write(context, caller, id, (changing) => resumeAndReport(changing, id)),
  ),

  route(
    {
      at: 'POST /v1/workspace/suspend',
      summary: 'Suspend every agent of the workspace, including any that is added later',
      ...MAY_SUSPEND,
      body: suspendBody,
      answer: suspensionView,
    },
    ({ context, caller, body }) =>
      write(context, caller, null, (changing) => suspend(changing, null, body.reason || null)),
  ),

  route(
    {
      at: 'POST /v1/workspace/resume',
      summary: "Lift the workspace's suspension. An agent with a suspension of its own stays stopped",
      needs: ['approvals:delegate'],
      answer: resumedView,
    },
    ({ context, caller }) => write(context, caller, null, (changing) => resumeAndReport(changing, null)),
  ),

  route(
    {
      at: 'GET /v1/suspensions',
      summary: 'List what is suspended. An API key needs `read` or `turns:open`',
      needs: [],
      query: strict(paging),
      answer: pageView(suspensionView),
    },
    async ({ context, caller, query }) => {
      // The console shows these to every person. An agent may hold an API key, and must not learn the reason from that.
      if (caller.actor.kind === 'key' && !caller.authorities.includes('turns:open'))
        requireAuthorities(caller, ['read']);
      return pageOfAll(await suspensionsIn(context.database, caller.workspace), query);
    },
  ),
];
