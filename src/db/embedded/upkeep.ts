/** The work of PostgreSQL's checkpointer and autovacuum, neither of which PGlite runs. */
import type { Sql } from '../database.js';

/** Checkpoints when the log has grown by a segment, or has grown at all and five minutes have passed. */
export async function checkpointIfDue(sql: Sql): Promise<void> {
  const due = await sql.query(
    `select from pg_control_checkpoint(), pg_wal_lsn_diff(pg_current_wal_insert_lsn(), checkpoint_lsn) as grown
     where grown > 16 * 2 ^ 20 or (grown > 1024 and abs(extract(epoch from now() - checkpoint_time)) > 300)`,
  );
  if (due.length > 0) await sql.script('checkpoint');
}

/** Vacuums each table that has passed autovacuum's default thresholds. Requests are served between tables. */
export async function vacuumIfDue(sql: Sql): Promise<void> {
  await sql.query('select pg_stat_force_next_flush()');
  const due = await sql.query<{ name: string }>(
    `select relid::regclass::text as name from pg_stat_all_tables s join pg_class c on c.oid = relid
     where relkind in ('r', 't') and (
       n_dead_tup > 50 + 0.2 * reltuples or n_ins_since_vacuum > 1000 + 0.2 * reltuples or age(relfrozenxid) > 2e8)`,
  );
  for (const { name } of due) await sql.script(`vacuum (analyze) ${name}`);
}
