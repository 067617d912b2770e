import { timingSafeEqual } from 'node:crypto';
import { digest } from '../../engine/digest.js';
import { agentOfServiceAccount } from '../agents/service-accounts.js';
import { expiryOf } from '../auth/token-review.js';
import type { Context } from '../context.js';
import { ApiError } from '../responses/errors.js';

interface AgentName {
  workspace: string;
  agent_id: string;
}

/** A proxy with the shared key serves every agent. A sidecar serves its ServiceAccount's, and no other. */
export type ProxyCaller = { kind: 'shared' } | ({ kind: 'sidecar'; serviceAccount: string } & AgentName);

export async function identifyProxy(context: Context, proxyKeys: string[], bearer: string): Promise<ProxyCaller> {
  const shown = Buffer.from(digest(bearer));
  if (proxyKeys.some((key) => timingSafeEqual(shown, Buffer.from(digest(key))))) return { kind: 'shared' };
  if (expiryOf(bearer) === undefined) {
    throw new ApiError('unauthenticated', 'This route is for proxies, which show COUNTERSIGN_PROXY_KEY.');
  }

  const serviceAccount = await context.tokenReview?.serviceAccountOf(bearer);
  const agent = serviceAccount && (await agentOfServiceAccount(context.database, serviceAccount));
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
