/** Defines the query parameters that filter records, and the SQL that applies them to the tallies. */
import { z } from 'zod';
import { word } from '../../config/value-schemas.js';
import { DAY_MS } from '../../engine/time.js';
import { RESULTS } from './ending.js';

const isCountable = (text: string): boolean => /^[1-8]/.test(text);
export const utcDay = z.iso.date('must be a day, such as 2027-01-31').refine(isCountable, 'must be a recent day');

/** Parses a time or a date. A date means the start of that day, plus `days`. */
const moment = (days: number): z.ZodType<Date, string> =>
  z
    .union([z.iso.date(), z.iso.datetime({ offset: true })], 'must be a day, such as 2027-01-31, or an RFC 3339 time')
    .refine(isCountable, 'must be a recent day')
    .transform((text) => new Date(Date.parse(text) + (text.includes('T') ? 0 : days * DAY_MS)));

/** The filters that the daily totals take too. */
export const tallyFilters = {
  agent_id: z.string().optional(),
  policy_id: z.string().optional(),
  requires: z.string().optional(),
  via: word(['policy', 'person']).optional(),
  result: word(RESULTS).optional(),
};
export type TallyFilters = z.infer<z.ZodObject<typeof tallyFilters>>;

export const recordFilters = {
  ...tallyFilters,
  from: moment(0).optional().describe('The first UTC day, or the first moment.'),
  to: moment(1).optional().describe('The last UTC day, or the moment to stop before.'),
  approval_id: z.string().optional(),
  request_id: z.string().optional(),
  disputed: word(['true', 'false']).optional(),
};
export type RecordFilters = z.infer<z.ZodObject<typeof recordFilters>>;

export function isInOrder({ from, to }: RecordFilters): boolean {
  return !(from instanceof Date && to instanceof Date) || from < to;
}
export const OUT_OF_ORDER = { path: ['to'], message: 'must not be before from' };

/** An SQL condition on the tallies. `tallyValues` supplies its parameters, `$1` to `$3`. */
export const TALLY_MATCHES = `workspace = $1 and ($2::text is null or agent_id = $2) and gate @> $3::jsonb`;

export function tallyValues(workspace: string, filters: RecordFilters): unknown[] {
  return [workspace, filters.agent_id ?? null, gateFilter(filters)];
}

/** The JSON that the `gate` of a matching record contains. `counting.ts` builds that column. */
export function gateFilter({ policy_id, requires, via, result, approval_id, disputed }: RecordFilters): string {
  return JSON.stringify({ policy_id, requires, via, result, approval_id, disputed: disputed && disputed === 'true' });
}
