/** Counts, week by week, the requests that people answered and those that policies approved. */
import { z } from 'zod';
import { type Database, now } from '../../db/database.js';
import { DAY_MS } from '../../engine/time.js';
import { dayOf, lastDayBefore } from './periods.js';
import { totalsOf } from './totals.js';

const WEEK_MS = 7 * DAY_MS;

export const weeklyView = z.object({
  items: z.array(
    z.object({
      from: z.iso.date().describe('A Monday, in UTC.'),
      to: z.iso.date(),
      answered: z.int().describe('Approvals that a person approved or declined.'),
      automatic: z.int().describe('Requests that policies alone approved.'),
      share: z.number().nullable().describe('`answered`, as a fraction of both. Null if there were none.'),
    }),
  ),
  next: z.null(),
});

/** Returns this week and the weeks before it, newest first. */
export async function weeklyShares(
  database: Database,
  workspace: string,
  { weeks, agent_id }: { weeks: number; agent_id?: string | undefined },
): Promise<z.infer<typeof weeklyView>> {
  const today = new Date(dayOf(await now(database)));
  const monday = +today - ((today.getUTCDay() + 6) % 7) * DAY_MS;
  const starts = Array.from({ length: weeks }, (_none, index) => monday - index * WEEK_MS);
  const range = { from: new Date(starts.at(-1)!), to: new Date(monday + WEEK_MS) };

  const { periods } = await totalsOf(database, workspace, { ...range, agent_id });
  const answers = await database.query<{ week: Date; count: number }>(
    `select date_trunc('week', answered_at, 'UTC') as week, count(*)::int from approvals
     where workspace = $1 and answered_at >= $2 and ($3::text is null or agent_id = $3) group by 1`,
    [workspace, range.from, agent_id ?? null],
  );
  const items = starts.map((start) => {
    const [from, to] = [dayOf(start), lastDayBefore(start + WEEK_MS)];
    const answered = answers.find(({ week }) => +week === start)?.count ?? 0;
    const automatic = periods.reduce((sum, day) => sum + (day.from >= from && day.from <= to ? day.policy : 0), 0);
    return {
      from,
      to,
      answered,
      automatic,
      share: answered + automatic === 0 ? null : answered / (answered + automatic),
    };
  });
  return { items, next: null };
}
