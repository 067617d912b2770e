/** Step 8 of a request's way: asking a person, and waiting for the answer where the agent wants to. */
import { rpcKeysOf } from '../../engine/calls/cancellation.js';
import type { Refusal } from '../../engine/refusal.js';
import { valuesOf } from '../../engine/request/head.js';
import { isAnswered } from '../../protocol/messages.js';
import { type Turn, turnEnded } from '../control/turn-cache.js';
import type { Exchange } from '../downstream/exchange.js';
import { approvalRequired } from '../refusals/responses.js';
import type { RequestContext } from '../request-context.js';
import type { Unsatisfied } from './authorize.js';
import type { AuthorizeServices } from './services.js';
import { waitOf } from './waiting-requests.js';

export interface PendingRequest {
  exchange: Exchange;
  credential: string;
  context: RequestContext;
  /** The approvals whose answers this request has already been judged on. */
  answered: string[];
}

/** Raises the approvals. Returns once they are answered, for a fresh decision; otherwise throws the refusal. */
export async function requestApproval(
  services: AuthorizeServices,
  pending: PendingRequest,
  turn: Turn,
  unsatisfied: Unsatisfied,
): Promise<void> {
  const { exchange, credential, context, answered } = pending;
  const { head } = unsatisfied.entry;
  const asked = waitOf(valuesOf(head.headers, 'countersign-wait'), 'Countersign-Wait');
  const until = exchange.startedAt + 1000 * (asked ?? turn.manifest.wait_for_approval ?? 0);

  const refusal = await raise(services, turn, unsatisfied);
  const ids = refusal.details.approvals?.map(({ id }) => id) ?? [];
  context.decidedInMs ??= performance.now() - exchange.startedAt;
  const mayWait = performance.now() < until && !ids.every((id) => answered.includes(id));

  // Behind a body that nobody reads, a client's leaving goes unnoticed. One too large to keep cannot wait.
  const body = mayWait
    ? await services.bodies.hold(exchange, turn.agent).catch(() => undefined)
    : exchange.takeArrivedBody();
  // A host gate stops a call's cancellation as it stopped the call, and has read neither.
  if (body) await services.waiting.noticeCancellation(turn, head, body);
  if (!mayWait || !body) throw refusal;

  context.wasHeld = true;
  const rpcKeys = rpcKeysOf(head, await services.readers.rpcCalls(turn.agent, body));
  const wait = { exchange, credential, turn, ids, until, bytes: body.length, rpcKeys };
  if (!isAnswered(await services.waiting.wait(wait))) throw refusal;
  answered.push(...ids);
}

async function raise(services: AuthorizeServices, turn: Turn, { entry, findings }: Unsatisfied): Promise<Refusal> {
  if (!findings) throw turnEnded();
  const { head } = entry;
  const calls = entry.calls.map(({ call }, index) => {
    const finding = findings[index];
    return { call, unsatisfied: finding?.kind === 'unsatisfied' ? { reason: finding.reason } : undefined };
  });
  const request = {
    token: turn.issued.token,
    head: { method: head.method, origin: head.origin, path: head.path },
    calls: calls.map(({ call, unsatisfied }) => ({
      gate_key: call.gate.key,
      key: call.key,
      unit_key: call.unitKey,
      place: call.place,
      bound: [...call.bound],
      shown_bound: [...call.shownBound],
      undeclared: [...call.undeclared],
      unsatisfied,
    })),
  };
  const raised = await services.control.raise(request, turn.agent);
  const asked = calls.flatMap(({ call, unsatisfied }) => (unsatisfied ? [call] : []));
  return approvalRequired(asked, head, raised);
}
