/** A request's way through the proxy. The numbered steps are those of docs/architecture.md. */
import { requireReach } from '../engine/matching/tunnels.js';
import { hostOf } from '../engine/network/hosts.js';
import { Refusal } from '../engine/refusal.js';
import type { RequestHead } from '../engine/request/head.js';
import { OWN_HOST } from '../protocol/messages.js';
import { type Asking, askPerson } from './authorize/approvals.js';
import { judge, type Passed } from './authorize/authorize.js';
import type { AuthorizeServices } from './authorize/services.js';
import type { Turn } from './control/turn-cache.js';
import { Mask } from './credentials/response-redactor.js';
import type { Connections } from './downstream/connection-limits.js';
import type { Exchange } from './downstream/exchange.js';
import { credentialOf, readHead } from './downstream/request-head.js';
import { answerOwnHost, noticesAnswer } from './internal-api.js';
import type { Notices } from './notices.js';
import type { Refused } from './refusals/dialects/dialect.js';
import { answerInDialect } from './refusals/dialects/index.js';
import { type Answer, answerTo, clientLeft } from './refusals/responses.js';
import type { Story } from './request-context.js';
import { forward } from './upstream/http.js';
import { failedSending, type Sending } from './upstream/send-result.js';
import { forwardTunnel } from './upstream/tunnel.js';
import { forwardWebSocket } from './upstream/websocket.js';

/** The long-lived parts of the proxy, which every request shares. */
export interface Services extends AuthorizeServices {
  isSidecar: boolean;
  connections: Connections;
  notices: Notices;
}

/** Never throws. Whatever goes wrong before step 7 ends in a refusal, with nothing sent. */
export async function handle(parts: Services, exchange: Exchange): Promise<Story> {
  const story: Story = { decision: 'refused' };
  try {
    await follow(parts, exchange, story);
  } catch (cause) {
    const message = 'Countersign failed while handling this request. Its log has the cause.';
    story.refusal = cause instanceof Refusal ? cause : new Refusal('internal_error', message, {}, { cause });
    story.decidedInMs ??= performance.now() - exchange.startedAt;
    story.status = write(exchange, await answerRefusal(parts, exchange, story, story.refusal));
  }
  return story;
}

async function follow(parts: Services, exchange: Exchange, story: Story): Promise<void> {
  // 1. Who
  const credential = exchange.tunnel?.credential ?? credentialOf(exchange.request, parts.isSidecar);
  if (exchange.request.url === `http://${OWN_HOST}/notices`) {
    story.isRoutine = true;
    return void write(exchange, noticesAnswer(parts.notices, credential));
  }
  const turn = (story.turn = await parts.turns.current(credential, exchange.connection.remoteAddress));
  const head = (story.head = readHead(exchange));
  const asking: Asking = { exchange, credential, story, answered: [] };
  try {
    await parts.connections.serve(exchange, turn.agent, () => serve(parts, asking, head, turn));
  } catch (error) {
    if (error instanceof Refusal && error.code === 'host_not_allowed')
      parts.notices.add(credential, { kind: error.code, host: hostOf(head.origin) });
    throw error;
  }
}

async function serve(parts: Services, asking: Asking, head: RequestHead, turn: Turn): Promise<void> {
  const { exchange, credential, story } = asking;
  if (head.origin.hostname === OWN_HOST) {
    story.decidedInMs = performance.now() - exchange.startedAt;
    story.status = write(exchange, await answerOwnHost(parts, { exchange, credential, turn }, head));
    story.decision = 'ungated';
    return;
  }

  const passed = await pass(parts, asking, head, turn);

  // 7. Send
  story.decision = passed.kind;
  story.decidedInMs ??= performance.now() - exchange.startedAt;
  exchange.recheck = async () => requireReach((await parts.turns.current(credential)).manifest, head);
  const sending = await send(parts, exchange, turn.agent, passed);
  const settled = passed.entry && parts.recorder.settle(passed.entry, sending);
  if (sending.outcome === 'sent') return void (story.status = sending.status);
  // A grant must be usable again before the agent hears that it may try again.
  await settled;
  throw sending.refusal;
}

/** Returns only for a request that may go out, and has been recorded if it is gated. */
async function pass(parts: Services, asking: Asking, head: RequestHead, known: Turn): Promise<Passed> {
  const { exchange, credential, story } = asking;

  // 2 to 6. Before refusing, once more under a newer manifest if there is one: a new policy or turn may say yes.
  let turn = known;
  let judgement = await judge(parts, exchange, head, turn, story);
  if (judgement.kind === 'unsatisfied' || judgement.kind === 'ruled_out') {
    turn = story.turn = await parts.turns.renewed(credential);
    if (turn.claims.root !== known.claims.root || turn.claims.sub !== known.claims.sub)
      judgement = await judge(parts, exchange, head, turn, story);
  }
  if (judgement.kind === 'ruled_out') throw judgement.refusal;
  if (judgement.kind !== 'unsatisfied') return judgement;

  // 8. Or ask. An answer lets nothing out by itself: the request is judged afresh, as things then stand.
  await askPerson(parts, asking, turn, judgement);
  return pass(parts, asking, head, (story.turn = await parts.turns.renewed(credential)));
}

async function send(
  parts: Services,
  exchange: Exchange,
  agent: string,
  { outgoing, payload }: Passed,
): Promise<Sending> {
  const { head, secrets } = outgoing;
  const mask = secrets.length > 0 ? new Mask(secrets) : undefined;
  try {
    parts.bodies.keepForSending(exchange);
    const body = await payload();
    const upstream = await parts.upstreams.reach(head, agent, exchange.connection);
    if (exchange.isOver) return failedSending(head, clientLeft(), false);
    if (exchange.kind === 'tunnel') return forwardTunnel(exchange, head, upstream);
    return head.websocket
      ? forwardWebSocket(exchange, head, upstream, mask)
      : forward(exchange, head, body, upstream, mask);
  } catch (error) {
    if (error instanceof Refusal) return { outcome: 'not_sent', refusal: error };
    throw error;
  }
}

async function answerRefusal(
  parts: Services,
  exchange: Exchange,
  { head, turn }: Story,
  refusal: Refusal,
): Promise<Answer> {
  const ordinary = answerTo(refusal, exchange.tunnel !== undefined);
  if (!head || exchange.kind === 'websocket' || ordinary.status === 407) return ordinary;
  const body = await parts.bodies.of(exchange)?.catch(() => undefined);
  const rpcCalls: Refused['rpcCalls'] = async () =>
    turn && body && parts.readers.rpcCalls(turn.agent, body).catch(() => undefined);
  return answerInDialect(ordinary, { refusal, head, body, rpcCalls }, turn?.manifest);
}

function write(exchange: Exchange, { status, phrase, headers, body }: Answer): number {
  if (exchange.response.headersSent) exchange.cut();
  else if (!exchange.isOver) exchange.response.writeHead(status, phrase, headers.flat()).end(body);
  return status;
}
