/** Runs a request's calls through the ledger without keeping the result, and explains each finding in words. */
import { one, type Sql } from '../../db/database.js';
import type { Call } from '../../engine/calls/call.js';
import { REASON_IN_WORDS } from '../../engine/policies/verdict.js';
import type { AskReason } from '../../engine/refusal.js';
import type { RequestHead } from '../../engine/request/head.js';
import type { Screening } from '../../engine/rules/before-send.js';
import { rationaleOf } from '../../engine/rules/evaluate.js';
import { dryRun } from '../../ledger/database-ledger.js';
import { type Decided, newEntry, spendRequestOf } from '../../ledger/entry.js';
import type { LedgerFinding } from '../../protocol/ledger.js';
import { ApiError } from '../responses/errors.js';
import { exhaustedCap } from '../storage/policy-usage.js';
import { screenNow } from '../storage/vendor-windows.js';
import type { Subject } from './subject.js';

export const GATE_OUTCOMES = ['policy', 'person', 'ask', 'declined', 'denied'] as const;

interface GateDecision {
  outcome: (typeof GATE_OUTCOMES)[number];
  why: string;
  reason?: AskReason;
  policy_id?: string | null;
  approval_id?: string | null;
}

export interface Explained {
  call: Call;
  screening: Screening | undefined;
  decider: GateDecision;
}

export async function dryRunCalls(
  sql: Sql,
  { manifest, turn }: Subject,
  head: RequestHead,
  calls: Call[],
): Promise<Explained[]> {
  if (calls.length === 0) return [];
  const { workspace, agent_id, rules } = manifest;
  // The dry run supplies the real turn and proof.
  const entry = newEntry({ sub: '', proof: '' }, head, calls, rules, new Date());
  const findings = await dryRun(sql, { workspace, agent_id, ...turn }, spendRequestOf(entry));
  if (!findings) throw changedMeanwhile();
  // The ledger only says that a rule fired. The screenings add the rule's message, with the payments that it counted.
  const screenings = await screenNow(sql, workspace, calls, rules);

  const explained: Explained[] = [];
  const counted: Call[] = [];
  for (const [index, { call, verdict }] of entry.calls.entries()) {
    const [finding, screening] = [findings[index]!, screenings[index]];
    explained.push({
      call,
      screening,
      decider: await describe(sql, finding, { call, verdict, screening }, turn.id, counted),
    });
    if (finding.kind === 'policy' && !finding.is_retry) counted.push(call);
  }
  return explained;
}

/** `counted` lists the request's earlier calls that used up part of a policy's caps. */
async function describe(
  sql: Sql,
  finding: LedgerFinding,
  { call, verdict, screening }: Decided,
  turnId: string | null,
  counted: Call[],
): Promise<GateDecision> {
  if (screening?.verdict === 'deny') return { outcome: 'denied', why: rationaleOf(screening) };
  if (finding.kind === 'stale' || finding.kind === 'denied' || finding.kind === 'suspended') throw changedMeanwhile();
  if (finding.kind === 'declined') return { outcome: 'declined', ...(await answerOf(sql, finding.approval_id)) };

  if (finding.kind === 'unsatisfied') {
    const { reason } = finding;
    if (reason === 'rule_flagged' && screening) return { outcome: 'ask', reason, why: rationaleOf(screening) };
    if (verdict.kind === 'ask')
      return { outcome: 'ask', reason: verdict.reason, why: verdict.why, policy_id: verdict.policy_id ?? null };
    if (reason === null) throw changedMeanwhile();
    const cap = await exhaustedCap(sql, call, verdict.commitment, turnId, counted);
    const why = cap?.reason === reason ? cap.why : REASON_IN_WORDS[reason];
    return { outcome: 'ask', reason, why, policy_id: verdict.commitment.policy_id };
  }

  const { kind: outcome, approval_id, policy_id } = finding;
  if (finding.is_retry) {
    const why = 'it repeats a request that was sent in this turn, with the same idempotency key';
    return { outcome, why, approval_id, policy_id };
  }
  if (approval_id !== null) return { outcome, ...(await answerOf(sql, approval_id)) };
  const size =
    verdict.kind === 'policy' && verdict.commitment.limit !== undefined ? 'under its limit' : `${call.risk} risk`;
  return { outcome, why: `it passes its policy's tests, is ${size}, and has room under every cap`, policy_id };
}

async function answerOf(sql: Sql, id: string): Promise<Pick<GateDecision, 'why' | 'approval_id'>> {
  const text = `select person(workspace, answered_by)->>'name' as name, status from approvals where id = $1`;
  const { name, status } = await one(sql.query<{ name: string; status: string }>(text, [id]));
  return { why: `${name} ${status} it`, approval_id: id };
}

function changedMeanwhile(): ApiError {
  return new ApiError('conflict', 'The turn, a policy or the spend rules changed during this explanation. Ask again.');
}
