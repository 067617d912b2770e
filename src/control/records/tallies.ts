/** Maintains the tallies: summaries of blocks of records, which keep totals and searches fast. */
import { type Database, one, type Sql } from '../../db/database.js';
import { countable } from './counting.js';
import { WITH_ENDING } from './ending.js';

/** The number of records in a block, and so the most that a search reads to find a record which a tally points to. */
const BLOCK = 2048;

/** SQL for the range of `seq` that has not been tallied in workspace `$1`. */
export const UNTALLIED =
  'int8range(coalesce((select seq from tallied where workspace = $1), 0) + 1, 999999999999999999)';

/**
 * An SQL condition: the result of record `r` can still change. Its outcome may be on its way, and so may a retry's. The
 * ledger accepts a retry for ten minutes.
 */
const MAY_CHANGE = `(
  not exists (select from outcomes where request_id = r.request_id offset 0)
  or (r.retry_key is not null and (r.at > clock() - interval '12 minutes' or exists (
    select from records again where again.retry_key = r.retry_key and again.retry_of = r.id
      and not exists (select from outcomes where request_id = again.request_id offset 0) offset 0))))`;

/** The columns of `tallies`, apart from `workspace` and `block`. `counting.ts` describes those that are not obvious. */
export const LINE = `agent_id, day, via, gate, earlier, twins, is_retry, currency, minor_units, unsettled_id,
  records, amount, first_seq, last_seq, first_at, last_at`;

/**
 * Builds SQL that summarises the records in `wanted`, with the columns of `LINE`. A record whose result can still
 * change gets a line of its own, and `unsettled_id` names it.
 */
export function linesOf(wanted: string, options = { withApproval: false }): string {
  return `
    select agent_id, (at at time zone 'UTC')::date as day, via, gate, earlier, twins, is_retry, currency, minor_units,
      case when result <> 'sent' and ${MAY_CHANGE} then id end as unsettled_id,
      count(*) as records, sum(abs(amount)) as amount,
      min(seq) as first_seq, max(seq) as last_seq, min(at) as first_at, max(at) as last_at
    from (${countable(wanted, options)}) as r
    group by agent_id, day, via, gate, earlier, twins, is_retry, currency, minor_units, unsettled_id`;
}

/** Builds SQL for the records of workspace `$1` in the ranges of `seq` that the query `blocks` returns. */
export function recordsIn(blocks: string): string {
  return `select r.* from (${blocks}) as blocks (block), lateral (
    select seq, request_id, at, agent_id from records
    where workspace = $1 and seq >= lower(block) and seq < upper(block) offset 0) as r`;
}

const blocksWhere = (condition: string): string => `
  select distinct block from tallies t
  cross join lateral (select * from records where id = t.unsettled_id offset 0) as r ${WITH_ENDING}
  where t.workspace = $1 and t.unsettled_id is not null and (${condition})`;

const HAS_CHANGED = `ending.result <> t.gate->>'result'`;

/** SQL for the blocks of workspace `$1` in which a result has changed since they were tallied. Read their records. */
export const STALE_BLOCKS = blocksWhere(HAS_CHANGED);

/** Locks the workspace's tallies, so that two writers cannot count one block. Returns the last `seq` that they cover. */
async function lockTallies(sql: Sql, workspace: string): Promise<string> {
  const text =
    'insert into tallied as t values ($1, 0) on conflict (workspace) do update set seq = t.seq returning seq';
  return (await one(sql.query<{ seq: string }>(text, [workspace]))).seq;
}

async function writeBlock(sql: Sql, workspace: string, block: string): Promise<void> {
  await sql.query(
    `insert into tallies (workspace, block, ${LINE})
     select $1, $2::text::int8range, * from (${linesOf(recordsIn('select $2::text::int8range'))}) as lines`,
    [workspace, block],
  );
}

/** Tallies again the blocks that the query `blocks` returns. Its first parameter is the workspace. */
async function retally(sql: Sql, workspace: string, blocks: string, ...values: unknown[]): Promise<void> {
  await lockTallies(sql, workspace);
  const removed = await sql.query<{ block: string }>(
    `with removed as (delete from tallies where workspace = $1 and block = any (array(${blocks})) returning block)
     select distinct block::text from removed`,
    [workspace, ...values],
  );
  for (const { block } of removed) await writeBlock(sql, workspace, block);
}

/** Brings the tallies up to date after one of a request's records has been disputed. */
export function retallyRequest(sql: Sql, workspace: string, requestId: string): Promise<void> {
  const blocks = `select distinct block from tallies
    where workspace = $1 and block @> any (array(select seq from records where request_id = $2))`;
  return retally(sql, workspace, blocks, requestId);
}

/** Tallies a workspace's next block, if it is full and old enough for most of its outcomes to be known. */
async function tallyBlock(sql: Sql, workspace: string, limit: string, size: number): Promise<boolean> {
  const above = await lockTallies(sql, workspace);
  const [end] = await sql.query<{ seq: string }>(
    `select seq from (select seq, at from records where workspace = $1 and seq > $2 order by seq offset $3 limit 1) as last
     where seq <= $4 and abs(extract(epoch from clock() - at)) > 120`,
    [workspace, above, size - 1, limit],
  );
  if (!end) return false;
  await writeBlock(sql, workspace, `(${above},${end.seq}]`);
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
        await database.transaction((sql) => retally(sql, name, blocksWhere(`${HAS_CHANGED} or not ${MAY_CHANGE}`)));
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
