/** Filters, sorts and counts the queue. Items of every kind are compared in one query, so that they share one order. */
import { z } from 'zod';
import { strict } from '../../config/value-schemas.js';
import type { Sql } from '../../db/database.js';
import { ISO_MINOR_UNITS, money } from '../../engine/money.js';
import { RISKS } from '../../engine/risk.js';
import { idList, paging } from '../responses/page.js';
import { type MoneyColumns, moneyFrom, moneyView } from '../responses/views.js';
import { QUEUE_KINDS, type QueueKind } from '../storage/queue-titles.js';

const MICROSECONDS = '(extract(epoch from at) * 1e6)::bigint';
/** Two numbers by which each order sorts, lowest first. The id breaks a tie. */
const ORDERS = {
  newest: `0, -${MICROSECONDS}`,
  oldest: `0, ${MICROSECONDS}`,
  largest: `coalesce(-abs(whole_units), 1), ${MICROSECONDS}`,
};

export const queueQuery = strict({
  limit: paging.limit,
  cursor: z
    .string()
    .regex(/^-?\d{1,40}(\.\d{1,40})?~-?\d{1,18}~\w{1,64}$/, 'must be the "next" of an earlier page')
    .optional(),
  sort: z
    .enum(['newest', 'oldest', 'largest'], 'must be newest, oldest or largest')
    .default('newest')
    .describe('`largest` compares whole units, whatever the currency.'),
  q: z
    .string()
    .max(200, 'may have at most 200 characters')
    .optional()
    .describe("Words that must all be in an item's values, amount, agent, act or address, in any letter case."),
  kind: z.enum(QUEUE_KINDS).optional(),
  agent_id: z.string().optional(),
  requires: z.string().optional(),
  risk: z.enum(RISKS).optional(),
  id: idList.optional(),
});
export type QueueQuery = z.infer<typeof queueQuery>;

export const groupView = z.object({
  kind: z.enum(QUEUE_KINDS),
  agent_id: z.string().nullable(),
  requires: z.string().nullable(),
  waiting: z.int().describe('How many are waiting, whatever the filters.'),
  count: z.int().describe('How many of those match the filters.'),
  money: z.array(moneyView).describe('For approvals, the total in each currency of those that match.'),
  without_money: z.int().describe('How many of those that match add nothing to `money`.'),
});
type Group = z.infer<typeof groupView>;

/** An item that has no row of its own in the database. */
export interface Computed {
  kind: QueueKind;
  id: string;
  at: Date;
  words: string;
}

const UNUSUAL_MINOR_UNITS = JSON.stringify(Object.fromEntries([...ISO_MINOR_UNITS].filter(([, units]) => units !== 2)));

/** PostgreSQL cannot read any member of a JSON object that has certain \u escapes in it. */
const EVENT = String.raw`replace(body::text, '\u', '/u')::json`;

/** PostgreSQL computes only the columns that a query uses, so the values are read only for a search. */
const WAITING = `(
  select 'approval' as kind, id, created_at as at, agent_id, requires, risk, amount, currency, minor_units,
    (amount || 'e-' || minor_units)::numeric as whole_units,
    concat_ws(' ', agent_id, requires, host || path, currency, bound, undeclared, names) as words
  from approvals where workspace = $1 and status = 'open' and expires_at > (select clock())
  union all
  select 'event', decision_id, waiting_since, null, null, null, null, null, null,
    (${EVENT}->>'amount' || 'e-' || coalesce('${UNUSUAL_MINOR_UNITS}'::jsonb->>(${EVENT}->>'currency'), '2'))::numeric,
    body::text
  from events where workspace = $1 and waiting_since is not null
  union all
  select 'proposal', id, created_at, null, null, null, null, null, null, null, 'proposed policy ' || proposed_by::text
  from policy_proposals where workspace = $1 and status = 'open'
  union all
  select kind, id, at, null, null, null, null, null, null, null, words
  from json_to_recordset($2) as computed (kind text, id text, at timestamptz, words text)
) as waiting`;

const MATCHES = `($3::text is null or kind = $3) and ($4::text is null or agent_id = $4)
  and ($5::text is null or requires = $5) and ($6::text is null or risk = $6) and ($7::text[] is null or id = any ($7))
  and ($8::text[] is null or concat_ws(' ', whole_units, words) ilike all ($8))`;

/** An amount is found as people write it: "£1,200.50" finds 1200.50. */
function patternsOf(search = ''): string[] | null {
  const words = search.match(/\S+/g)?.map((word) => word.replace(/^\p{Sc}?\d[\d,.]*$/u, withoutSymbols));
  // The values are stored as JSON, in which a quote or a backslash is escaped.
  return (
    words?.map(
      (word) =>
        `%${JSON.stringify(word)
          .slice(1, -1)
          .replaceAll(/[\\%_]/g, '\\$&')}%`,
    ) ?? null
  );
}

function withoutSymbols(amount: string): string {
  return amount.replaceAll(/[^\d.]/g, '');
}

function valuesOf(workspace: string, computed: Computed[], query: QueueQuery): unknown[] {
  const { kind, agent_id, requires, risk, id, q } = query;
  const filters = [kind, agent_id, requires, risk, id, patternsOf(q)].map((filter) => filter ?? null);
  return [workspace, JSON.stringify(computed), ...filters];
}

export interface Found {
  kind: QueueKind;
  id: string;
  at: Date;
}

export async function findPage(
  sql: Sql,
  workspace: string,
  computed: Computed[],
  query: QueueQuery,
): Promise<{ found: Found[]; next: string | null }> {
  const { sort, cursor, limit } = query;
  const rows = await sql.query<Found & { place: string }>(
    `select kind, id, at, concat_ws('~', major, minor, id) as place from (
       select * from (select kind, id, at, ${ORDERS[sort]} from ${WAITING} where ${MATCHES}) as placed (kind, id, at, major, minor)
       where $11::text is null or (major, minor, id) > ($9::numeric, $10::bigint, $11)
       order by major, minor, id limit ${limit + 1}) as page
     order by major, minor, id`,
    [...valuesOf(workspace, computed, query), ...(cursor?.split('~') ?? [null, null, null])],
  );
  return {
    found: rows.slice(0, limit).map(({ kind, id, at }) => ({ kind, id, at })),
    next: rows.length > limit ? rows[limit - 1]!.place : null,
  };
}

/** Counts the approvals of each agent and act, and the items of each other kind. */
export async function findGroups(
  sql: Sql,
  workspace: string,
  computed: Computed[],
  query: QueueQuery,
): Promise<Group[]> {
  const rows = await sql.query<Omit<Group, 'money' | 'without_money'> & MoneyColumns>(
    `select kind, agent_id, requires, currency, minor_units, count(*)::int as waiting,
       count(*) filter (where matches)::int as count, sum(abs(amount)) filter (where matches) as amount
     from (select kind, agent_id, requires, currency, minor_units, amount, ${MATCHES} as matches from ${WAITING} offset 0) as marked
     group by 1, 2, 3, 4, 5 order by 1, 2, 3, 4, 5`,
    valuesOf(workspace, computed, query),
  );
  const groups = new Map<string, Group>();
  for (const row of rows) {
    const { kind, agent_id, requires } = row;
    const key = `${kind} ${agent_id} ${requires}`;
    const group = groups.get(key) ?? { kind, agent_id, requires, waiting: 0, count: 0, money: [], without_money: 0 };
    const total = moneyFrom(row);
    group.waiting += row.waiting;
    group.count += row.count;
    if (total) group.money.push(total);
    else group.without_money += row.count;
    groups.set(key, group);
  }
  return [...groups.values()];
}

export const totalView = z.object({ requires: z.string(), money: moneyView });

/** Acts stay apart, because a refund does not add to a charge. */
export function totalsOf(groups: Group[]): z.infer<typeof totalView>[] {
  const totals = new Map<string, z.infer<typeof totalView>>();
  for (const group of groups) {
    for (const { amount, currency, minor_units } of group.money) {
      const key = `${group.requires} ${currency} ${minor_units}`;
      const sum = amount + (totals.get(key)?.money.amount ?? 0n);
      totals.set(key, { requires: group.requires!, money: money(sum, currency, minor_units) });
    }
  }
  return [...totals.values()];
}
