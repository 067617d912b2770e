import type { FastifyInstance, FastifyRequest } from 'fastify';
import {
  answersRequest,
  cancelRequest,
  OWN_POD,
  PROXY_ROUTES,
  raiseRequest,
  refreshRequest,
} from '../../protocol/messages.js';
import { raise } from '../approvals/raise.js';
import { AnswerWatch, noteCancellations } from '../approvals/watch.js';
import { bearerOf } from '../auth/callers.js';
import type { Context } from '../context.js';
import { parse } from '../http/route.js';
import { activeTurn, refreshKeyTurn, refreshTurn } from '../turns/turns.js';
import { identifyProxy, type ProxyCaller, requireServes } from './callers.js';

/** Room for the most that is shown of one request, twice over and with every character escaped. */
const RAISE_LIMIT = 8 * 2 ** 20;

/** The routes that proxies use. A manifest holds policies' figures, so an agent's own credential opens none of them. */
export function serveProxies(app: FastifyInstance, context: Context, proxyKeys: string[]): void {
  app.decorateRequest('proxy');
  const onRequest = async (request: FastifyRequest): Promise<void> =>
    request.setDecorator('proxy', await identifyProxy(context, proxyKeys, bearerOf(request.headers)));
  const proxyOf = (request: FastifyRequest): ProxyCaller => request.getDecorator<ProxyCaller>('proxy');

  app.post(PROXY_ROUTES.refresh, { onRequest }, async (request) => {
    const proxy = proxyOf(request);
    const { credential } = parse(refreshRequest, request.body);
    if (proxy.kind === 'shared') return refreshTurn(context, credential);
    if (credential === OWN_POD) return refreshKeyTurn(context, proxy.serviceAccount);
    const refreshed = await refreshTurn(context, credential);
    requireServes(proxy, await activeTurn(context.database, refreshed.id));
    return refreshed;
  });

  app.post(PROXY_ROUTES.approvals, { onRequest, bodyLimit: RAISE_LIMIT }, async (request) => {
    const wanted = parse(raiseRequest, request.body);
    const { sub, root } = await context.tokens.verify(wanted.token);
    const turn = await activeTurn(context.database, sub);
    requireServes(proxyOf(request), turn);
    return raise(context, turn, await context.manifests.get(root), wanted);
  });

  const watch = new AnswerWatch(context.database);
  app.addHook('preClose', async () => watch.close());
  app.post(PROXY_ROUTES.answers, { onRequest }, (request, reply) => {
    const question = parse(answersRequest, request.body);
    requireServes(proxyOf(request), question);
    const left = new AbortController();
    reply.raw.once('close', () => left.abort());
    return watch.wait(question, left.signal);
  });

  app.post(PROXY_ROUTES.cancellations, { onRequest }, async (request) => {
    const cancelled = parse(cancelRequest, request.body);
    requireServes(proxyOf(request), cancelled);
    await noteCancellations(context.database, cancelled);
    return {};
  });

  app.get<{ Params: { root: string } }>(`${PROXY_ROUTES.manifests}/:root`, { onRequest }, async (request) => {
    requireServes(proxyOf(request), await context.manifests.get(request.params.root));
    return context.manifests.text(request.params.root);
  });
}
