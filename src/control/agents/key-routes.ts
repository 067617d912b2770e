/** Defines the routes that create, list and revoke an agent's keys. */
import { z } from 'zod';
import { strict } from '../../config/value-schemas.js';
import { route, type Route } from '../http/route.js';
import { found } from '../responses/errors.js';
import { pageOf, pageView, paging } from '../responses/page.js';
import { type AgentKey, agentKeyView, COLUMNS, makeAgentKey, revokeAgentKeys } from '../storage/agent-keys.js';
import { audited } from '../storage/audited.js';

export const agentKeyRoutes: Route[] = [
  route(
    {
      at: 'POST /v1/agents/{id}/keys',
      summary: 'Make an agent key, which is good at the proxy only. It is shown this once',
      needs: ['turns:open'],
      body: strict({ name: z.string().trim().min(1).max(200).optional().describe('What will use it.') }),
      answer: agentKeyView.extend({ key: z.string() }),
      status: 201,
    },
    ({ context, caller, id, body }) => audited(context, caller, (changing) => makeAgentKey(changing, id, body.name)),
  ),

  route(
    {
      at: 'GET /v1/agents/{id}/keys',
      summary: "List an agent's keys",
      needs: ['read'],
      query: strict(paging),
      answer: pageView(agentKeyView),
    },
    async ({ context, caller, id, query: { cursor, limit } }) => {
      await context.keyUses.save();
      const rows = await context.database.query<AgentKey & { seq: string }>(
        `select seq, ${COLUMNS} from agent_keys where workspace = $1 and agent_id = $2 and seq < $3
         order by seq desc limit $4`,
        [caller.workspace, id, cursor, limit + 1],
      );
      return pageOf(rows, limit, (key) => key);
    },
  ),

  route(
    {
      at: 'DELETE /v1/agents/{id}/keys/{key_id}',
      summary: 'Revoke an agent key',
      needs: ['turns:open'],
      answer: agentKeyView,
    },
    ({ context, caller, id, parameters }) =>
      audited(context, caller, async (changing) =>
        found((await revokeAgentKeys(changing, id, parameters.key_id ?? ''))[0], 'agent key'),
      ),
  ),
];
