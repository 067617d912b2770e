/**
 * Manages runs: agent keys that are valid only while a holder keeps renewing them, so that killing the holder ends the
 * run.
 */
import { once } from 'node:events';
import { z } from 'zod';
import { strict } from '../../config/value-schemas.js';
import { one, type Sql } from '../../db/database.js';
import { digest } from '../../engine/digest.js';
import { newSecret } from '../../engine/ids.js';
import type { Manifest } from '../../engine/manifest/manifest.js';
import { bearerOf } from '../auth/callers.js';
import type { Context } from '../context.js';
import { openRoute, route, type Route } from '../http/route.js';
import { ApiError } from '../responses/errors.js';
import { type MoneyColumns, moneyFrom, moneyView } from '../responses/views.js';
import { makeAgentKey, revokeAgentKeys } from '../storage/agent-keys.js';
import { audited, type Change } from '../storage/audited.js';
import { isSuspended } from '../suspensions/enforce.js';
import { requestedBy } from '../storage/requesters.js';
import { asOpener } from '../turns/openers.js';

/** How long each hold request stays open. It is short, so that a server which is shutting down barely waits for one. */
const HOLD_MS = 2000;
/** The key lapses after this if its holder disappears without closing the connection, as when its machine fails. */
const LAPSES_AFTER = '30 seconds';

const suspended = z
  .boolean()
  .describe('Whether the agent is suspended, so that the proxy refuses all of its requests.');

const runView = z.object({
  id: z.string().describe("The key's id."),
  key: z.string(),
  workspace: z.string(),
  agent_id: z.string(),
  hosts: z.array(z.string()).describe('All that the agent may reach, as patterns.'),
  tcp_hosts: z.array(z.string()).describe('Those of them that it reaches with any protocol.'),
  suspended,
  holder_token: z.string().describe('The bearer for holding and ending this run. It is not for the agent.'),
  proxy: z
    .object({ port: z.int(), ca_bundle: z.string() })
    .nullable()
    .describe('The proxy in the same process as control, if there is one.'),
});
export type Run = z.infer<typeof runView>;

const waitingView = z.object({
  suspended,
  approvals: z.array(
    z.object({
      id: z.string(),
      requires: z.string(),
      skill_id: z.string().nullable(),
      host: z.string(),
      method: z.string(),
      path: z.string(),
      money: moneyView.nullable(),
      url: z.string(),
    }),
  ),
});
export type Waiting = z.infer<typeof waitingView>;

interface HeldKey {
  id: string;
  workspace: string;
  agent_id: string;
}

interface RunOptions {
  /** Only the operator's own command line may set this, because an API key must not be able to widen an agent. */
  learns?: boolean | undefined;
  requested_by?: string | null | undefined;
}

export async function startRun(
  context: Context,
  changing: Change,
  agentId: string,
  options: RunOptions = {},
): Promise<Run> {
  const { learns = false, requested_by } = options;
  const proxy = (await context.ownProxy()) ?? null;
  if (proxy === 'starting') throw new ApiError('starting', 'The server is starting. Try again in a moment.');
  const { id, key } = await makeAgentKey(changing, agentId, `countersign run${learns ? ' --learn' : ''}`, requested_by);
  const token = newSecret('csr');
  await changing.sql.query(
    'update agent_keys set holder_hash = $2, lapses_at = clock() + $3::interval, learns = $4 where id = $1',
    [id, digest(token), LAPSES_AFTER, learns],
  );
  const { workspace, sql } = changing;
  const { body } = await one(
    sql.query<{ body: string }>(
      'select manifest_text(root) as body from current_manifests where workspace = $1 and agent_id = $2',
      [workspace, agentId],
    ),
  );
  const { hosts, tcp_hosts = [] } = JSON.parse(body) as Manifest;
  const agent = { workspace, agent_id: agentId };
  return { id, key, ...agent, hosts, tcp_hosts, suspended: await isSuspended(sql, agent), holder_token: token, proxy };
}

/**
 * Renews the key, even if it has lapsed, so that a run survives a restart of control or a laptop's sleep. A revoked key
 * is not renewed.
 */
async function holdFor(sql: Sql, id: string, token: string, interval: string): Promise<HeldKey> {
  const [key] = await sql.query<HeldKey>(
    `update agent_keys set lapses_at = clock() + $3::interval where id = $1 and holder_hash = $2 and revoked_at is null
     returning id, workspace, agent_id`,
    [id, digest(token), interval],
  );
  if (key) return key;
  throw new ApiError('unauthenticated', "This run has ended, or this is not its holder's token.");
}

async function waitingIn({ database, publicUrl }: Context, key: HeldKey): Promise<Waiting> {
  const rows = await database.query<MoneyColumns & Omit<Waiting['approvals'][number], 'money' | 'url'>>(
    `select a.id, a.requires, a.skill_id, a.host, a.method, a.path, a.amount, a.currency, a.minor_units
     from approvals a join turns t on t.id = coalesce(a.last_turn_id, a.turn_id)
     where a.workspace = $2 and a.agent_id = $3 and a.status = 'open' and a.expires_at > clock() and t.key_id = $1
     order by a.seq`,
    [key.id, key.workspace, key.agent_id],
  );
  const approvals = rows.map((row) => ({
    id: row.id,
    requires: row.requires,
    skill_id: row.skill_id,
    host: row.host,
    method: row.method,
    path: row.path,
    money: moneyFrom(row),
    url: `${publicUrl()}/approvals/${row.id}?workspace=${key.workspace}`,
  }));
  return { approvals, suspended: await isSuspended(database, key) };
}

export const runRoutes: Route[] = [
  route(
    {
      at: 'POST /v1/agents/{id}/runs',
      summary: 'Start a run: make an agent key that stands only while it is held',
      needs: ['turns:open'],
      body: strict({ requested_by: requestedBy }),
      answer: runView,
      status: 201,
    },
    ({ context, caller, id, body }) => asOpener(context, caller, (changing) => startRun(context, changing, id, body)),
  ),

  openRoute(
    {
      at: 'POST /v1/runs/{id}/hold',
      summary: "Hold a run's key for two seconds, and learn which of its approvals wait. Hanging up lets the key lapse",
      answer: waitingView,
    },
    async ({ context, id, request, reply }) => {
      const token = bearerOf(request.headers);
      const hangsUp = once(reply.raw, 'close', { signal: AbortSignal.timeout(HOLD_MS) }).then(
        () => true,
        () => false,
      );
      const key = await holdFor(context.database, id, token, LAPSES_AFTER);
      if ((await hangsUp) || request.socket.destroyed) await holdFor(context.database, id, token, '0');
      return waitingIn(context, key);
    },
  ),

  openRoute(
    { at: 'POST /v1/runs/{id}/end', summary: 'End a run, and revoke its key', answer: waitingView },
    async ({ context, id, request }) => {
      const key = await holdFor(context.database, id, bearerOf(request.headers), '0');
      const actor = { kind: 'key', id, name: `A run of ${key.agent_id}` } as const;
      await audited(context, { workspace: key.workspace, actor }, (changing) =>
        revokeAgentKeys(changing, key.agent_id, id),
      );
      return waitingIn(context, key);
    },
  ),
];
