/** Totals the recorded requests and their money for each UTC day. */
import { z } from 'zod';
import { now, type Sql } from '../../db/database.js';
import { inStandardUnits, money } from '../../engine/money.js';
import { DAY_MS } from '../../engine/time.js';
import { type MoneyColumns, moneyFrom, moneyView } from '../responses/views.js';
import { TALLY_MATCHES, type TallyFilters, tallyValues } from './filters.js';
import { TALLIES_NOW } from './tallies.js';

const sumView = z.object({
  person: z.int().describe('Requests for which a person said yes at some gate. Retries are not counted.'),
  policy: z.int().describe('Requests that policies alone let out. Retries are not counted.'),
  money: z.array(moneyView).describe('A total for each currency, without what was not sent.'),
});

export const dailyView = z.object({
  items: z.array(sumView.extend({ day: z.iso.date() })),
  next: z.null(),
  total: sumView.describe('Of all these days.'),
});

interface Total extends MoneyColumns {
  day: string;
  via: 'person' | 'policy';
  requests: number;
}

function sumOf(totals: Total[]): z.infer<typeof sumView> {
  const counts = { person: 0, policy: 0 };
  const sums = new Map<string, bigint>();
  for (const total of totals) {
    counts[total.via] += total.requests;
    const spent = moneyFrom(total);
    if (spent) sums.set(spent.currency, (sums.get(spent.currency) ?? 0n) + inStandardUnits(spent));
  }
  return { ...counts, money: [...sums].map(([currency, amount]) => money(amount, currency)) };
}

/** Returns the `days` UTC days that end on `to`, newest first. `to` defaults to today. */
export async function dailyTotals(
  sql: Sql,
  workspace: string,
  { days, to, ...filters }: TallyFilters & { days: number; to?: string | undefined },
): Promise<z.infer<typeof dailyView>> {
  const last = to === undefined ? await now(sql) : new Date(to);
  const wanted = Array.from({ length: days }, (_, back) => new Date(+last - back * DAY_MS).toISOString().slice(0, 10));
  // Use one statement, so that a block which is being tallied right now is counted exactly once.
  const totals = await sql.query<Total>(
    `select to_char(day, 'YYYY-MM-DD') as day, via, sum(requests)::integer as requests, sum(amount) as amount, currency, minor_units
     from (${TALLIES_NOW}) as t
     where ${TALLY_MATCHES} and t.day between $4::text::date and $5::text::date
     group by t.day, via, currency, minor_units order by currency`,
    [...tallyValues(workspace, filters), wanted.at(-1), wanted[0]],
  );
  const items = wanted.map((day) => ({ day, ...sumOf(totals.filter((total) => total.day === day)) }));
  return { items, next: null, total: sumOf(totals) };
}
