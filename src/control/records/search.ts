/** Finds the records that match a filter, using the tallies to skip ranges that have no match. */
import type { Sql } from '../../db/database.js';
import { WITH_ENDING } from './ending.js';
import { type RecordFilters, TALLY_MATCHES, tallyValues } from './filters.js';
import { STALE_BLOCKS, UNTALLIED } from './tallies.js';

/** A range of `seq` values that includes `first` and excludes `beyond`. */
interface Span {
  first: string;
  beyond: string;
}

/** Returns the ranges below `cursor` that may contain a match, newest first. */
async function spansOf(sql: Sql, workspace: string, filters: RecordFilters, cursor: string): Promise<Span[]> {
  const { policy_id, requires, via, result, from, to, approval_id, request_id, disputed } = filters;
  const hasOwnIndex = approval_id !== undefined || request_id !== undefined || disputed === 'true';
  if (hasOwnIndex || (policy_id ?? requires ?? via ?? result ?? from ?? to) === undefined)
    return [{ first: '0', beyond: cursor }];

  return sql.query<Span>(
    `select lower(span) as first, upper(span) as beyond from unnest((
       select range_agg(span) * int8multirange(int8range(0, $4)) from (
         select int8range(first_seq, last_seq, '[]') as span from tallies
         where ${TALLY_MATCHES} and first_seq < $4
           and ($5::timestamptz is null or last_at >= $5) and ($6::timestamptz is null or first_at < $6)
         union all ${STALE_BLOCKS} union all select ${UNTALLIED}) as spans
     )) as span order by first desc`,
    [...tallyValues(workspace, filters), cursor, from ?? null, to ?? null],
  );
}

const DISPUTED = {
  true: 'and id = any (array(select record_id from disputes))',
  false: 'and not exists (select from disputes where record_id = id)',
};

function matchesIn(
  sql: Sql,
  workspace: string,
  filters: RecordFilters,
  span: Span,
  limit: number,
): Promise<{ seq: string }[]> {
  const { agent_id, policy_id, requires, via, result, from, to, approval_id, request_id, disputed } = filters;
  const values = [
    workspace,
    span.first,
    span.beyond,
    agent_id,
    policy_id,
    requires,
    from,
    to,
    approval_id,
    request_id,
    via,
  ];
  return sql.query<{ seq: string }>(
    `select seq from records r ${result ? WITH_ENDING : ''} where workspace = $1 and seq >= $2 and seq < $3
       and ($4::text is null or agent_id = $4) and ($5::text is null or policy_id = $5)
       and ($6::text is null or requires = $6) and ($7::timestamptz is null or at >= $7)
       and ($8::timestamptz is null or at < $8) and ($9::text is null or approval_id = $9)
       and ($10::text is null or request_id = $10) and ($11::text is null or ($11 = 'person') = (policy_id is null))
       ${disputed ? DISPUTED[disputed] : ''} ${result ? 'and ending.result = $12' : ''}
     order by seq desc limit ${limit}`,
    [...values, ...(result ? [result] : [])].map((value) => value ?? null),
  );
}

/** Yields the `seq` of each matching record, newest first, in batches of `size`. Only the last batch may be smaller. */
export async function* search(
  sql: Sql,
  workspace: string,
  filters: RecordFilters,
  cursor: string,
  size: number,
): AsyncGenerator<string[], void> {
  let batch: string[] = [];
  for (let { first, beyond } of await spansOf(sql, workspace, filters, cursor)) {
    for (;;) {
      const rows = await matchesIn(sql, workspace, filters, { first, beyond }, size - batch.length);
      batch.push(...rows.map(({ seq }) => seq));
      if (batch.length < size) break;
      beyond = batch.at(-1)!;
      yield batch;
      batch = [];
    }
  }
  if (batch.length > 0) yield batch;
}
