/** Step 8 of a request's way: asking a person, and waiting for the answer where the agent wants to. */
import { callKeysOf } from '../engine/cancellation.js';
import { headToRaise, isAnswered } from '../engine/protocol.js';
import type { Refusal } from '../engine/refusal.js';
import { valuesOf } from '../engine/request/head.js';
import type { Exchange } from './exchange.js';
import { waitOf } from './holds.js';
import type { Unsatisfied } from './judge.js';
import type { Parts } from './parts.js';
import { approvalRequired } from './refuse.js';
import type { Story } from './report.js';
import { type Turn, turnEnded } from './turns.js';

export interface Asking {
  exchange: Exchange;
  credential: string;
  story: Story;
  /** The approvals whose answers this request has already been judged on. */
  answered: string[];
}

/** Raises the approvals. Returns once they are answered, for a fresh decision; otherwise throws the refusal. */
export async function askPerson(parts: Parts, asking: Asking, turn: Turn, unsatisfied: Unsatisfied): Promise<void> {
  const { exchange, credential, story, answered } = asking;
  const { head } = unsatisfied.entry;
  const asked = waitOf(valuesOf(head.headers, 'countersign-wait'), 'Countersign-Wait');
  const until = exchange.startedAt + 1000 * (asked ?? turn.manifest.wait_for_approval ?? 0);

  const refusal = await raise(parts, exchange, turn, unsatisfied);
  const ids = refusal.details.approvals?.map(({ id }) => id) ?? [];
  story.decidedInMs ??= performance.now() - exchange.startedAt;
  const mayWait = performance.now() < until && !ids.every((id) => answered.includes(id));

  // Behind a body that nobody reads, a client's leaving goes unnoticed. One too large to keep cannot wait.
  const body = mayWait ? await parts.bodies.hold(exchange).catch(() => undefined) : exchange.takeArrivedBody();
  // A host gate stops a call's cancellation as it stopped the call, and has read neither.
  if (body) await parts.holds.noticeCancellation(turn, head, body);
  if (!mayWait || !body) throw refusal;

  story.wasHeld = true;
  const wait = { exchange, credential, turn, ids, until, bytes: body.length, callKeys: callKeysOf(head, body) };
  if (!isAnswered(await parts.holds.wait(wait))) throw refusal;
  answered.push(...ids);
}

async function raise(parts: Parts, exchange: Exchange, turn: Turn, { entry, findings }: Unsatisfied): Promise<Refusal> {
  if (!findings) throw turnEnded();
  const { head } = entry;
  const unsatisfied = entry.calls.flatMap(({ call }, index) => {
    const finding = findings[index];
    return finding?.kind === 'unsatisfied' ? [{ call, reason: finding.reason }] : [];
  });
  const raised = await parts.control.raise({
    token: turn.tradeIn.token,
    head: headToRaise(head),
    body_base64: (await parts.bodies.of(exchange))?.toString('base64'),
    unsatisfied: unsatisfied.map(({ call, reason }) => ({ key: call.key, reason })),
  });
  return approvalRequired(
    unsatisfied.map(({ call }) => call),
    head,
    raised,
  );
}
