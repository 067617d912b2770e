/** Loads each kind of item in the queue, with a link to where it can be read in full and answered. */
import { z } from 'zod';
import type { PostedSpend } from '../../config/spend-event.js';
import type { Sql } from '../../db/database.js';
import { money } from '../../engine/money.js';
import { type Risk, RISKS } from '../../engine/risk.js';
import { RULE_VERDICTS } from '../../engine/rules/evaluate.js';
import { LISTED_BYTES, loadAsked } from '../approvals/asked.js';
import { barTo, loadTallies, mayDecline, quorumOf } from '../approvals/quorum.js';
import { approvalView } from '../approvals/view.js';
import type { Caller } from '../auth/callers.js';
import { loadPolicyContext } from '../policies/context.js';
import { nameOf } from '../policies/summary.js';
import { type Actor, moneyView } from '../responses/views.js';
import { requestersIn, requestersView } from '../storage/answers.js';
import type { Catalog } from '../storage/catalog.js';
import { gateReference, referTo } from '../storage/gates.js';
import { POLICIES, type PolicyRow } from '../storage/policies.js';
import {
  approvalTitle,
  CONFIRMATION_TITLE,
  eventTitle,
  proposalTitle,
  QUEUE_KINDS,
  waitingGatesTitle,
} from '../storage/queue-titles.js';
import { resolveAll } from '../storage/resolution.js';
import { confirmingRoles, loadRouting } from '../storage/routing.js';
import { unconfirmedPolicies } from '../storage/unconfirmed-policies.js';
import { policiesWithWaitingGates } from '../storage/waiting-gates.js';
import { findSuggestions } from '../suggestions/find.js';
import { basisOf, mostOf, sentenceOf } from '../suggestions/view.js';
import { approvalRows, approvalRowView } from './approval-row.js';

export const queueItemView = z.object({
  kind: z.enum(QUEUE_KINDS),
  id: z.string().describe("The approval's, the decision's, the proposal's, the policy's or the suggestion's."),
  at: z.date(),
  title: z.string(),
  subject: z.string().describe('What it is, in a word or two: the act, or the vendor.'),
  detail: z.string().describe('Who it came from, and where it goes.'),
  href: z.string(),
  asked_role_ids: z.array(z.string()),
  risk: z.enum(RISKS).optional(),
  money: moneyView.nullish(),
  verdict: z.enum(RULE_VERDICTS).optional(),
  gates: z.array(gateReference).optional(),
  approval: approvalRowView.optional(),
  requested_by: requestersView.optional(),
  progress: approvalView
    .pick({
      approvers_needed: true,
      approvers_so_far: true,
      can_answer: true,
      cannot_answer_because: true,
      can_decline: true,
    })
    .extend({ is_escalated: z.boolean() })
    .optional()
    .describe('For an approval: how many people it needs, and what the caller can do.'),
  suggestion: z.object({ summary: z.string(), most: z.string(), basis: z.string() }).optional(),
});

export type Item = z.infer<typeof queueItemView>;

/** Loads the items of one kind that have these ids. The search has already found their times. */
type Source = (sql: Sql, catalog: Catalog, ids: string[], caller: Caller) => Promise<Omit<Item, 'kind' | 'at'>[]>;

const approval: Source = async (sql, catalog, ids, caller) => {
  const all = await loadAsked(sql, catalog, ids, LISTED_BYTES);
  const rows = await approvalRows(sql, catalog.workspace, all);
  const [routing, tallies] = [await loadRouting(sql, catalog.workspace), await loadTallies(sql, ids)];
  const requesters = await sql.query<Pick<Item, 'id' | 'requested_by'>>(
    `select a.id, ${requestersIn('a.workspace', 'a.requested_by')} as requested_by from approvals a where a.id = any ($1)`,
    [ids],
  );
  return all.map((asked, index) => {
    const quorum = quorumOf(tallies.get(asked.id)!, routing);
    const bar = barTo(caller, quorum);
    return {
      id: asked.id,
      title: approvalTitle(asked, asked.money),
      subject: asked.requires,
      detail: `${asked.agent_id} at ${asked.host}`,
      href: `/v1/approvals/${asked.id}`,
      asked_role_ids: quorum.askedRoleIds,
      risk: asked.risk,
      money: asked.money,
      approval: rows[index],
      requested_by: requesters.find(({ id }) => id === asked.id)!.requested_by,
      progress: {
        approvers_needed: quorum.needed,
        approvers_so_far: quorum.counted.length,
        is_escalated: quorum.isEscalated,
        can_answer: !bar,
        cannot_answer_because: bar,
        can_decline: mayDecline(caller, quorum),
      },
    };
  });
};

const event: Source = async (sql, { workspace }, ids) => {
  const rows = await sql.query<Pick<Item, 'id' | 'verdict'> & { body: PostedSpend }>(
    `select d.id, d.verdict, e.body from decisions d join events e on (e.workspace, e.id) = (d.workspace, d.event_id)
     where d.workspace = $1 and d.id = any ($2)`,
    [workspace, ids],
  );
  const { answering: asked_role_ids } = await loadRouting(sql, workspace);
  return rows.map(({ id, verdict, body }) => ({
    id,
    title: eventTitle(body, verdict),
    subject: body.vendor,
    detail: body.employee ?? body.id,
    href: `/v1/decisions/${id}`,
    asked_role_ids,
    money: money(body.amount, body.currency),
    verdict,
  }));
};

interface ProposalRow {
  id: string;
  by: Actor;
  changes: number | null;
  /** The list of changes, if it has just one. */
  only: [{ subject: string }] | null;
  risks: Risk[];
  is_begun: boolean;
}

function proposalSubject({ changes, only }: ProposalRow): string {
  if (changes === null) return 'A proposed policy';
  return only ? `A change to ${only[0].subject}` : `${changes} proposed changes`;
}

const proposal: Source = async (sql, { workspace }, ids) => {
  const rows = await sql.query<ProposalRow>(
    `select id, proposed_by as by, json_array_length(changes) as changes, risks, confirmed_by <> '{}' as is_begun,
       case when json_array_length(changes) = 1 then changes end as only
     from policy_proposals where workspace = $1 and id = any ($2)`,
    [workspace, ids],
  );
  const routing = await loadRouting(sql, workspace);
  return rows.map((row) => ({
    id: row.id,
    title: proposalTitle(row.by, row.changes),
    subject: proposalSubject(row),
    detail: `from ${row.by.name}`,
    href: `/v1/policy-proposals/${row.id}`,
    asked_role_ids: confirmingRoles(routing, row.is_begun ? row.risks : []),
  }));
};

/** The kinds of item that are stored. */
export const SOURCES = { approval, event, proposal };

/** Returns one item for each policy that is on and has gates waiting for a person to accept them. */
export async function waitingGates(sql: Sql, catalog: Catalog): Promise<Item[]> {
  const resolved = await resolveAll(catalog.agents, catalog);
  const { delegating: asked_role_ids } = await loadRouting(sql, catalog.workspace);
  return (await policiesWithWaitingGates(sql, catalog, resolved)).map(({ id, at, gates }) => ({
    kind: 'waiting_gates',
    id,
    at,
    title: waitingGatesTitle(gates),
    subject: 'New or changed operations',
    detail: gates
      .map(({ requires }) => requires)
      .slice(0, 3)
      .join(', '),
    href: `/v1/approval-policies/${id}`,
    asked_role_ids,
    gates: gates.map(referTo),
  }));
}

/** Returns one item for each policy that is on and waits for another person to confirm it. */
export async function confirmations(sql: Sql, catalog: Catalog, now: Date): Promise<Item[]> {
  const waiting = unconfirmedPolicies(catalog, now);
  if (waiting.length === 0) return [];
  const routing = await loadRouting(sql, catalog.workspace);
  const rows = await sql.query<PolicyRow>(`${POLICIES} where p.id = any ($1)`, [
    waiting.map(({ policy }) => policy.id),
  ]);
  return waiting.map(({ policy: { id, terms }, gates, risks }) => {
    const { updated_at, author } = rows.find((row) => row.id === id)!;
    return {
      kind: 'confirmation',
      id,
      at: updated_at,
      title: CONFIRMATION_TITLE,
      subject: nameOf(catalog, terms),
      detail: `A policy to confirm, from ${author.name}`,
      href: `/v1/approval-policies/${id}`,
      asked_role_ids: confirmingRoles(routing, risks),
      gates: gates.map(referTo),
    };
  });
}

export async function suggestions(sql: Sql, catalog: Catalog): Promise<Item[]> {
  const found = await findSuggestions(sql, catalog, { inHurry: true });
  if (found.length === 0) return [];
  const context = await loadPolicyContext(sql, catalog.workspace, catalog);
  const { delegating: asked_role_ids } = await loadRouting(sql, catalog.workspace);
  return found.map((each) => ({
    kind: 'suggestion',
    id: each.id,
    at: each.since,
    title: `Suggested policy: ${nameOf(catalog, each.terms)}`,
    subject: nameOf(catalog, each.terms),
    detail: each.current?.isRevised ? 'A suggested change to a policy' : 'A suggested policy',
    href: `/v1/policy-suggestions/${each.id}`,
    asked_role_ids,
    suggestion: { summary: sentenceOf(context, each), most: mostOf(catalog, each), basis: basisOf(each) },
  }));
}
