/** Gathers the evidence for a policy by replaying past approvals against it and counting people's answers. */
import { z } from 'zod';
import { one, type Sql } from '../../db/database.js';
import { inStandardUnits, money, type Money } from '../../engine/money.js';
import type { BandedGate, Terms } from '../../engine/policies/policy.js';
import { type PastCall, replay, storedValuesOf } from '../../engine/policies/replay.js';
import { type Objection, REASON_IN_WORDS } from '../../engine/policies/verdict.js';
import { fieldInWords } from '../../engine/policies/words.js';
import { ASK_REASONS, CAP_REASONS } from '../../engine/refusal.js';
import { RawJson } from '../responses/json.js';
import { fieldsView, type MoneyColumns, moneyFrom, moneyView, namesView } from '../responses/views.js';
import { APPROVAL_STATUSES, STATUS } from '../storage/approval-expiry.js';
import type { Catalog } from '../storage/catalog.js';
import { confirmationsNeeded } from '../storage/confirmations.js';
import { coveredGates, gateReference, referTo, selectedGates } from '../storage/gates.js';
import { loadPolicyContext, type PolicyContext } from './context.js';
import { coverageView, viewCoverage } from './coverage.js';
import { exposureView, viewExposure } from './exposure.js';
import { placesIfOn, warningsFor } from './warnings.js';

const REPLAYED = 50;
const FLAGGED: Objection = { reason: 'rule_flagged', why: REASON_IN_WORDS.rule_flagged };

const tallyView = z.object({ asked: z.int(), approved: z.int(), declined: z.int() });
type Tally = z.infer<typeof tallyView>;

const replayedView = z.object({
  approval_id: z.string(),
  at: z.date(),
  agent_id: z.string(),
  requires: z.string(),
  method: z.string(),
  path: z.string(),
  bound: fieldsView,
  names: namesView,
  labels: z.record(z.string(), z.string()).describe('A label for each bound field, except the one that `money` shows.'),
  money: moneyView.nullable(),
  status: z.enum(APPROVAL_STATUSES),
  note: z.string().nullable(),
  would_auto_approve: z.boolean(),
  reason: z.enum(ASK_REASONS).nullable(),
  why: z.string().nullable(),
});
type Replayed = z.infer<typeof replayedView>;

export const evidenceView = z.object({
  headline: z
    .string()
    .describe('What matters most: first of all, anything that a person declined and it would approve.'),
  summary: z.string(),
  coverage: coverageView.describe('Each operation that it selects, and whether it would apply there if it were on.'),
  exposure: exposureView,
  warnings: z.array(z.string()),
  people_needed: z.int().describe('How many people must confirm it, its author included, once it is on.'),
  replay: z.object({
    declined_but_would_approve: z.int(),
    declined_but_would_approve_money: z.array(moneyView),
    declined_and_capped: z.int().describe('How many that a person declined were stopped only by a cap.'),
    would_approve: z.int(),
    would_approve_money: z.array(moneyView),
    would_ask: z.int(),
    would_ask_money: z.array(moneyView),
    ignores_per_turn: z.boolean().describe('It has a cap per turn that could bind, which the replay leaves out.'),
    items: z
      .array(replayedView)
      .describe('The last fifty. First come those that a person declined and it would approve, or only a cap stopped.'),
  }),
  history: tallyView.extend({ gates: z.array(gateReference.extend(tallyView.shape)) }),
  trial: tallyView.describe(
    "The approvals that it would have granted in trial, within its caps, and people's answers to them.",
  ),
  auto_approved: z.int().describe('How many requests it has approved.'),
});
export type Evidence = z.infer<typeof evidenceView>;

type Operation = { skill_id: string; requires: string; matches: string };

interface PastRow
  extends
    Operation,
    MoneyColumns,
    Pick<Replayed, 'approval_id' | 'at' | 'agent_id' | 'method' | 'path' | 'status' | 'note' | 'names'> {
  bound: string;
  undeclared: string;
  gate_key: string;
  flagged: boolean;
}

const TALLY = `count(*)::int as asked, count(*) filter (where status = 'approved')::int as approved,
  count(*) filter (where status = 'declined')::int as declined`;

/** Selects history by operation and not by gate key, so that editing a gate does not lose its history. */
const OF_ITS_GATES = `approvals a where a.workspace = $1 and ($2::text is null or a.agent_id = $2) and a.requires = any ($4)
  and (a.skill_id, a.requires, a.matches) in (select * from unnest($3::text[], $4::text[], $5::text[]))`;

const nameOf = ({ skill_id, requires, matches }: Operation | BandedGate['gate']): string =>
  `${skill_id} ${requires} ${matches}`;

/** `id` is null for a policy that has not been saved. `stopped` has the approvals that one of its caps is known to stop. */
export async function gatherEvidence(
  sql: Sql,
  catalog: Catalog,
  id: string | null,
  terms: Terms,
  stopped = new Map<string, Objection>(),
  loaded?: PolicyContext,
): Promise<Evidence> {
  const banded = terms.effect === 'include' ? coveredGates(catalog, terms) : selectedGates(catalog, terms);
  const gates = banded.map(({ gate }) => gate);
  const columns = (['skill_id', 'requires', 'matches'] as const).map((column) => gates.map((gate) => gate[column]));
  const values = [catalog.workspace, terms.agent_id, ...columns];

  const tallies = await sql.query<Operation & Tally>(
    `select skill_id, requires, matches, ${TALLY} from ${OF_ITS_GATES} group by 1, 2, 3`,
    values,
  );
  const past = await sql.query<PastRow>(
    `select id as approval_id, created_at as at, agent_id, gate_key, skill_id, requires, matches, method, path, bound, undeclared,
       amount, currency, minor_units, ${STATUS} as status, note, flags <> '{}' as flagged, coalesce(names, '{}') as names
     from ${OF_ITS_GATES} order by seq desc limit ${terms.effect === 'include' ? REPLAYED : 0}`,
    values,
  );
  const { auto_approved, ...trial } = await one(
    sql.query<Tally & { auto_approved: number }>(
      `select ${TALLY}, coalesce(((newest_record($2)).totals->>'count')::float8, 0) as auto_approved
       from approvals where workspace = $1 and trial_policy_ids @> array[$2::text]`,
      [catalog.workspace, id ?? ''],
    ),
  );

  const context = loaded ?? (await loadPolicyContext(sql, catalog.workspace, catalog));
  const places = placesIfOn(context, id, terms);

  const rows = past.map((row) => ({ ...row, stopped: row.flagged ? FLAGGED : stopped.get(row.approval_id) }));
  const items = replayed(catalog, id, terms, banded, rows.toReversed());
  const approved = items.filter((item) => item.would_auto_approve);
  const disagreements = approved.filter(({ status }) => status === 'declined');
  // On a quieter day these could go out, so a cap must not hide them.
  const capped = items.filter(
    ({ status, reason }) => status === 'declined' && CAP_REASONS.some((cap) => cap === reason),
  );
  const tallyOf = new Map(tallies.map((tally) => [nameOf(tally), tally]));
  const total = (key: keyof Tally): number => tallies.reduce((sum, tally) => sum + tally[key], 0);
  return {
    headline: headlineOf(items.length, approved.length, disagreements.length) + cappedInWords(capped),
    summary: context.summarise(terms),
    coverage: viewCoverage(context, terms, places),
    exposure: viewExposure(catalog, terms),
    warnings: warningsFor(context, id, terms, places),
    people_needed: confirmationsNeeded(catalog, terms, coveredGates(catalog, terms)),
    replay: {
      declined_but_would_approve: disagreements.length,
      declined_but_would_approve_money: totalsByCurrency(disagreements),
      declined_and_capped: capped.length,
      would_approve: approved.length,
      would_approve_money: totalsByCurrency(approved),
      would_ask: items.length - approved.length,
      would_ask_money: totalsByCurrency(items.filter((item) => !item.would_auto_approve)),
      ignores_per_turn: (terms.per_turn ?? 0) < (terms.per_day ?? 0),
      items: [...new Set([...disagreements, ...capped, ...items])],
    },
    history: {
      asked: total('asked'),
      approved: total('approved'),
      declined: total('declined'),
      gates: gates.map((gate) => ({
        asked: 0,
        approved: 0,
        declined: 0,
        ...tallyOf.get(nameOf(gate)),
        ...referTo(gate),
      })),
    },
    trial,
    auto_approved,
  };
}

/** Takes the rows oldest first, and returns them newest first. */
function replayed(
  catalog: Catalog,
  id: string | null,
  terms: Terms,
  gates: BandedGate[],
  rows: (PastRow & Pick<PastCall, 'stopped'>)[],
): Replayed[] {
  const byName = new Map(gates.map((banded) => [nameOf(banded.gate), banded]));
  const byKey = new Map(gates.map((banded) => [banded.gate.key, banded]));
  const calls = rows.map((row) => {
    // Try the key first, because gates that differ only in `when` have the same name.
    return {
      ...(byKey.get(row.gate_key) ?? byName.get(nameOf(row))!),
      agent_id: row.agent_id,
      at: row.at,
      values: storedValuesOf(row),
      stopped: row.stopped,
    };
  });
  const objections = replay(id ?? 'unsaved', terms, catalog, calls);
  return rows
    .map((row, index) => {
      const { approval_id, at, agent_id, requires, method, path, names, status, note } = row;
      const { reason = null, why = null } = objections[index] ?? {};
      const { gate, values } = calls[index]!;
      const labelled = [...values.keys()].filter((field) => row.amount === null || field !== gate.amount?.field);
      const shown = {
        approval_id,
        at,
        agent_id,
        requires,
        method,
        path,
        bound: new RawJson(row.bound),
        names,
        labels: Object.fromEntries(labelled.map((field) => [field, fieldInWords([gate], field)])),
        money: moneyFrom(row),
      };
      return { ...shown, status, note, would_auto_approve: reason === null, reason, why };
    })
    .toReversed();
}

function totalsByCurrency(items: Replayed[]): Money[] {
  const amounts = items.flatMap((item) => item.money ?? []);
  const totals = new Map<string, bigint>();
  for (const each of amounts) totals.set(each.currency, (totals.get(each.currency) ?? 0n) + inStandardUnits(each));
  return [...totals].map(([currency, total]) => money(total, currency));
}

function cappedInWords(capped: Replayed[]): string {
  const limit = capped.some(({ reason }) => reason === 'over_per_turn') ? 'limit' : 'daily limit';
  return capped.length === 0 ? '' : ` Only a ${limit} would have stopped ${capped.length} that a person declined.`;
}

function headlineOf(replayed: number, approved: number, declined: number): string {
  if (replayed === 0) return 'There are no past requests to try it against.';
  if (replayed === 1) {
    const outcome = approved === 0 ? 'would not have approved' : 'would have approved';
    return `It ${outcome} the only past request${declined > 0 ? ', which a person declined' : ''}.`;
  }
  const share = `${approved} of the last ${replayed} requests`;
  if (declined === 0) return `It would have approved ${share}, and none that a person declined.`;
  return `It would have approved ${declined} that a person declined, and ${share} in all.`;
}
