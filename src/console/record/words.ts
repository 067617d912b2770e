/** The types, tabs and wording that the record's pages share. */
import type { totalsView } from '../../control/records/totals.js';
import type { labelledRecordView } from '../../control/records/view.js';
import type { View } from '../api/wire.js';

export type Recorded = View<typeof labelledRecordView>;
export type Totals = View<typeof totalsView>;
export type Sum = Totals['total'];
export type ActTotal = Sum['acts'][number];

export const TABS: [string, string][] = [
  ['/record', 'Requests'],
  ['/audit-log', 'Audit log'],
];

const DAYS = new Intl.DateTimeFormat('en-GB', { dateStyle: 'medium', timeZone: 'UTC' });

/** For example, "1 – 31 Jan 2027". Both days are included. */
export function daysInWords({ from, to }: { from: string; to: string }): string {
  return DAYS.formatRange(new Date(from), new Date(to));
}

export const figure = (count: number): string => count.toLocaleString('en');

/** Money is added up only within one act and one currency. */
export const kindOf = ({ requires, money }: ActTotal): string => `${requires} ${money?.currency ?? ''}`;
