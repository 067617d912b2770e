/** Maintains the tallies: summaries of blocks of records, which keep daily totals and searches fast. */
import { type Database, one, type Sql } from '../../db/database.js';

/** The number of records in a block, and so the most that a search reads to find a record which a tally points to. */
const BLOCK = 2048;

/** SQL for the last `seq` that has been tallied in workspace `$1`. */
export const TALLIED = 'coalesce((select seq from tallied where workspace = $1), 0)';

/**
 * Builds SQL that tallies the requests of workspace `$1` whose first record `r` meets `condition`. Its columns are
 * those of the `tallies` table.
 */
function talliesOf(condition: string): string {
  // The lateral joins look up each request's rows by index. The planner cannot estimate how many requests the range
  // has, so with a plain join it would loop over one set for each row of the other.
  return `
    select $1::text as workspace, agent_id, gates, (first_at at time zone 'UTC')::date as day, via,
      -- A retry counts for nothing, but stays in its tally's range: that is how a search finds it.
      count(*) filter (where coalesce(place, 1) = 1 and not is_retry) as requests, sum(paid.amount) as amount,
      paid.currency, paid.minor_units,
      min(first_seq) as first_seq, max(last_seq) as last_seq, max(last_at) as last_at, min(first_at) as first_at,
      case when outcome is null then r.request_id end as unsettled_request_id
    from records r
    left join lateral (select outcome from outcomes where request_id = r.request_id offset 0) as ending on true
    -- A request is taken whole, though its records may lie on both sides of the range's end.
    cross join lateral (
      select min(seq) as first_seq, max(seq) as last_seq, min(at) as first_at, max(at) as last_at,
        bool_and(retry_of is not null) as is_retry,
        case when bool_or(policy_id is null) then 'person' else 'policy' end as via,
        jsonb_agg(distinct jsonb_build_object('requires', requires, 'policy_id', policy_id,
          'via', case when policy_id is null then 'person' else 'policy' end)) as gates
      from records where request_id = r.request_id) as request
    left join lateral (
      -- Two gates that read the same amount have seen one payment. One gate that reads it twice has seen a batch of two.
      select currency, minor_units, abs(amount) * max(times) as amount, row_number() over () as place
      from (select currency, minor_units, amount, count(*) as times from records c
            where request_id = r.request_id and amount is not null and retry_of is null
              and (outcome is distinct from 'not_sent'
                or exists (select from records where retry_key = c.retry_key and retry_of = c.id))
            group by currency, minor_units, amount, gate_key) as seen
      group by currency, minor_units, seen.amount) as paid on true
    where r.workspace = $1 and ${condition} and r.seq = first_seq
    group by agent_id, gates, day, via, paid.currency, paid.minor_units, unsettled_request_id`;
}

/** SQL for the requests that were tallied before their outcome was known, and turned out not to have been sent. */
const LATE = `select unsettled_request_id from tallies where workspace = $1 and unsettled_request_id is not null
  and (select outcome from outcomes where request_id = unsettled_request_id) = 'not_sent'`;

/** SQL for up-to-date tallies of workspace `$1`, including the records that have not been tallied yet. */
export const TALLIES_NOW = `
  select * from tallies where unsettled_request_id is null or unsettled_request_id not in (${LATE})
  union all (${talliesOf(`r.request_id = any (array(${LATE}))`)})
  union all (${talliesOf(`r.seq > ${TALLIED} and r.seq <= 999999999999999999`)})`;

/** Tallies a workspace's next block, if it is full and old enough for most of its outcomes to be known. */
async function tallyBlock(sql: Sql, workspace: string, limit: string, size: number): Promise<boolean> {
  // This locks the workspace's row, so that two replicas cannot count the same block.
  const { seq: above } = await one(
    sql.query<{ seq: string }>(
      'insert into tallied as t values ($1, 0) on conflict (workspace) do update set seq = t.seq returning seq',
      [workspace],
    ),
  );
  const [end] = await sql.query<{ seq: string }>(
    `select seq from (select seq, at from records where workspace = $1 and seq > $2 order by seq offset $3 limit 1) as last
     where seq <= $4 and abs(extract(epoch from clock() - at)) > 120`,
    [workspace, above, size - 1, limit],
  );
  if (!end) return false;
  await sql.query(`insert into tallies ${talliesOf('r.seq > $2 and r.seq <= $3')}`, [workspace, above, end.seq]);
  await sql.query('update tallied set seq = $2 where workspace = $1', [workspace, end.seq]);
  return true;
}

/**
 * Returns a function to call periodically. Each call tallies only what had been written by the previous call. A record
 * gets its `seq` before it commits, so tallying up to the newest visible record would permanently miss one that commits
 * late.
 */
export function tallier(database: Database, blockSize = BLOCK): () => Promise<void> {
  /** Every record up to `seq` belongs to a transaction that began before `transaction`. */
  let mark: { seq: string; transaction: string } | undefined;

  return async () => {
    if (mark) {
      const { seq, transaction } = mark;
      const unfinished = 'select where pg_snapshot_xmin(pg_current_snapshot()) <= $1::text::xid8';
      if ((await database.query(unfinished, [transaction])).length > 0) return;
      for (const { name } of await database.query<{ name: string }>('select name from workspaces')) {
        while (await database.transaction((sql) => tallyBlock(sql, name, seq, blockSize)));
      }
    }
    mark = await one(
      database.query<NonNullable<typeof mark>>(
        `select coalesce(max((select max(seq) from records where workspace = name)), 0) as seq,
           pg_current_xact_id()::text as transaction from workspaces`,
      ),
    );
  };
}
