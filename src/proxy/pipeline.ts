/** A request's way through the proxy. The numbered steps are those of docs/architecture.md. */
import { requireReach } from '../engine/matching/tunnels.js';
import { hostOf } from '../engine/network/hosts.js';
import { Refusal } from '../engine/refusal.js';
import type { RequestHead } from '../engine/request/head.js';
import { INTERNAL_HOST } from '../protocol/messages.js';
import { type PendingRequest, requestApproval } from './authorize/approvals.js';
import { authorize, type Authorized } from './authorize/authorize.js';
import type { AuthorizeServices } from './authorize/services.js';
import type { Turn } from './control/turn-cache.js';
import { ResponseRedactor } from './credentials/response-redactor.js';
import type { ConnectionLimits } from './downstream/connection-limits.js';
import type { Exchange } from './downstream/exchange.js';
import { credentialOf, readHead } from './downstream/request-head.js';
import { answerInternalApi, noticesAnswer } from './internal-api.js';
import type { Notices } from './notices.js';
import type { Refused } from './refusals/dialects/dialect.js';
import { answerInDialect } from './refusals/dialects/index.js';
import { clientLeft, type OwnResponse, refusalResponse } from './refusals/responses.js';
import type { RequestContext } from './request-context.js';
import { forwardHttp } from './upstream/http.js';
import { failedSend, type SendResult } from './upstream/send-result.js';
import { forwardTunnel } from './upstream/tunnel.js';
import { forwardWebSocket } from './upstream/websocket.js';

/** The long-lived parts of the proxy, which every request shares. */
export interface Services extends AuthorizeServices {
  isSidecar: boolean;
  connections: ConnectionLimits;
  notices: Notices;
}

/** Never throws. Whatever goes wrong before step 7 ends in a refusal, with nothing sent. */
export async function handle(services: Services, exchange: Exchange): Promise<RequestContext> {
  const context: RequestContext = { decision: 'refused' };
  try {
    await follow(services, exchange, context);
  } catch (cause) {
    const message = 'Countersign failed while handling this request. Its log has the cause.';
    context.refusal = cause instanceof Refusal ? cause : new Refusal('internal_error', message, {}, { cause });
    context.decidedInMs ??= performance.now() - exchange.startedAt;
    context.status = write(exchange, await answerRefusal(services, exchange, context, context.refusal));
  }
  return context;
}

async function follow(services: Services, exchange: Exchange, context: RequestContext): Promise<void> {
  // 1. Who
  const credential = exchange.tunnel?.credential ?? credentialOf(exchange.request, services.isSidecar);
  if (exchange.request.url === `http://${INTERNAL_HOST}/notices`) {
    context.isRoutine = true;
    return void write(exchange, noticesAnswer(services.notices, credential));
  }
  const turn = (context.turn = await services.turns.current(credential, exchange.connection.remoteAddress));
  const head = (context.head = readHead(exchange));
  const pending: PendingRequest = { exchange, credential, context, answered: [] };
  try {
    await services.connections.serve(exchange, turn.agent, () => serve(services, pending, head, turn));
  } catch (error) {
    if (error instanceof Refusal && error.code === 'host_not_allowed')
      services.notices.add(credential, { kind: error.code, host: hostOf(head.origin) });
    throw error;
  }
}

async function serve(services: Services, pending: PendingRequest, head: RequestHead, turn: Turn): Promise<void> {
  const { exchange, credential, context } = pending;
  if (head.origin.hostname === INTERNAL_HOST) {
    context.decidedInMs = performance.now() - exchange.startedAt;
    context.status = write(exchange, await answerInternalApi(services, { exchange, credential, turn }, head));
    context.decision = 'ungated';
    return;
  }

  const authorized = await pass(services, pending, head, turn);

  // 7. Send
  context.decision = authorized.kind;
  context.decidedInMs ??= performance.now() - exchange.startedAt;
  exchange.recheck = async () => requireReach((await services.turns.current(credential)).manifest, head);
  const sent = await send(services, exchange, turn.agent, authorized);
  const settled = authorized.entry && services.ledger.settle(authorized.entry, sent);
  if (sent.outcome === 'sent') return void (context.status = sent.status);
  // A grant must be usable again before the agent hears that it may try again.
  await settled;
  throw sent.refusal;
}

/** Returns only for a request that may go out, and has been recorded if it is gated. */
async function pass(services: Services, pending: PendingRequest, head: RequestHead, known: Turn): Promise<Authorized> {
  const { exchange, credential, context } = pending;

  // 2 to 6. Before refusing, once more under a newer manifest if there is one: a new policy or turn may say yes.
  let turn = known;
  let result = await authorize(services, exchange, head, turn, context);
  if (result.kind === 'unsatisfied' || result.kind === 'ruled_out') {
    turn = context.turn = await services.turns.renewed(credential);
    if (turn.claims.root !== known.claims.root || turn.claims.sub !== known.claims.sub)
      result = await authorize(services, exchange, head, turn, context);
  }
  if (result.kind === 'ruled_out') throw result.refusal;
  if (result.kind !== 'unsatisfied') return result;

  // 8. Or ask. An answer lets nothing out by itself: the request is judged afresh, as things then stand.
  await requestApproval(services, pending, turn, result);
  return pass(services, pending, head, (context.turn = await services.turns.renewed(credential)));
}

async function send(
  services: Services,
  exchange: Exchange,
  agent: string,
  { outgoing, payload }: Authorized,
): Promise<SendResult> {
  const { head, secrets } = outgoing;
  const redactor = secrets.length > 0 ? new ResponseRedactor(secrets) : undefined;
  try {
    services.bodies.keepForSending(exchange);
    const body = await payload();
    const upstream = await services.upstreams.reach(head, agent, exchange.connection);
    if (exchange.isOver) return failedSend(head, clientLeft(), false);
    if (exchange.kind === 'tunnel') return forwardTunnel(exchange, head, upstream);
    return head.websocket
      ? forwardWebSocket(exchange, head, upstream, redactor)
      : forwardHttp(exchange, head, body, upstream, redactor);
  } catch (error) {
    if (error instanceof Refusal) return { outcome: 'not_sent', refusal: error };
    throw error;
  }
}

async function answerRefusal(
  services: Services,
  exchange: Exchange,
  { head, turn }: RequestContext,
  refusal: Refusal,
): Promise<OwnResponse> {
  const ordinary = refusalResponse(refusal, exchange.tunnel !== undefined);
  if (!head || exchange.kind === 'websocket' || ordinary.status === 407) return ordinary;
  const body = await services.bodies.of(exchange)?.catch(() => undefined);
  const rpcCalls: Refused['rpcCalls'] = async () =>
    turn && body && services.readers.rpcCalls(turn.agent, body).catch(() => undefined);
  return answerInDialect(ordinary, { refusal, head, body, rpcCalls }, turn?.manifest);
}

function write(exchange: Exchange, { status, phrase, headers, body }: OwnResponse): number {
  if (exchange.response.headersSent) exchange.cut();
  else if (!exchange.isOver) exchange.response.writeHead(status, phrase, headers.flat()).end(body);
  return status;
}
