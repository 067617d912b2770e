/** Divides a range of UTC days into days, months or years, so that a chart can show all of it. */
import { DAY_MS } from '../../engine/time.js';

export const STEPS = ['day', 'month', 'year'] as const;
type Step = (typeof STEPS)[number];

export const MOST_PERIODS = 366;

/** How much of a date, such as 2027-01-31, the days of one period share. */
const SHARED: Record<Step, number> = { day: 10, month: 7, year: 4 };

const NEXT: Record<Step, (year: number, month: number, day: number) => number> = {
  day: (year, month, day) => Date.UTC(year, month, day + 1),
  month: (year, month) => Date.UTC(year, month + 1),
  year: (year) => Date.UTC(year + 1, 0),
};

export const dayOf = (moment: Date | number): string => new Date(moment).toISOString().slice(0, 10);

/** The last day of a range that stops before `end`. */
export const lastDayBefore = (end: Date | number): string => dayOf(+end - 1);

interface Periods {
  step: Step;
  /** Oldest first. The first and the last are clipped to the range. */
  periods: { from: string; to: string }[];
  /** Gives the same text for every day of one period. */
  keyOf: (day: string) => string;
}

/** Both days are included. */
export function periodsOf(from: string, to: string): Periods {
  const end = Date.parse(to) + DAY_MS;
  const days = (end - Date.parse(from)) / DAY_MS;
  const step = days <= MOST_PERIODS ? 'day' : days <= MOST_PERIODS * 30 ? 'month' : 'year';
  const periods: Periods['periods'] = [];
  for (let start = new Date(from); +start < end;) {
    const next = Math.min(end, NEXT[step](start.getUTCFullYear(), start.getUTCMonth(), start.getUTCDate()));
    periods.push({ from: dayOf(start), to: lastDayBefore(next) });
    start = new Date(next);
  }
  return { step, periods, keyOf: (day) => day.slice(0, SHARED[step]) };
}
