/** Deletes old turns and manifests that nothing refers to. */
import type { Sql } from '../../db/database.js';

/**
 * The most turns that one sweep handles, so that a backlog never ties up the embedded store's only connection for long.
 */
const BATCH = 10_000;

/** Deletes turns 30 days after they could last run, unless a record or an approval refers to them. */
export async function pruneTurns(sql: Sql): Promise<void> {
  await sql.query(
    `with old as materialized (
       select id, exists (select from approvals where turn_id = t.id)
         or exists (select from approvals where last_turn_id = t.id)
         -- Apart, because each kind of record has an index of its own.
         or exists (select from records where turn_id = t.id and policy_id is not null)
         or exists (select from records where turn_id = t.id and policy_id is null) as is_named
       from turns t where not is_kept and ends_by < (select clock()) - interval '30 days'
       order by ends_by limit $1 for update skip locked),
     kept as (update turns set is_kept = true where id in (select id from old where is_named))
     delete from turns where id in (select id from old where not is_named)`,
    [BATCH],
  );
}

const UNUSED = `not exists (select from current_manifests where root = m.root)
  and not exists (select from turns where root = m.root)`;

/**
 * Deletes manifests that no agent or turn uses. It waits two days first, because a token can refer to a manifest for
 * one day.
 */
export async function pruneManifests(sql: Sql): Promise<void> {
  await sql.query(
    `update manifests set unused_since = clock() where root in (
       select root from manifests m where unused_since is null and ${UNUSED} for no key update skip locked)`,
  );
  await sql.query(
    `delete from manifests where root in (
       select root from manifests m where unused_since < (select clock()) - interval '2 days' and ${UNUSED}
       for update skip locked)`,
  );
  await sql.query(
    `delete from manifest_tails where id in (
       select id from manifest_tails t where not exists (select from manifests where tail = t.id)
         and not exists (select from current_manifests where tail = t.id)
       for update skip locked)`,
  );
}
