/** Takes one request from its head to its response. `runSteps` has the numbered steps of docs/architecture.md. */
import { credentialsFor, withoutPlaceholders } from '../engine/matching/credentials.js';
import { gatedSkillsAt, type GateMatch, matchGates } from '../engine/matching/gates.js';
import { passingTrailers } from '../engine/matching/trailers.js';
import { requireReach } from '../engine/matching/tunnels.js';
import { hostOf } from '../engine/network/hosts.js';
import { agentSuspended, Refusal } from '../engine/refusal.js';
import { grpcLabelOf } from '../engine/request/grpc-head.js';
import { type Header, type RequestHead, splitTarget } from '../engine/request/head.js';
import { INTERNAL_HOST } from '../protocol/messages.js';
import type { ResponseReader } from './answers/body-watcher.js';
import { judgeFor } from './answers/judges.js';
import { refuseOrRetry } from './authorize/approvals.js';
import { type Allowed, checkDestination, decide, record } from './authorize/authorize.js';
import type { PendingRequest } from './authorize/pending-request.js';
import { type ReadBody, readRequest } from './authorize/read-request.js';
import type { AuthorizeServices } from './authorize/services.js';
import { addCredentials, type ReadyCredential, needsWholeBody } from './credentials/apply.js';
import { placeholderTokenFor } from './credentials/placeholder-token.js';
import { ResponseRedactor } from './credentials/response-redactor.js';
import type { ConnectionLimits } from './downstream/connection-limits.js';
import type { Exchange } from './downstream/exchange.js';
import { credentialOf, readHead, requireClearMethod } from './downstream/request-head.js';
import { NOTICES_URL, respondItself, serveInternalApi, serveNotices } from './internal-api.js';
import type { Notices } from './notices.js';
import type { Refused } from './refusals/dialects/dialect.js';
import { answerInDialect, hasDialect } from './refusals/dialects/index.js';
import { asGrpcStatus } from './refusals/grpc-status.js';
import { clientLeft, type OwnResponse, refusalResponse } from './refusals/responses.js';
import type { RequestContext } from './request-context.js';
import { requireNotSuspended } from './suspension.js';
import { forwardHttp } from './upstream/http.js';
import { afterReads } from './io/after-reads.js';
import { outgoingOf } from './io/outgoing.js';
import { failedSend, type SendResult } from './upstream/send-result.js';
import { forwardTunnel } from './upstream/tunnel.js';
import { forwardUpgrade } from './upstream/upgrade.js';

/** The long-lived services that all requests share. */
export interface Services extends AuthorizeServices {
  isSidecar: boolean;
  connections: ConnectionLimits;
  notices: Notices;
}

/** A failure at any step becomes a refusal. If it comes before step 7, nothing has been sent upstream. */
export async function handle(services: Services, exchange: Exchange): Promise<RequestContext> {
  const context: RequestContext = { decision: 'refused' };
  try {
    // By then a small body has been read too, and can leave in one write with its head.
    await afterReads();
    await runSteps(services, exchange, context);
  } catch (cause) {
    const message = 'Countersign failed while handling this request. Its log has the cause.';
    context.refusal = cause instanceof Refusal ? cause : new Refusal('internal_error', message, {}, { cause });
  }
  // An interrupted step fails as it would if the client had left.
  if (context.wasInterrupted && context.refusal?.code !== 'agent_suspended') {
    if (context.refusal) context.refusal = agentSuspended();
    else exchange.abort();
  }
  // Once upstream's response has begun, the only way to end it is to close the connection.
  exchange.onSuspended = context.refusal ? undefined : () => exchange.abort();
  if (context.isCounted) services.connections.endRequest(exchange);
  if (context.refusal) await respondWithRefusal(services, exchange, context, context.refusal);
  return context;
}

async function runSteps(services: Services, exchange: Exchange, context: RequestContext): Promise<void> {
  // 1. Identify: find the agent and its turn. The proxy answers requests for its internal host itself.
  const credential = exchange.tunnel?.credential ?? credentialOf(exchange.head, services.isSidecar);
  if (exchange.head.target === NOTICES_URL) return serveNotices(services.notices, credential, exchange, context);
  const request = await identify(services, exchange, context, credential);
  if (request.head.origin.hostname === INTERNAL_HOST) return serveInternalApi(services, request);

  for (;;) {
    // The agent must not be suspended. Step 8 can bring a newer turn, so each pass checks.
    requireNotSuspended(services, request);

    // The proxy holds the real token of an OAuth credential, so it answers the agent's request for one itself.
    const placeholder = placeholderTokenFor(request.turn.manifest, request.head);
    if (placeholder) return respondItself(request, placeholder);

    // 2. Check the host: it must be allowed, and so must its addresses. Then get the credentials that go to it.
    await checkDestination(services, request);
    const due = credentialsFor(request.turn.manifest, request.head);
    const credentials = due.length > 0 ? await services.secrets.ready(due) : [];
    const head = withoutPlaceholders(due, request.head);

    // 3. Match gates: find those in the manifest that apply to this request.
    requireClearMethod(exchange.head, request.turn.manifest, head.origin);
    const match = matchGates(request.turn.manifest, head);

    // 4. Read: parse the request into one call for each gate and operation.
    const read = await readRequest(services, request, head, match, needsWholeBody(credentials, { request, match }));
    if (!read) {
      request.turn = context.turn = await services.turns.current(credential);
      continue;
    }

    // A client that closes its sending half may have left, and a gated request is never sent for one that has.
    if (read.calls.length > 0) exchange.onHalfClose(() => exchange.interrupt());

    // 5. Decide: run the spend rules and the policies.
    const decided = decide(request, head, read.calls);

    // 6. Record: the ledger uses a grant or a cap, and writes the record.
    const verdict = decided.kind === 'to_record' ? await record(services, request, decided) : decided;

    // 7. Send: add the credentials, forward the request, and stream the response back.
    if (verdict.kind === 'allowed')
      return await send(services, request, verdict, { head, match, credentials, ...read });

    // 8. Or ask: this throws, unless a newer manifest or a person's answer calls for another pass.
    await refuseOrRetry(services, request, verdict);
  }
}

/** Step 1. Looks up the credential's turn, validates the head, and counts the request against the agent's share. */
async function identify(
  { turns, connections }: Services,
  exchange: Exchange,
  context: RequestContext,
  credential: string,
): Promise<PendingRequest> {
  context.credential = credential;
  const turn = (context.turn = await turns.current(credential, exchange.connection.remoteAddress));
  const head = (context.head = readHead(exchange));
  connections.beginRequest(exchange, turn.agent);
  context.isCounted = true;
  return { exchange, context, credential, head, turn, isRepeatAfterRefresh: false, answered: [] };
}

/** What steps 2 to 4 made of a request. `head` is the one that its gates saw. */
interface Sendable extends ReadBody {
  head: RequestHead;
  match: GateMatch;
  credentials: ReadyCredential[];
}

/** Step 7. Returns once upstream's status is known, and has the ledger write the outcome. */
async function send(
  services: Services,
  request: PendingRequest,
  { decision, entry }: Allowed,
  sendable: Sendable,
): Promise<void> {
  const { match, bytes } = sendable;
  const { exchange, context, credential, head, turn } = request;
  context.decision = decision;
  context.decidedInMs ??= performance.now() - exchange.startedAt;
  exchange.recheck = async () => {
    const latest = await services.turns.current(credential);
    if (services.turns.isSuspended(latest)) throw agentSuspended();
    requireReach(latest.manifest, head);
  };
  const reader = entry
    ? judgeFor(turn.manifest, match, entry)
    : bytes && services.names.readerFor(turn, head.origin, match, bytes);
  const result = await forward(services, request, sendable, reader, entry !== undefined);
  const settled = entry && services.ledger.settle(entry, result);
  if (result.outcome === 'sent' && result.status === 401) services.secrets.noteRejected(sendable.credentials);
  if (result.outcome === 'sent') return void (context.status = result.status);
  // The ledger must have given the grant back before the agent is told that it may try again.
  await settled;
  throw context.wasInterrupted ? agentSuspended(result.outcome === 'unknown') : result.refusal;
}

async function forward(
  { bodies, upstreams }: Services,
  request: PendingRequest,
  { head, match, credentials, payload }: Sendable,
  reader: ResponseReader | undefined,
  isGated: boolean,
): Promise<SendResult> {
  const { exchange, turn } = request;
  const { upgrade } = exchange;
  try {
    if (bodies.of(exchange)) bodies.keepForSending(exchange);
    // Servers decode bytes outside ASCII differently, so they stay percent-encoded wherever a path decides anything.
    const { rawTarget } = exchange.head;
    const isRaw = rawTarget && !isGated && credentials.length + gatedSkillsAt(turn.manifest, head.origin).length === 0;
    const plain = outgoingOf(
      isRaw ? { ...head, ...splitTarget(rawTarget) } : head,
      await payload(),
      exchange.body.isRead,
    );
    const outgoing = credentials.length > 0 ? await addCredentials(credentials, plain, { request, match }) : plain;
    const redactor = outgoing.masked && new ResponseRedactor(outgoing.masked);
    const upstream = await upstreams.reach(outgoing, turn.agent, exchange.connection);
    if (exchange.isOver) return failedSend(head, clientLeft(), false);
    if (upgrade?.to === 'protocol') return forwardUpgrade(exchange, upgrade, outgoing, upstream, redactor);
    if (upgrade) return forwardTunnel(exchange, upgrade, head, upstream);
    const passing = (trailers: Header[]): Header[] =>
      isGated ? [] : passingTrailers(turn.manifest, head, outgoing.head.headers, trailers);
    return forwardHttp({ exchange, outgoing, upstream, redactor, reader, isGated, passing });
  } catch (error) {
    if (error instanceof Refusal) return { outcome: 'not_sent', refusal: error };
    throw error;
  }
}

async function respondWithRefusal(
  services: Services,
  exchange: Exchange,
  context: RequestContext,
  refusal: Refusal,
): Promise<void> {
  const { credential, head } = context;
  if (refusal.code === 'host_not_allowed' && credential !== undefined && head)
    services.notices.add(credential, { kind: refusal.code, host: hostOf(head.origin) });
  context.decidedInMs ??= performance.now() - exchange.startedAt;
  const response = await responseFor(services, exchange, context, refusal);
  exchange.respond(response);
  context.status = response.status;
}

/** Words a refusal in the client's dialect, if it has one. */
async function responseFor(
  { bodies, readers }: Services,
  exchange: Exchange,
  { head, turn }: RequestContext,
  refusal: Refusal,
): Promise<OwnResponse> {
  const ordinary = refusalResponse(refusal, exchange.tunnel !== undefined);
  // A dialect may use status 200, which would tell the client that its CONNECT succeeded.
  if (head?.method === 'CONNECT') return ordinary;
  const grpcLabel = grpcLabelOf(exchange.head.headers);
  if (grpcLabel && ordinary.status !== 407) return asGrpcStatus(ordinary, refusal, grpcLabel);
  if (!head || ordinary.status === 407) return ordinary;
  // A suspended agent is refused before step 4 reads its body, which a dialect may need: MCP's has the call's id.
  const mustRead = refusal.code === 'agent_suspended' && !exchange.isOver && turn && hasDialect(head, turn.manifest);
  const reading = bodies.of(exchange) ?? (mustRead ? bodies.buffer(exchange, turn.agent) : undefined);
  const body = bodies.standInFor(exchange) ?? (await reading?.catch(() => undefined));
  const rpcCalls: Refused['rpcCalls'] = async () =>
    turn && body && readers.rpcCalls(turn.agent, body).catch(() => undefined);
  return answerInDialect(ordinary, { refusal, head, body, rpcCalls }, turn?.manifest);
}
