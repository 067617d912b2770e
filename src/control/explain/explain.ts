import { z } from 'zod';
import type { Sql } from '../../db/database.js';
import { type Call, readCalls } from '../../engine/calls/call.js';
import { credentialsFor, withoutHeadersOf } from '../../engine/manifest/credentials.js';
import { matchGates } from '../../engine/matching/gates.js';
import { isTunnelled, requireReach, tunnelHead } from '../../engine/matching/tunnels.js';
import { appliesTo, covers, holdsGate, placeOf, type Policy } from '../../engine/policies/policy.js';
import { decide, moneyOf, trialMarks } from '../../engine/policies/verdict.js';
import { ASK_REASONS, Refusal } from '../../engine/refusal.js';
import { toJsonObject } from '../../engine/request/fields.js';
import type { RequestHead } from '../../engine/request/head.js';
import { RISKS } from '../../engine/risk.js';
import type { Screening } from '../../engine/rules/before-send.js';
import { rationaleOf } from '../../engine/rules/evaluate.js';
import { asMoney, levelsView } from '../bands/view.js';
import { RawJson } from '../responses/json.js';
import { fieldsView, findingView, moneyView } from '../responses/views.js';
import { gateReference, referTo } from '../storage/gates.js';
import { exhaustedCap } from '../storage/policy-usage.js';
import { screenNow } from '../storage/vendor-windows.js';
import { firstTry, standingAnswer } from './standing.js';
import type { Subject } from './subject.js';

const STANDINGS = ['chosen', 'in_trial', 'excludes', 'does_not_cover', 'set_aside'] as const;

const gateView = gateReference.extend({
  outcome: z.enum(['policy', 'person', 'ask', 'declined', 'denied']),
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

/** One call of the request, with what its earlier calls would already have used. */
interface Step {
  call: Call;
  screening: Screening | undefined;
  retryKey: string | undefined;
  /** The calls that a policy has made room for. */
  counted: Call[];
  /** The approvals whose grants they take. */
  taken: string[];
}

/** Takes the proxy's steps with the proxy's functions, but only reads the ledger, and resolves no name. */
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
  const isUnread = isTunnelled(manifest, given.origin);
  const head = isUnread
    ? tunnelHead(given.origin)
    : withoutHeadersOf(credentialsFor(manifest.credentials ?? [], given.origin), given);
  let calls: Call[];
  try {
    requireReach(manifest, head);
    ({ calls } = readCalls(matchGates(manifest, head), head, bytes));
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

  const gates: GateView[] = [];
  const [counted, taken]: [Call[], string[]] = [[], []];
  const screenings = await screenNow(sql, manifest.workspace, calls, manifest.rules);
  for (const [place, call] of calls.entries()) {
    const screening = screenings[place];
    const step = { call, screening, retryKey: call.retryKey && `${call.retryKey}.${place}`, counted, taken };
    const { isRetry, ...decider } = await deciderOf(sql, subject, step);
    gates.push(viewOf(subject, step, decider));
    if (decider.outcome === 'policy' && !isRetry) counted.push(call);
    if (decider.outcome === 'person' && decider.approval_id && !isRetry) taken.push(decider.approval_id);
  }
  const first = (outcome: GateView['outcome']): GateView | undefined => gates.find((gate) => gate.outcome === outcome);
  const deciding = first('denied') ?? first('declined') ?? first('ask') ?? first('person') ?? first('policy');
  const unread = isUnread ? 'its host is in tunnel_hosts, so it is not decrypted and ' : '';
  if (!deciding) return { decision: 'ungated', code: null, reason: null, why: `${unread}no gate covers it`, gates };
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

function viewOf({ catalog, manifest }: Subject, { call, screening }: Step, decider: Decider): GateView {
  const selecting = catalog.policies.filter(
    (policy) =>
      placeOf(policy, manifest.agent_id, call) >= 0 ||
      (appliesTo(policy.terms, manifest.agent_id) && holdsGate(policy, call)),
  );
  const findings = screening?.findings ?? [];
  return {
    ...referTo(call.gate),
    reason: null,
    policy_id: null,
    approval_id: null,
    ...decider,
    would_auto_approve: findings.length > 0 ? null : (trialMarks(call, new Date())[0] ?? null),
    findings,
    bound: new RawJson(toJsonObject(call.shownBound)),
    undeclared: new RawJson(toJsonObject(call.undeclared)),
    money: moneyOf(call.gate, call),
    risk: call.risk,
    bands: asMoney(call.bands, call.gate.amount),
    policies: selecting.map((policy) => ({ id: policy.id, standing: standingOf(policy, call) })),
  };
}

type Decider = Pick<GateView, 'outcome' | 'why'> & Partial<Pick<GateView, 'reason' | 'policy_id' | 'approval_id'>>;

/** In the order of the ledger's `spend_call`. */
async function deciderOf(sql: Sql, subject: Subject, step: Step): Promise<Decider & { isRetry?: true }> {
  const { call, screening, retryKey, taken } = step;
  if (screening?.verdict === 'deny') return { outcome: 'denied', why: rationaleOf(screening) };
  const answer = await standingAnswer(sql, subject, call, screening, taken);
  const answered = answer && { why: `${answer.name} ${answer.status} it`, approval_id: answer.id };
  if (answered && answer.status === 'declined') return { outcome: 'declined', ...answered };

  const first = retryKey === undefined ? undefined : await firstTry(sql, subject, call, retryKey, screening);
  if (first) {
    const why = 'it repeats a request that was let out in this turn, with the same idempotency key';
    return { outcome: first.policy_id === null ? 'person' : 'policy', why, ...first, isRetry: true };
  }
  if (answered) return { outcome: 'person', ...answered };
  if (screening?.verdict === 'flag') return { outcome: 'ask', reason: 'rule_flagged', why: rationaleOf(screening) };
  return policyVerdict(sql, subject, step);
}

async function policyVerdict(sql: Sql, { turn }: Subject, { call, counted }: Step): Promise<Decider> {
  const verdict = decide(call, new Date());
  if (verdict.kind === 'ask')
    return { outcome: 'ask', reason: verdict.reason, why: verdict.why, policy_id: verdict.policy_id ?? null };
  const { policy_id } = verdict.commitment;
  const objection = await exhaustedCap(sql, call, verdict.commitment, turn.id, counted);
  if (objection) return { outcome: 'ask', ...objection };
  const size = verdict.commitment.limit === undefined ? `${call.risk} risk` : 'under its limit';
  return {
    outcome: 'policy',
    why: `it passes its policy's tests, is ${size}, and has room under every cap`,
    policy_id,
  };
}

function standingOf({ id, terms }: Policy, call: Call): (typeof STANDINGS)[number] {
  if (terms.effect === 'exclude') return 'excludes';
  if (call.coverage.live.some(({ policy_id }) => policy_id === id)) return 'chosen';
  if (call.coverage.trial.some(({ policy_id }) => policy_id === id)) return 'in_trial';
  return covers(terms, call) ? 'set_aside' : 'does_not_cover';
}
