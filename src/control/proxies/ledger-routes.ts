/** The routes through which a separate proxy reaches the ledger. */
import type { FastifyInstance } from 'fastify';
import type { Logger } from 'pino';
import {
  isApproved,
  type Ledger,
  settleBatch,
  spendBatch,
  type SpendRequest,
  type SpendResult,
} from '../../protocol/ledger.js';
import { MAX_MESSAGE_BYTES, PROXY_ROUTES } from '../../protocol/messages.js';
import { parse } from '../http/route.js';
import { proxyOf, requireServes, whenClosed } from './callers.js';

export function serveLedger(app: FastifyInstance, ledger: Ledger, log: Logger): void {
  app.post(PROXY_ROUTES.spend, { bodyLimit: MAX_MESSAGE_BYTES }, async (request, reply) => {
    const { requests, ...agent } = parse(spendBatch, request.body);
    requireServes(proxyOf(request), agent);
    const hungUp = whenClosed(reply);
    let cause: string | undefined;
    const failed = (error: Error): SpendResult => ((cause = error.message), 'failed');
    const results = await Promise.all(requests.map((each) => ledger.spend(agent, each, hungUp).catch(failed)));
    if (cause) log.warn({ ...agent, cause }, 'a gated request could not be recorded');

    // A proxy that has hung up never sees these results, so it sends nothing, and their grants can be given back. That
    // holds only for what this very call committed: a gateway may have repeated the call, and that copy may have won.
    const giveBack = async ({ id, turn, proof }: SpendRequest, place: number): Promise<void> => {
      const result = results[place];
      if (Array.isArray(result) && result.every(isApproved))
        await ledger.settle({ id, turn, proof, outcome: 'not_sent' });
    };
    if (hungUp.aborted) await Promise.allSettled(requests.map(giveBack));
    return { results };
  });

  // Each settlement proves its own turn, so a sidecar can settle nobody else's request.
  app.post(PROXY_ROUTES.settle, async (request) => {
    await Promise.all(parse(settleBatch, request.body).settlements.map((each) => ledger.settle(each)));
    return {};
  });
}
