/** Adds up the records that match a filter, for the whole range and for each UTC day, month or year in it. */
import { z } from 'zod';
import { type Database, now, type Sql } from '../../db/database.js';
import { groupsOf } from '../../engine/groups.js';
import { money, type Money, rescale, standardMinorUnits } from '../../engine/money.js';
import { type MoneyColumns, moneyView } from '../responses/views.js';
import { counts } from './counting.js';
import { type Result, RESULTS } from './ending.js';
import { type RecordFilters, TALLY_MATCHES, tallyValues } from './filters.js';
import { dayOf, lastDayBefore, periodsOf, STEPS } from './periods.js';
import { LINE, linesOf, recordsIn, STALE_BLOCKS, UNTALLIED } from './tallies.js';

export const sumView = z.object({
  records: z.int().describe('How many records match: the length of the list, and of an export.'),
  person: z.int().describe('Requests that a person approved at some gate. Retries are not counted.'),
  policy: z.int().describe('Requests that policies alone approved. Retries are not counted.'),
  money: z
    .array(moneyView.extend({ requires: z.string() }))
    .describe('The money that was sent, for each act and currency.'),
  acts: z
    .array(
      z.object({
        requires: z.string(),
        result: z.enum(RESULTS),
        count: z.int().describe('How many calls. A batch has several, and a retry has none.'),
        money: moneyView.nullable(),
      }),
    )
    .describe('One item for each act, currency and result.'),
});
type Sum = z.infer<typeof sumView>;

const days = { from: z.iso.date(), to: z.iso.date() };

export const totalsView = z.object({
  ...days,
  time_zone: z.literal('UTC'),
  total: sumView,
  step: z.enum(STEPS).describe('The length of a period: the shortest that covers the range in 366 of them.'),
  periods: z.array(sumView.extend(days)).describe('The whole range, newest first, including empty periods.'),
});

interface Line extends MoneyColumns {
  day: string;
  via: 'person' | 'policy';
  requires: string;
  result: Result;
  records: number;
  requests: number;
  count: number;
}

const IN_TIME = (first: string, last: string): string => `${first} >= $4::timestamptz and ${last} < $5::timestamptz`;

/**
 * SQL for up-to-date tallies. A block is read from its records if it is stale, or if the range starts or ends inside one
 * of its lines. It is one statement, so that a block which is being tallied right now is counted exactly once.
 */
const FROM_TALLIES = `
  with reread as materialized (
    ${STALE_BLOCKS}
    union select block from tallies
    where ${TALLY_MATCHES} and day in (($4::timestamptz at time zone 'UTC')::date, ($5::timestamptz at time zone 'UTC')::date)
      and ${IN_TIME('last_at', 'first_at')} and not (${IN_TIME('first_at', 'last_at')}))
  select ${LINE} from tallies
  where ${TALLY_MATCHES} and ${IN_TIME('first_at', 'last_at')} and block <> all (array(table reread))
  union all ${linesOf(
    `${recordsIn(`table reread union all select ${UNTALLIED}`)}
     where ${IN_TIME('at', 'at')} and ($2::text is null or agent_id = $2)`,
  )}`;

/** The same for one approval or one request, which the tallies do not tell apart. */
const FROM_RECORDS = linesOf(
  `select seq, request_id from records
   where workspace = $1 and ($2::text is null or agent_id = $2) and ${IN_TIME('at', 'at')}
     and ($6::text is null or approval_id = $6) and ($7::text is null or request_id = $7)`,
  { withApproval: true },
);

async function linesFor(sql: Sql, workspace: string, filters: RecordFilters): Promise<Line[]> {
  const { from = '-infinity', to = 'infinity', approval_id = null, request_id = null } = filters;
  const ids = (approval_id ?? request_id) === null ? [] : [approval_id, request_id];
  return sql.query<Line>(
    `select to_char(day, 'YYYY-MM-DD') as day, via, gate->>'requires' as requires, gate->>'result' as result,
       currency, minor_units, sum(records)::integer as records,
       coalesce(sum(records) filter (where ${counts('earlier', '$3')}), 0)::integer as requests,
       coalesce(sum(records) filter (where ${counts('twins', '$3')}), 0)::integer as count,
       sum(amount) filter (where ${counts('twins', '$3')}) as amount
     from (${ids.length > 0 ? FROM_RECORDS : FROM_TALLIES}) as lines where gate @> $3
     group by lines.day, via, requires, result, currency, minor_units`,
    [...tallyValues(workspace, filters), from, to, ...ids],
  );
}

/** Adds amounts of one currency exactly, in the finest units that any of them uses. */
function moneyIn(lines: Line[]): Money | null {
  const { currency } = lines[0]!;
  if (currency === null) return null;
  const unitsOf = (line: Line): number => line.minor_units ?? standardMinorUnits(currency);
  const units = lines.reduce((most, line) => Math.max(most, unitsOf(line)), standardMinorUnits(currency));
  const amounts = lines.map((line) => rescale(BigInt(line.amount ?? 0), unitsOf(line), units, 'up'));
  return money(
    amounts.reduce((sum, amount) => sum + amount),
    currency,
    units,
  );
}

function sumOf(lines: Line[]): Sum {
  const add = (key: 'records' | 'requests' | 'count', some: Line[]): number =>
    some.reduce((sum, line) => sum + line[key], 0);
  const requests = (via: Line['via']): number =>
    add(
      'requests',
      lines.filter((line) => line.via === via),
    );
  const groups = groupsOf(
    lines.filter(({ count }) => count > 0),
    ({ requires, currency, result }) => `${requires} ${currency ?? ''} ${RESULTS.indexOf(result)}`,
  );
  const acts = [...groups.keys()].toSorted().map((key) => {
    const alike = groups.get(key)!;
    const { requires, result } = alike[0]!;
    return { requires, result, count: add('count', alike), money: moneyIn(alike) };
  });
  return {
    records: add('records', lines),
    person: requests('person'),
    policy: requests('policy'),
    money: acts.flatMap((act) => (act.result === 'sent' && act.money ? { requires: act.requires, ...act.money } : [])),
    acts,
  };
}

/** An open range runs from the first matching record to today. */
export async function totalsOf(
  database: Database,
  workspace: string,
  filters: RecordFilters,
): Promise<z.infer<typeof totalsView>> {
  const lines = await database.transaction((sql) => linesFor(sql, workspace, filters));
  const ends = [
    ...lines.map(({ day }) => day),
    ...(filters.from ? [dayOf(filters.from)] : []),
    filters.to ? lastDayBefore(filters.to) : dayOf(await now(database)),
  ].toSorted();
  const [from, to] = [filters.from ? dayOf(filters.from) : ends[0]!, ends.at(-1)!];

  const { step, periods, keyOf } = periodsOf(from, to);
  const byPeriod = groupsOf(lines, ({ day }) => keyOf(day));
  return {
    from,
    to,
    time_zone: 'UTC',
    total: sumOf(lines),
    step,
    periods: periods.map((period) => ({ ...period, ...sumOf(byPeriod.get(keyOf(period.from)) ?? []) })).toReversed(),
  };
}
