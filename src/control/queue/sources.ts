/** Loads each kind of item in the queue, with a link to where it can be read in full and answered. */
import { z } from 'zod';
import type { PostedSpend } from '../../config/spend-event.js';
import type { Sql } from '../../db/database.js';
import { money } from '../../engine/money.js';
import { RISKS } from '../../engine/risk.js';
import { RULE_VERDICTS } from '../../engine/rules/evaluate.js';
import { LISTED_BYTES, loadAsked } from '../approvals/asked.js';
import { loadRouting } from '../approvals/routing.js';
import { rolesOf } from '../auth/authorities.js';
import { loadPolicyContext } from '../policies/context.js';
import { nameOf } from '../policies/summary.js';
import { type Actor, moneyView } from '../responses/views.js';
import type { Catalog } from '../storage/catalog.js';
import { gateReference, referTo } from '../storage/gates.js';
import { approvalTitle, eventTitle, proposalTitle, QUEUE_KINDS, waitingGatesTitle } from '../storage/queue-titles.js';
import { resolveAll } from '../storage/resolution.js';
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
  suggestion: z.object({ summary: z.string(), most: z.string(), basis: z.string() }).optional(),
});

export type Item = z.infer<typeof queueItemView>;

/** Loads the items of one kind that have these ids. The search has already found their times. */
type Source = (sql: Sql, catalog: Catalog, ids: string[]) => Promise<Omit<Item, 'kind' | 'at'>[]>;

async function delegatingRoles(sql: Sql, workspace: string): Promise<string[]> {
  const roles = await rolesOf(sql, workspace);
  return roles.filter(({ authorities }) => authorities.includes('approvals:delegate')).map(({ id }) => id);
}

const approval: Source = async (sql, catalog, ids) => {
  const all = await loadAsked(sql, catalog, ids, LISTED_BYTES);
  const rows = await approvalRows(sql, catalog.workspace, all);
  const routing = await loadRouting(sql, catalog.workspace);
  return all.map((asked, index) => ({
    id: asked.id,
    title: approvalTitle(asked, asked.money),
    subject: asked.requires,
    detail: `${asked.agent_id} at ${asked.host}`,
    href: `/v1/approvals/${asked.id}`,
    asked_role_ids: routing[asked.risk],
    risk: asked.risk,
    money: asked.money,
    approval: rows[index],
  }));
};

const event: Source = async (sql, { workspace }, ids) => {
  const rows = await sql.query<Pick<Item, 'id' | 'verdict'> & { body: PostedSpend }>(
    `select d.id, d.verdict, e.body from decisions d join events e on (e.workspace, e.id) = (d.workspace, d.event_id)
     where d.workspace = $1 and d.id = any ($2)`,
    [workspace, ids],
  );
  const { medium: asked_role_ids } = await loadRouting(sql, workspace);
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

const proposal: Source = async (sql, { workspace }, ids) => {
  const rows = await sql.query<{ id: string; by: Actor }>(
    'select id, proposed_by as by from policy_proposals where workspace = $1 and id = any ($2)',
    [workspace, ids],
  );
  const asked_role_ids = await delegatingRoles(sql, workspace);
  return rows.map(({ id, by }) => ({
    id,
    title: proposalTitle(by),
    subject: 'A proposed policy',
    detail: `from ${by.name}`,
    href: `/v1/policy-proposals/${id}`,
    asked_role_ids,
  }));
};

/** The kinds of item that are stored. */
export const SOURCES = { approval, event, proposal };

/** Returns one item for each policy that is on and has gates waiting for a person to accept them. */
export async function waitingGates(sql: Sql, catalog: Catalog): Promise<Item[]> {
  const resolved = await resolveAll(catalog.agents, catalog);
  const asked_role_ids = await delegatingRoles(sql, catalog.workspace);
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

export async function suggestions(sql: Sql, catalog: Catalog): Promise<Item[]> {
  const found = await findSuggestions(sql, catalog, { inHurry: true });
  if (found.length === 0) return [];
  const context = await loadPolicyContext(sql, catalog.workspace, catalog);
  const asked_role_ids = await delegatingRoles(sql, catalog.workspace);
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
