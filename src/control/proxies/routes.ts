import { timingSafeEqual } from 'node:crypto';
import type { FastifyInstance, FastifyRequest } from 'fastify';
import { digest } from '../../engine/digest.js';
import { PROXY_ROUTES, raiseRequest, tradeInRequest } from '../../engine/protocol.js';
import { raise } from '../approvals/raise.js';
import type { Context } from '../context.js';
import { ApiError } from '../http/errors.js';
import { parse } from '../http/route.js';
import { bearerOf } from '../people/callers.js';
import { tradeIn } from '../turns/turns.js';

/** The largest gated body that can be configured, in base64, and its head. */
const RAISE_LIMIT = 96 * 2 ** 20;

/** The routes that proxies use. A manifest holds policies' figures, so an agent's own credential opens none of them. */
export function serveProxies(app: FastifyInstance, context: Context, proxyKey: string): void {
  const expected = Buffer.from(digest(proxyKey));
  const onRequest = async ({ headers }: FastifyRequest): Promise<void> => {
    if (!timingSafeEqual(Buffer.from(digest(bearerOf(headers))), expected)) {
      throw new ApiError('unauthenticated', 'This route is for proxies, which show COUNTERSIGN_PROXY_KEY.');
    }
  };

  app.post(PROXY_ROUTES.tradeIn, { onRequest }, ({ body }) => tradeIn(context, parse(tradeInRequest, body).credential));
  app.post(PROXY_ROUTES.approvals, { onRequest, bodyLimit: RAISE_LIMIT }, ({ body }) =>
    raise(context, parse(raiseRequest, body)),
  );
  app.get<{ Params: { root: string } }>(`${PROXY_ROUTES.manifests}/:root`, { onRequest }, ({ params }) =>
    context.manifests.text(params.root),
  );
}
