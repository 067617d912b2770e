/** Loads each kind of item in the queue, with a link to where it can be read in full and answered. */
import { z } from 'zod';
import type { PostedSpend } from '../../config/spend-event.js';
import type { Sql } from '../../db/database.js';
import { money } from '../../engine/money.js';
import { type Risk, RISKS } from '../../engine/risk.js';
import { RULE_VERDICTS } from '../../engine/rules/evaluate.js';
import { loadRouting } from '../approvals/routing.js';
import { rolesOf } from '../auth/authorities.js';
import type { Paging } from '../responses/page.js';
import { type Actor, type MoneyColumns, moneyFrom, moneyView } from '../responses/views.js';
import { loadCatalog } from '../storage/catalog.js';
import { gateReference, referTo } from '../storage/gates.js';
import { approvalTitle, eventTitle, proposalTitle, QUEUE_KINDS, waitingGatesTitle } from '../storage/queue-titles.js';
import { resolveAll } from '../storage/resolution.js';
import { policiesWithWaitingGates } from '../storage/waiting-gates.js';

export const queueItemView = z.object({
  kind: z.enum(QUEUE_KINDS),
  id: z.string().describe("The approval's, the decision's, the proposal's or the policy's."),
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
});

/** `seq` is the item's time in microseconds, which orders items of every kind. */
type Item = z.infer<typeof queueItemView> & { seq: string };
type Source = (sql: Sql, workspace: string, paging: Paging) => Promise<Item[]>;

const SEQ = '(extract(epoch from created_at) * 1e6)::bigint';
/**
 * Converts the cursor to a timestamp, and not each timestamp to a number, so that an index can find the start of a
 * page.
 */
const NEWEST = `created_at < timestamptz 'epoch' + $2::bigint * interval '1 microsecond' order by created_at desc limit $3`;

async function delegatingRoles(sql: Sql, workspace: string): Promise<string[]> {
  const roles = await rolesOf(sql, workspace);
  return roles.filter(({ authorities }) => authorities.includes('approvals:delegate')).map(({ id }) => id);
}

const approvals: Source = async (sql, workspace, { cursor, limit }) => {
  type Row = Pick<Item, 'seq' | 'id' | 'at'> & MoneyColumns & { risk: Risk } & Parameters<typeof approvalTitle>[0];
  const rows = await sql.query<Row>(
    `select ${SEQ} as seq, id, created_at as at, risk, agent_id, requires, skill_id, host, amount, currency, minor_units from approvals
     where workspace = $1 and status = 'open' and expires_at > (select clock()) and ${NEWEST}`,
    [workspace, cursor, limit + 1],
  );
  const routing = await loadRouting(sql, workspace);
  return rows.map((row) => {
    const { seq, id, at, risk } = row;
    const amount = moneyFrom(row);
    const title = approvalTitle(row, amount);
    return {
      kind: 'approval',
      seq,
      id,
      at,
      title,
      subject: row.requires,
      detail: `${row.agent_id} at ${row.host}`,
      href: `/v1/approvals/${id}`,
      asked_role_ids: routing[risk],
      risk,
      money: amount,
    };
  });
};

const events: Source = async (sql, workspace, { cursor, limit }) => {
  const rows = await sql.query<Pick<Item, 'seq' | 'id' | 'at' | 'verdict'> & { event: PostedSpend }>(
    `select ${SEQ} as seq, decision_id as id, created_at as at, body as event,
       (select verdict from decisions d where d.id = e.decision_id)
     from (select *, waiting_since as created_at from events) e where workspace = $1 and created_at is not null and ${NEWEST}`,
    [workspace, cursor, limit + 1],
  );
  const { medium: asked_role_ids } = await loadRouting(sql, workspace);
  return rows.map(({ event, ...row }) => {
    const amount = money(event.amount, event.currency);
    const title = eventTitle(event, row.verdict);
    return {
      kind: 'event',
      ...row,
      title,
      subject: event.vendor,
      detail: event.employee ?? event.id,
      href: `/v1/decisions/${row.id}`,
      asked_role_ids,
      money: amount,
    };
  });
};

const proposals: Source = async (sql, workspace, { cursor, limit }) => {
  const rows = await sql.query<Pick<Item, 'seq' | 'id' | 'at'> & { by: Actor }>(
    `select ${SEQ} as seq, id, created_at as at, proposed_by as by from policy_proposals
     where workspace = $1 and status = 'open' and ${NEWEST}`,
    [workspace, cursor, limit + 1],
  );
  const asked_role_ids = await delegatingRoles(sql, workspace);
  return rows.map(({ by, ...row }) => {
    return {
      kind: 'proposal',
      ...row,
      title: proposalTitle(by),
      subject: 'A proposed policy',
      detail: `from ${by.name}`,
      href: `/v1/policy-proposals/${row.id}`,
      asked_role_ids,
    };
  });
};

/** Returns one item for each policy that is on and has gates waiting for a person to accept them. */
const waitingGates: Source = async (sql, workspace, { cursor }) => {
  const catalog = await loadCatalog(sql, workspace);
  const resolved = await resolveAll(catalog.agents, catalog);
  const asked_role_ids = await delegatingRoles(sql, workspace);
  return (await policiesWithWaitingGates(sql, catalog, resolved))
    .map(({ id, at, gates }): Item => {
      const title = waitingGatesTitle(gates);
      const href = `/v1/approval-policies/${id}`;
      return {
        kind: 'waiting_gates',
        seq: `${at.getTime()}000`,
        id,
        at,
        title,
        subject: 'New or changed operations',
        detail: gates
          .map(({ requires }) => requires)
          .slice(0, 3)
          .join(', '),
        href,
        asked_role_ids,
        gates: gates.map(referTo),
      };
    })
    .filter(({ seq }) => BigInt(seq) < BigInt(cursor));
};

export const SOURCES = [approvals, events, proposals, waitingGates];
