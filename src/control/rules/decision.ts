/** Evaluates a spend event against a bundle, and reads stored decisions in the form that the API returns. */
import { z } from 'zod';
import { type PostedSpend, spendEventShape } from '../../config/spend-event.js';
import type { Sql } from '../../db/database.js';
import { money } from '../../engine/money.js';
import type { Bundle } from '../../engine/rules/bundle.js';
import { evaluateRules, OUTCOMES, rationaleOf, RULE_VERDICTS } from '../../engine/rules/evaluate.js';
import type { Joined } from '../../engine/rules/kind.js';
import { spendOfEvent } from '../../engine/rules/spend.js';
import { found } from '../responses/errors.js';
import { findingView, moneyView, personView } from '../responses/views.js';

const ENGINE = 'deterministic/spend-rules';
export const MARKS = ['fine', 'violation'] as const;

export const decisionView = z.object({
  id: z.string(),
  event_id: z.string(),
  at: z.date(),
  verdict: z.enum(RULE_VERDICTS),
  outcome: z.enum(['auto_apply', 'suggest', 'refuse']),
  confidence: z.number(),
  reason: z.literal('policy_conflict').nullable(),
  engine: z.string(),
  rules_version: z.string().nullable(),
  rationale: z.string(),
  findings: z.array(findingView),
  evidence: z
    .array(z.object({ rule_id: z.string(), rule: z.unknown(), usd_per_unit: z.string().nullable() }))
    .describe("One for each finding: the rule's terms, and the rate that the event's currency had."),
  context: z
    .custom<Joined>()
    .meta({ type: 'object', description: "The receipt and the vendor's payments that were joined." }),
  event: z.object(spendEventShape),
  money: moneyView,
  superseded_by: z.string().nullable().describe('The newer decision that a receipt brought about.'),
  waiting: z.boolean().describe('Whether it is in the queue.'),
  review: z.object({ mark: z.enum(MARKS), note: z.string().nullable(), by: personView, at: z.string() }).nullable(),
});
export type Decision = z.infer<typeof decisionView>;

export type Judged = Pick<Decision, 'verdict' | 'rules_version' | 'rationale' | 'findings' | 'evidence' | 'context'>;
export type DecisionRow = Omit<Decision, 'outcome' | 'confidence' | 'reason' | 'engine' | 'money'>;

export function judgeEvent(event: PostedSpend, bundle: Bundle | undefined, context: Joined): Judged {
  if (!bundle) {
    const rationale = 'Allowed: this workspace has published no rules.';
    return { verdict: 'allow', rules_version: null, rationale, findings: [], evidence: [], context };
  }
  const ruling = evaluateRules(spendOfEvent(event), bundle, context);
  const evidence = ruling.findings.map(({ rule_id }) => ({
    rule_id,
    rule: bundle.rules.find(({ id }) => id === rule_id),
    usd_per_unit: event.currency === 'USD' ? '1' : (bundle.usd_per_unit[event.currency] ?? null),
  }));
  return { ...ruling, rules_version: bundle.version, rationale: rationaleOf(ruling), evidence, context };
}

export const DECISION_COLUMNS = `
  d.id, d.event_id, d.at, d.verdict, d.rules_version, d.rationale, d.findings, d.evidence, d.joined as context,
  e.body as event, nullif(e.decision_id, d.id) as superseded_by,
  e.decision_id = d.id and e.waiting_since is not null as waiting,
  (select jsonb_build_object('mark', r.mark, 'note', r.note, 'by', person(r.workspace, r.person_id), 'at', r.at)
   from reviews r where (r.workspace, r.event_id) = (d.workspace, d.event_id)) as review`;

export const DECISIONS =
  'decisions d join events e on (e.workspace, e.id) = (d.workspace, d.event_id) where d.workspace = $1';

export function viewOf(row: DecisionRow): Decision {
  const review = row.review && { ...row.review, at: new Date(row.review.at).toISOString() };
  return {
    ...row,
    ...OUTCOMES[row.verdict],
    engine: ENGINE,
    money: money(row.event.amount, row.event.currency),
    review,
  };
}

export async function readDecisions(sql: Sql, workspace: string, ids: string[]): Promise<Map<string, Decision>> {
  const rows = await sql.query<DecisionRow>(`select ${DECISION_COLUMNS} from ${DECISIONS} and d.id = any ($2)`, [
    workspace,
    ids,
  ]);
  return new Map(rows.map((row) => [row.id, viewOf(row)]));
}

export async function readDecision(sql: Sql, workspace: string, id: string): Promise<Decision> {
  return found((await readDecisions(sql, workspace, [id])).get(id), 'decision');
}
