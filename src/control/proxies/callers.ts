/** Works out which proxy is calling, and which agents it may act for. */
import { timingSafeEqual } from 'node:crypto';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import type { Logger } from 'pino';
import type { Sql } from '../../db/database.js';
import { digest } from '../../engine/digest.js';
import type { AgentName } from '../../protocol/messages.js';
import { describeMismatch, PROTOCOL_HEADER, PROTOCOL_VERSION, versionIn } from '../../protocol/version.js';
import { agentOfServiceAccount } from '../agents/service-accounts.js';
import { bearerOf } from '../auth/callers.js';
import { expiryOf } from '../auth/token-review.js';
import type { Context } from '../context.js';
import { ApiError } from '../responses/errors.js';

/** A proxy with the shared key serves every agent. A sidecar serves its ServiceAccount's, and no other. */
export type ProxyCaller = { kind: 'shared' } | ({ kind: 'sidecar'; serviceAccount: string } & AgentName);

export interface Admission {
  proxyKeys: string[];
  /** False until control has applied the operator's files. */
  isReady: () => boolean;
  log: Logger;
}

/** Has every route of `app` refuse a caller that is no proxy, or that speaks another version of the protocol. */
export function admitProxies(
  app: FastifyInstance,
  context: Context,
  sql: Sql,
  { proxyKeys, isReady, log }: Admission,
): void {
  app.decorateRequest('proxy');
  app.addHook('onRequest', async (request, reply) => {
    reply.header(PROTOCOL_HEADER, PROTOCOL_VERSION);
    // Before that, control would tell a good sidecar that it is unknown, and the sidecar would drop what it has cached.
    if (!isReady()) throw new ApiError('starting', 'Control is starting. Try again in a moment.');
    const proxy = await identifyProxy(context, sql, proxyKeys, bearerOf(request.headers));
    const version = versionIn(request.headers[PROTOCOL_HEADER]);
    if (version === PROTOCOL_VERSION) return request.setDecorator('proxy', proxy);
    const cause = describeMismatch({ proxy: version, control: PROTOCOL_VERSION });
    log.warn({ cause, proxy: proxy.kind === 'sidecar' ? proxy.serviceAccount : request.ip }, 'a proxy was refused');
    throw new ApiError('protocol_mismatch', `Refused, because ${cause}.`);
  });
}

export function proxyOf(request: FastifyRequest): ProxyCaller {
  return request.getDecorator<ProxyCaller>('proxy');
}

async function identifyProxy(context: Context, sql: Sql, proxyKeys: string[], bearer: string): Promise<ProxyCaller> {
  const shown = Buffer.from(digest(bearer));
  if (proxyKeys.some((key) => timingSafeEqual(shown, Buffer.from(digest(key))))) return { kind: 'shared' };
  if (expiryOf(bearer) === undefined) {
    throw new ApiError('unauthenticated', 'This route is for proxies, which show COUNTERSIGN_PROXY_KEY.');
  }

  const serviceAccount = await context.tokenReview?.serviceAccountOf(bearer);
  const agent = serviceAccount && (await agentOfServiceAccount(sql, serviceAccount));
  if (agent) return { kind: 'sidecar', serviceAccount, ...agent };
  throw new ApiError(
    'proxy_auth_required',
    `Not sent: no agent lists ${serviceAccount ?? "this pod's ServiceAccount"} under service_accounts in control's configuration.`,
  );
}

export function requireServes(proxy: ProxyCaller, { workspace, agent_id }: AgentName): void {
  if (proxy.kind === 'shared' || (proxy.workspace === workspace && proxy.agent_id === agent_id)) return;
  throw new ApiError(
    'proxy_auth_required',
    `Not sent: this credential is another agent's. In this pod, ${proxy.serviceAccount} decides the agent.`,
  );
}

/** Aborts if the proxy hangs up before it has been answered. */
export function whenClosed(reply: FastifyReply): AbortSignal {
  if (reply.raw.destroyed) return AbortSignal.abort();
  const closed = new AbortController();
  reply.raw.once('close', () => reply.raw.writableFinished || closed.abort());
  return closed.signal;
}
