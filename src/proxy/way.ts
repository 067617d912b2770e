/** A request's way through the proxy. The numbered steps are those of docs/architecture.md. */
import { readCalls } from '../engine/call.js';
import { findCover, needsBody } from '../engine/cover.js';
import { decide } from '../engine/policies/verdict.js';
import { Refusal } from '../engine/refusal.js';
import { isAlwaysFree } from '../engine/request/free-headers.js';
import { endToEnd, type RequestHead } from '../engine/request/head.js';
import { retryKeyOf } from '../engine/retry.js';
import { screen } from '../engine/rules/before-send.js';
import { requireReach } from '../engine/tunnels.js';
import { type Entry, type Finding, isYes, newEntry } from '../ledger/ledger.js';
import type { ControlClient } from './control-client.js';
import type { Exchange } from './exchange.js';
import { forward, type Payload } from './forward.js';
import type { HeldBodies } from './held-bodies.js';
import { answerOwnHost, OWN_HOST } from './own-host.js';
import { credentialOf, readHead } from './read-head.js';
import type { Recorder } from './recorder.js';
import { type Answer, answerTo, approvalDeclined, approvalRequired, ruleDenied, rulesChanged } from './refuse.js';
import type { Story } from './report.js';
import { clientLeft, failedSending, type Sending } from './sending.js';
import { forwardTunnel } from './tunnel.js';
import { type Turn, turnEnded, type Turns } from './turns.js';
import type { Upstreams } from './upstreams.js';
import { forwardWebSocket } from './websocket.js';

export interface Parts {
  isSidecar: boolean;
  turns: Turns;
  control: ControlClient;
  upstreams: Upstreams;
  bodies: HeldBodies;
  recorder: Recorder;
}

type Judgement =
  | { kind: 'ungated'; payload: Payload; entry?: undefined }
  | { kind: 'policy' | 'person'; payload: Payload; entry: Entry }
  /** Null findings: the ledger does not know the turn as a standing one. */
  | { kind: 'unsatisfied'; entry: Entry; findings: Finding[] | null }
  /** By the spend rules in this manifest, which a newer one may not have. */
  | { kind: 'ruled_out'; refusal: Refusal };

/** Never throws. Whatever goes wrong before step 7 ends in a refusal, with nothing sent. */
export async function handle(parts: Parts, exchange: Exchange): Promise<Story> {
  const story: Story = { decision: 'refused' };
  try {
    await follow(parts, exchange, story);
  } catch (cause) {
    const message = 'Countersign failed while handling this request. Its log has the cause.';
    story.refusal = cause instanceof Refusal ? cause : new Refusal('internal_error', message, {}, { cause });
    story.decidedInMs ??= performance.now() - exchange.startedAt;
    story.status = write(exchange, answerTo(story.refusal, exchange.tunnel !== undefined));
  }
  return story;
}

async function follow(parts: Parts, exchange: Exchange, story: Story): Promise<void> {
  // 1. Who
  const credential = exchange.tunnel?.credential ?? credentialOf(exchange.request, parts.isSidecar);
  let turn = (story.turn = await parts.turns.current(credential));
  const head = (story.head = readHead(exchange));
  if (head.origin.hostname === OWN_HOST) {
    story.status = write(exchange, await answerOwnHost(parts.turns, credential, head));
    story.decision = 'ungated';
    return;
  }

  // 2 to 6. Before refusing, once more under a newer manifest if there is one: a new policy or turn may say yes.
  let judgement = await judge(parts, exchange, head, turn, story);
  if (judgement.kind === 'unsatisfied' || judgement.kind === 'ruled_out') {
    const { root, sub } = turn.claims;
    turn = story.turn = await parts.turns.renewed(credential);
    if (turn.claims.root !== root || turn.claims.sub !== sub)
      judgement = await judge(parts, exchange, head, turn, story);
  }

  // 8. Or refuse
  if (judgement.kind === 'ruled_out') throw judgement.refusal;
  if (judgement.kind === 'unsatisfied') throw await askPerson(parts, exchange, turn, judgement);

  // 7. Send
  story.decision = judgement.kind;
  story.decidedInMs = performance.now() - exchange.startedAt;
  exchange.recheck = async () => requireReach((await parts.turns.current(credential)).manifest, head);
  const sending = await send(parts, exchange, head, judgement.payload);
  const settled = judgement.entry && parts.recorder.settle(judgement.entry, sending);
  if (sending.outcome === 'sent') return void (story.status = sending.status);
  // A grant must be usable again before the agent hears that it may try again.
  await settled;
  throw sending.refusal;
}

async function judge(
  parts: Parts,
  exchange: Exchange,
  head: RequestHead,
  turn: Turn,
  story: Story,
): Promise<Judgement> {
  // 2. Where
  requireReach(turn.manifest, head);
  await parts.upstreams.check(head.origin);

  // 3. Which gates
  const cover = findCover(turn.manifest, head);
  const bytes = await (needsBody(cover) ? parts.bodies.hold(exchange) : parts.bodies.of(exchange));

  // 4. Read
  const { calls, body } = readCalls(cover, head, bytes);
  const payload = body ?? bytes;
  if (calls.length === 0) return { kind: 'ungated', payload };

  // 5. Decide
  const now = new Date();
  const { rules } = turn.manifest;
  const decided = calls.map((call) => ({
    call,
    screening: screen(call, rules, now),
    verdict: decide(call, now),
    retryKey: retryKeyOf(call, head, bytes),
  }));
  const entry = (story.entry = newEntry(turn.claims, head, decided));
  for (const { call, screening } of decided) {
    if (screening?.verdict === 'deny')
      return { kind: 'ruled_out', refusal: ruleDenied(call, head, screening.findings) };
  }

  // 6. Record
  const findings = await parts.recorder.spend(entry);
  if (findings?.every(isYes)) {
    return { kind: findings.some(({ kind }) => kind === 'person') ? 'person' : 'policy', payload, entry };
  }
  for (const [index, finding] of (findings ?? []).entries()) {
    const call = calls[index]!;
    if (finding.kind === 'stale') return { kind: 'ruled_out', refusal: rulesChanged() };
    if (finding.kind === 'denied')
      throw ruleDenied(call, head, screen(call, rules, now, finding.windows)?.findings ?? []);
    if (finding.kind === 'declined') throw approvalDeclined(call, head, finding.approval_id, finding.note);
  }
  return { kind: 'unsatisfied', entry, findings };
}

async function send(parts: Parts, exchange: Exchange, head: RequestHead, payload: Payload): Promise<Sending> {
  try {
    const upstream = await parts.upstreams.reach(head.origin);
    if (exchange.isOver) return failedSending(head, clientLeft(), false);
    if (exchange.kind === 'tunnel') return forwardTunnel(exchange, head, upstream);
    return head.websocket ? forwardWebSocket(exchange, head, upstream) : forward(exchange, head, payload, upstream);
  } catch (error) {
    if (error instanceof Refusal) return { outcome: 'not_sent', refusal: error };
    throw error;
  }
}

async function askPerson(
  parts: Parts,
  exchange: Exchange,
  turn: Turn,
  { entry, findings }: Judgement & { kind: 'unsatisfied' },
): Promise<Refusal> {
  if (!findings) return turnEnded();
  const { head } = entry;
  const unsatisfied = entry.calls.flatMap(({ call }, index) => {
    const finding = findings[index];
    return finding?.kind === 'unsatisfied' ? [{ call, reason: finding.reason }] : [];
  });
  const raised = await parts.control.raise({
    token: turn.tradeIn.token,
    // The agent's own secrets have no business with control.
    head: { ...head, query: '', headers: endToEnd(head.headers).filter(([name]) => !isAlwaysFree(name.toLowerCase())) },
    body_base64: (await parts.bodies.of(exchange))?.toString('base64'),
    unsatisfied: unsatisfied.map(({ call, reason }) => ({ key: call.key, reason })),
  });
  return approvalRequired(
    unsatisfied.map(({ call }) => call),
    head,
    raised,
  );
}

function write(exchange: Exchange, { status, phrase, headers, body }: Answer): number {
  if (exchange.response.headersSent) exchange.cut();
  else if (!exchange.isOver) exchange.response.writeHead(status, phrase, headers.flat()).end(body);
  return status;
}
