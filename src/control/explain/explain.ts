/** Explains what the proxy would do with a request, and why. */
import { z } from 'zod';
import type { Sql } from '../../db/database.js';
import { type Call, readCalls } from '../../engine/calls/call.js';
import { settleAfter } from '../../engine/matching/after.js';
import { signingOf } from '../../engine/matching/aws-signing.js';
import { codingToUndo } from '../../engine/matching/buffering.js';
import { credentialsFor, withoutPlaceholders } from '../../engine/matching/credentials.js';
import { matchGates } from '../../engine/matching/gates.js';
import { requireReach, unreadHead } from '../../engine/matching/tunnels.js';
import { appliesTo, covers, holdsGate, specificityHeldAt, type Policy } from '../../engine/policies/policy.js';
import { moneyOf, trialMarks } from '../../engine/policies/verdict.js';
import { agentSuspended, ASK_REASONS, Refusal } from '../../engine/refusal.js';
import { unpackedHead } from '../../engine/request/compression.js';
import { toJsonObject } from '../../engine/request/fields.js';
import type { RequestHead } from '../../engine/request/head.js';
import { RISKS } from '../../engine/risk.js';
import { asMoney, levelsView } from '../bands/view.js';
import { withLabels } from '../policies/names.js';
import { type Marked, withinTrialCaps } from '../policies/trial-caps.js';
import { RawJson } from '../responses/json.js';
import { fieldsView, findingView, moneyView } from '../responses/views.js';
import { gateReference, referTo } from '../storage/gates.js';
import { wasSentBefore } from '../proxies/sent-before.js';
import { isSuspended } from '../suspensions/enforce.js';
import { dryRunCalls, type Explained, GATE_OUTCOMES } from './dry-run.js';
import { asClientSends } from './grpc-body.js';
import type { Subject } from './subject.js';

const STANDINGS = ['chosen', 'in_trial', 'excludes', 'does_not_cover', 'set_aside'] as const;

const gateView = gateReference.extend({
  outcome: z.enum(GATE_OUTCOMES),
  reason: z.enum(ASK_REASONS).nullable(),
  why: z.string().describe('The test, band, cap or answer that decides.'),
  policy_id: z.string().nullable().describe('The policy that was tried.'),
  approval_id: z.string().nullable().describe("The person's answer that stands."),
  would_auto_approve: z.string().nullable(),
  findings: z.array(findingView),
  bound: fieldsView,
  undeclared: fieldsView,
  money: moneyView.nullable(),
  risk: z.enum(RISKS),
  bands: levelsView,
  policies: z
    .array(z.object({ id: z.string(), standing: z.enum(STANDINGS) }))
    .describe('Every policy that selects the gate.'),
});
type GateView = z.infer<typeof gateView>;

export const explanationView = z.object({
  decision: z.enum(['ungated', 'policy', 'person', 'refused']),
  code: z.string().nullable().describe("The refusal's, as the proxy would give it. So is the reason."),
  reason: z.string().nullable(),
  why: z.string(),
  gates: z.array(gateView),
  turn_id: z.string().nullable().describe('The turn that it was judged in. Null is a new one.'),
  key_id: z.string().nullable().describe('The agent key that it was judged for, if any.'),
});
type Explanation = z.infer<typeof explanationView>;

/**
 * Follows the proxy's steps using the proxy's own functions, except that it makes no DNS lookup. The ledger makes a
 * real decision and then rolls it back.
 */
export async function explain(sql: Sql, subject: Subject, head: RequestHead, bytes: Buffer): Promise<Explanation> {
  const { turn } = subject;
  return { ...(await explainRequest(sql, subject, head, bytes)), turn_id: turn.id, key_id: turn.key_id };
}

async function explainRequest(
  sql: Sql,
  subject: Subject,
  given: RequestHead,
  bytes: Buffer,
): Promise<Omit<Explanation, 'turn_id' | 'key_id'>> {
  const { manifest } = subject;
  // A client sends a CONNECT for an https URL, and not for an http one.
  const unread = given.origin.scheme === 'https' ? unreadHead(manifest, given.origin) : undefined;
  const credentials = unread ? [] : credentialsFor(manifest, given);
  const head = unread ?? withoutPlaceholders(credentials, given);
  let calls: Call[];
  try {
    if (await isSuspended(sql, manifest)) throw agentSuspended();
    requireReach(manifest, head);
    const byHead = matchGates(manifest, head);
    if (credentials.some(({ kind }) => kind === 'aws')) signingOf(given, byHead);
    const match = await settleAfter(byHead, manifest, head, (each) => wasSentBefore(sql, each));
    // The body is given as text, so it is already unpacked.
    const plain = bytes.length > 0 && codingToUndo(match, head) ? unpackedHead(head) : head;
    ({ calls } = readCalls(match, ...asClientSends(match, plain, bytes)));
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return {
      decision: 'refused',
      code: error.code,
      reason: error.details.reason ?? null,
      why: error.message,
      gates: [],
    };
  }

  const steps = (await dryRunCalls(sql, subject, head, withLabels(subject.catalog, calls))).map((step) => ({
    ...step,
    trialPolicyIds: step.screening?.findings.length ? [] : trialMarks(step.call, new Date()),
  }));
  const marked = await withinTrialCaps(sql, subject.manifest.agent_id, subject.turn.id, steps);
  const gates = marked.map((step) => viewOf(subject, step));
  const first = (outcome: GateView['outcome']): GateView | undefined => gates.find((gate) => gate.outcome === outcome);
  const deciding = first('denied') ?? first('declined') ?? first('ask') ?? first('person') ?? first('policy');
  const cause = unread ? `traffic to its host is not ${unread.upgrade ? 'read on this port' : 'decrypted'}, so ` : '';
  if (!deciding) return { decision: 'ungated', code: null, reason: null, why: `${cause}no gate covers it`, gates };
  const { outcome, reason, why } = deciding;
  if (outcome === 'policy' || outcome === 'person') return { decision: outcome, code: null, reason, why, gates };
  return {
    decision: 'refused',
    code: { ask: 'approval_required', declined: 'approval_declined', denied: 'rule_denied' }[outcome],
    reason,
    why,
    gates,
  };
}

function viewOf(
  { catalog, manifest }: Subject,
  { call, screening, decider, trialPolicyIds }: Explained & Marked,
): GateView {
  const selecting = catalog.policies.filter(
    (policy) =>
      specificityHeldAt(policy, manifest.agent_id, call) >= 0 ||
      (appliesTo(policy.terms, manifest.agent_id) && holdsGate(policy, call)),
  );
  const findings = screening?.findings ?? [];
  return {
    ...referTo(call.gate),
    reason: null,
    policy_id: null,
    approval_id: null,
    ...decider,
    would_auto_approve: trialPolicyIds[0] ?? null,
    findings,
    bound: new RawJson(toJsonObject(call.shownBound)),
    undeclared: new RawJson(toJsonObject(call.undeclared)),
    money: moneyOf(call.gate, call),
    risk: call.risk,
    bands: asMoney(call.bands, call.gate.amount),
    policies: selecting.map((policy) => ({ id: policy.id, standing: standingOf(policy, call) })),
  };
}

function standingOf({ id, terms }: Policy, call: Call): (typeof STANDINGS)[number] {
  if (terms.effect === 'exclude') return 'excludes';
  if (call.coverage.live.some(({ policy_id }) => policy_id === id)) return 'chosen';
  if (call.coverage.trial.some(({ policy_id }) => policy_id === id)) return 'in_trial';
  return covers(terms, call) ? 'set_aside' : 'does_not_cover';
}
