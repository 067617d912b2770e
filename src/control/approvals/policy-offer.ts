/** Summarises what people have approved for one act, so that the console can offer a policy for it. */
import { z } from 'zod';
import { name, strict } from '../../config/value-schemas.js';
import { one, type Sql } from '../../db/database.js';
import { banknoteAbove, money, roundAbove, standardMinorUnits } from '../../engine/money.js';
import { isAutomatable } from '../../engine/policies/policy.js';
import { READ_TO_DECIDE } from '../auth/authorities.js';
import { route, type Route } from '../http/route.js';
import { isValidOneLineLimit } from '../policies/one-line.js';
import { paging } from '../responses/page.js';
import { moneyView } from '../responses/views.js';
import { loadCatalog } from '../storage/catalog.js';
import { reachedGates } from '../storage/gates.js';

const OFFER_AFTER = 3;

export const amountsView = z.object({
  currency: z.string(),
  count: z.int(),
  largest: moneyView,
  total: moneyView,
  all_under: moneyView,
  suggested_low: moneyView,
  offer: z
    .string()
    .nullable()
    .describe('A sentence, from the third approval on, where the one line would take the figure.'),
});

async function canBeDelegated(sql: Sql, workspace: string, requires: string): Promise<boolean> {
  const gates = reachedGates(await loadCatalog(sql, workspace), null);
  return gates.some(({ gate }) => gate.requires === requires && isAutomatable(gate));
}

async function approvedAmounts(
  sql: Sql,
  workspace: string,
  requires: string,
  days: number,
): Promise<z.infer<typeof amountsView>[]> {
  const approved = `approvals where workspace = $1 and requires = $2 and status = 'approved' and amount >= 0
    and answered_at > (select clock()) - make_interval(hours => 24 * $3)`;
  const values = [workspace, requires, days];
  const catalog = await loadCatalog(sql, workspace);

  const amounts = [];
  for (const { currency } of await sql.query<{ currency: string }>(
    `select distinct currency from ${approved}`,
    values,
  )) {
    // Operations may use different units for one currency. Convert each amount to the standard minor unit, rounding up.
    const standard = 'ceil(amount * 10::numeric ^ ($5 - minor_units))';
    const row = await one(
      sql.query<{ count: number; largest: string; total: string }>(
        `select count(*)::int, coalesce(max(${standard}), 0) as largest, coalesce(sum(${standard}), 0) as total
         from ${approved} and currency = $4`,
        [...values, currency, standardMinorUnits(currency)],
      ),
    );
    const largest = BigInt(row.largest);
    const [all_under, suggested_low] = [money(roundAbove(largest), currency), money(banknoteAbove(largest), currency)];
    const offer =
      `${row.count} ${requires} requests approved in the last ${days === 1 ? 'day' : `${days} days`}, all under ${all_under.display}. ` +
      `Approve those under ${suggested_low.display} automatically?`;
    const offers =
      row.count >= OFFER_AFTER && isValidOneLineLimit(catalog, requires, currency, Number(suggested_low.amount));
    amounts.push({
      currency,
      count: row.count,
      largest: money(largest, currency),
      total: money(BigInt(row.total), currency),
      all_under,
      suggested_low,
      offer: offers ? offer : null,
    });
  }
  return amounts.toSorted((a, b) => b.count - a.count);
}

export const offerRoutes: Route[] = [
  route(
    {
      at: 'GET /v1/approvals/answered',
      summary: 'How often people have approved and declined one act',
      ...READ_TO_DECIDE,
      query: strict({ requires: name }),
      answer: z.object({
        requires: z.string(),
        count: z.int().describe('How many were approved.'),
        declined: z.int(),
        offer: z.boolean().describe('Whether to offer a policy: from the third approval of an act that one may cover.'),
      }),
    },
    async ({ context: { database }, caller: { workspace }, query: { requires } }) => {
      const { count, declined } = await one(
        database.query<{ count: number; declined: number }>(
          `select count(*) filter (where status = 'approved')::int as count, count(*) filter (where status = 'declined')::int as declined
           from approvals where workspace = $1 and requires = $2`,
          [workspace, requires],
        ),
      );
      return {
        requires,
        count,
        declined,
        offer: count >= OFFER_AFTER && (await canBeDelegated(database, workspace, requires)),
      };
    },
  ),

  route(
    {
      at: 'GET /v1/approvals/amounts',
      summary: 'The amounts approved for one act, by currency, the most approved first, with a figure for the one line',
      ...READ_TO_DECIDE,
      query: strict({ ...paging, requires: name, days: z.coerce.number().int().min(1).max(366).default(30) }),
      answer: z.object({ items: z.array(amountsView), next: z.null() }),
    },
    async ({ context, caller, query: { requires, days } }) => ({
      items: await approvedAmounts(context.database, caller.workspace, requires, days),
      next: null,
    }),
  ),
];
