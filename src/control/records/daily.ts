/** Returns the totals of the last few UTC days, one item for each. */
import { z } from 'zod';
import { type Database, now } from '../../db/database.js';
import { DAY_MS } from '../../engine/time.js';
import type { TallyFilters } from './filters.js';
import { dayOf } from './periods.js';
import { sumView, totalsOf } from './totals.js';

export const dailyView = z.object({
  items: z.array(sumView.extend({ day: z.iso.date() })),
  next: z.null(),
  total: sumView.describe('Of all these days.'),
});

/** Returns the `days` UTC days that end on `to`, newest first. `to` defaults to today. */
export async function dailyTotals(
  database: Database,
  workspace: string,
  { days, to, ...filters }: TallyFilters & { days: number; to?: string | undefined },
): Promise<z.infer<typeof dailyView>> {
  const end = Date.parse(to ?? dayOf(await now(database))) + DAY_MS;
  const range = { from: new Date(end - days * DAY_MS), to: new Date(end) };
  const { periods, total } = await totalsOf(database, workspace, { ...filters, ...range });
  return { items: periods.map(({ from, to: _to, ...sum }) => ({ day: from, ...sum })), next: null, total };
}
