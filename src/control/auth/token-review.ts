/** Authenticates a sidecar by checking its ServiceAccount token with the Kubernetes API server. */
import { readFile } from 'node:fs/promises';
import { decodeJwt } from 'jose';
import { LRUCache } from 'lru-cache';
import { Client } from 'undici';
import { z } from 'zod';
import type { Settings } from '../../config/schema.js';
import { digest } from '../../engine/digest.js';
import { TOKEN_AUDIENCE } from '../../protocol/messages.js';
import { ApiError } from '../responses/errors.js';

const TIMEOUT_MS = 5000;
/**
 * How long a review is cached, and so the longest that a token works after its pod has gone. The API server gets one
 * review in this time for each busy sidecar.
 */
const TRUST_MS = 60_000;

const reviewed = z.object({
  status: z.object({
    authenticated: z.boolean().default(false),
    audiences: z.array(z.string()).default([]),
    user: z.object({ username: z.string().optional() }).optional(),
  }),
});

function refused(): ApiError {
  return new ApiError(
    'proxy_auth_required',
    `Not sent: Kubernetes does not vouch for this sidecar. It needs a current ServiceAccount token for the audience "${TOKEN_AUDIENCE}".`,
  );
}

/**
 * Returns the expiry that the token claims, in milliseconds, without verifying it. Returns undefined if it is not a
 * JWT.
 */
export function expiryOf(token: string): number | undefined {
  try {
    return (decodeJwt(token).exp ?? 0) * 1000;
  } catch {
    return undefined;
  }
}

/** Asks the Kubernetes API server who owns a token, and caches the answer. */
export class TokenReview {
  readonly #cluster: Settings['kubernetes'];
  readonly #accounts = new LRUCache<string, string, string>({
    max: 50_000,
    ttl: TRUST_MS,
    ignoreFetchAbort: true,
    fetchMethod: (_hash, _stale, { context: token }) => this.#review(token),
  });

  constructor(cluster: Settings['kubernetes']) {
    this.#cluster = cluster;
  }

  /**
   * Returns `namespace/name`. Throws unless the token belongs to a ServiceAccount, has not expired and was issued for
   * our audience.
   */
  async serviceAccountOf(token: string): Promise<string> {
    if ((expiryOf(token) ?? 0) <= Date.now()) throw refused();
    return this.#accounts.forceFetch(digest(token), { context: token });
  }

  async #review(token: string): Promise<string> {
    const { authenticated, audiences, user } = await this.#ask(token).catch((cause: Error) => {
      throw new ApiError('kubernetes_unavailable', `The Kubernetes API could not review a token: ${cause.message}`);
    });
    const [, namespace, name] = /^system:serviceaccount:([^:]+):([^:]+)$/.exec(user?.username ?? '') ?? [];
    // Check the audience here. An authenticator that does not support audiences accepts a token without naming ours.
    if (!authenticated || !audiences.includes(TOKEN_AUDIENCE) || name === undefined) throw refused();
    return `${namespace}/${name}`;
  }

  async #ask(token: string): Promise<z.infer<typeof reviewed>['status']> {
    const { url, ca_file, token_file } = this.#cluster;
    // Read both files every time, because Kubernetes rotates them.
    const [ca, own] = await Promise.all([readFile(ca_file), readFile(token_file, 'utf8')]);
    const { origin, pathname } = new URL(`${url}/apis/authentication.k8s.io/v1/tokenreviews`);
    const client = new Client(origin, { connect: { ca } });
    try {
      const { statusCode, body } = await client.request({
        method: 'POST',
        path: pathname,
        headers: { authorization: `Bearer ${own.trim()}`, 'content-type': 'application/json' },
        body: JSON.stringify({ spec: { token, audiences: [TOKEN_AUDIENCE] } }),
        signal: AbortSignal.timeout(TIMEOUT_MS),
      });
      if (statusCode >= 300) throw new Error(`it answered ${statusCode}`);
      return reviewed.parse(await body.json()).status;
    } finally {
      await client.destroy();
    }
  }
}
