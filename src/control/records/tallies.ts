import { type Database, one, type Sql } from '../../db/database.js';

/** Finding a record that the tallies point to means reading this many at most. */
const BLOCK = 2048;

/** How far workspace `$1` is tallied. */
export const TALLIED = 'coalesce((select seq from tallied where workspace = $1), 0)';

/** SQL for the tallies, in the table's columns, of workspace `$1`'s requests whose first record `r` meets a condition. */
function talliesOf(condition: string): string {
  // Each request's rows are looked up by index. The planner cannot tell how many requests the range has, and would join
  // two sets of them with a loop over one for each row of the other.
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

/** The requests that were tallied with no outcome, and have since turned out not to have been sent. */
const LATE = `select unsettled_request_id from tallies where workspace = $1 and unsettled_request_id is not null
  and (select outcome from outcomes where request_id = unsettled_request_id) = 'not_sent'`;

/** SQL for the tallies of all of workspace `$1`'s record, as it stands now. */
export const TALLIES_NOW = `
  select * from tallies where unsettled_request_id is null or unsettled_request_id not in (${LATE})
  union all (${talliesOf(`r.request_id = any (array(${LATE}))`)})
  union all (${talliesOf(`r.seq > ${TALLIED} and r.seq <= 999999999999999999`)})`;

/** Tallies a workspace's next block, if it is full and has had time to learn most of its outcomes. */
async function tallyBlock(sql: Sql, workspace: string, limit: string, size: number): Promise<boolean> {
  // Replicas take turns here, so that no block is counted twice.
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
 * Gives a function to call now and then, which tallies what had been written by its last call. A record takes its
 * `seq` before it commits, so tallying up to the newest in sight would pass over, for good, one that commits late.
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
