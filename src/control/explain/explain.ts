import { z } from 'zod';
import type { Sql } from '../../db/database.js';
import { type Call, readCalls } from '../../engine/call.js';
import { findCover, requireAllowedHost } from '../../engine/cover.js';
import { credentialsFor, withoutHeadersOf } from '../../engine/credentials.js';
import type { Manifest } from '../../engine/manifest.js';
import { appliesTo, covers, type Policy, selects } from '../../engine/policies/policy.js';
import { decide, moneyOf, trialMarks } from '../../engine/policies/verdict.js';
import { ASK_REASONS, Refusal } from '../../engine/refusal.js';
import { toJsonObject } from '../../engine/request/fields.js';
import type { RequestHead } from '../../engine/request/head.js';
import { RISKS } from '../../engine/risk.js';
import type { Screening } from '../../engine/rules/before-send.js';
import { rationaleOf } from '../../engine/rules/judge.js';
import { isTunnelled } from '../../engine/tunnels.js';
import { grantKeysOf } from '../../ledger/grants.js';
import { gateReference, referTo } from '../agents/gates.js';
import { asMoney, levelsView } from '../bands/view.js';
import { RawJson } from '../http/json.js';
import { fieldsView, findingView, moneyView } from '../http/views.js';
import { fullCap } from '../policies/room.js';
import { screenNow } from '../rules/windows.js';
import type { Catalog } from '../workspace/catalog.js';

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
});
type Explanation = z.infer<typeof explanationView>;

/** Whose request it would be. Without a turn, it is the first request of a new one. */
export interface Asker {
  catalog: Catalog;
  manifest: Manifest;
  turn: { id: string | null; key_id: string | null };
}

/** With the calls of this request that a policy has already made room for. */
type MidRequest = Asker & { counted: Call[] };

/** Takes the proxy's steps with the proxy's functions, but only reads the ledger, and resolves no name. */
export async function explain(sql: Sql, asker: Asker, head: RequestHead, bytes: Buffer): Promise<Explanation> {
  let calls: Call[];
  try {
    requireAllowedHost(asker.manifest, head.origin);
    const judged = withoutHeadersOf(credentialsFor(asker.manifest.credentials ?? [], head.origin), head);
    ({ calls } = readCalls(findCover(asker.manifest, judged), judged, bytes));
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
  for (const call of calls) {
    const counted = calls.filter((_, index) => gates[index]?.outcome === 'policy');
    gates.push(await explainCall(sql, { ...asker, counted }, call));
  }
  const first = (outcome: GateView['outcome']): GateView | undefined => gates.find((gate) => gate.outcome === outcome);
  const deciding = first('denied') ?? first('declined') ?? first('ask') ?? first('person') ?? first('policy');
  const unread = isTunnelled(asker.manifest, head.origin)
    ? 'its host is in tunnel_hosts, so it is not decrypted and '
    : '';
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

async function explainCall(sql: Sql, asker: MidRequest, call: Call): Promise<GateView> {
  const { catalog, manifest } = asker;
  const selecting = catalog.policies.filter(({ terms }) => appliesTo(terms, manifest.agent_id) && selects(terms, call));
  const screening = await screenNow(sql, manifest.workspace, call, manifest.rules);
  const findings = screening?.findings ?? [];
  return {
    ...referTo(call.gate),
    reason: null,
    policy_id: null,
    approval_id: null,
    ...(await deciderOf(sql, asker, call, screening)),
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

async function deciderOf(sql: Sql, asker: MidRequest, call: Call, screening: Screening | undefined): Promise<Decider> {
  if (screening?.verdict === 'deny') return { outcome: 'denied', why: rationaleOf(screening) };
  const answer = await standingAnswer(sql, asker, call, screening);
  if (answer) return answer;
  if (screening?.verdict === 'flag') return { outcome: 'ask', reason: 'rule_flagged', why: rationaleOf(screening) };
  return policyVerdict(sql, asker, call);
}

async function standingAnswer(
  sql: Sql,
  { manifest, turn }: Asker,
  call: Call,
  screening: Screening | undefined,
): Promise<Decider | undefined> {
  const [answer] = await sql.query<{ id: string; status: string; name: string }>(
    `select id, status, person(workspace, answered_by)->>'name' as name
     from answers_for(jsonb_populate_record(null::turns, $1), $2, clock()) order by status = 'declined' desc limit 1`,
    [
      JSON.stringify({ ...turn, workspace: manifest.workspace, agent_id: manifest.agent_id }),
      JSON.stringify(grantKeysOf(call, screening)),
    ],
  );
  if (!answer) return undefined;
  return {
    outcome: answer.status === 'declined' ? 'declined' : 'person',
    why: `${answer.name} ${answer.status} it`,
    approval_id: answer.id,
  };
}

async function policyVerdict(sql: Sql, { turn, counted }: MidRequest, call: Call): Promise<Decider> {
  const verdict = decide(call, new Date());
  if (verdict.kind === 'ask')
    return { outcome: 'ask', reason: verdict.reason, why: verdict.why, policy_id: verdict.policy_id ?? null };
  const { policy_id } = verdict.commitment;
  const objection = await fullCap(sql, call, verdict.commitment, turn.id, counted);
  if (objection) return { outcome: 'ask', ...objection };
  return {
    outcome: 'policy',
    why: `it passes its policy's tests, is ${call.risk} risk, and has room under every cap`,
    policy_id,
  };
}

function standingOf({ id, terms }: Policy, call: Call): (typeof STANDINGS)[number] {
  if (terms.effect === 'exclude') return 'excludes';
  if (call.coverage.live.some(({ policy_id }) => policy_id === id)) return 'chosen';
  if (call.coverage.trial.some(({ policy_id }) => policy_id === id)) return 'in_trial';
  return covers(terms, call) ? 'set_aside' : 'does_not_cover';
}
