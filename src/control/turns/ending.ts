/** Ends many turns at once. */
import type { Sql } from '../../db/database.js';

/**
 * Ends the turns that match `where`, an SQL condition on `turns`, and returns how many were running. It also ends those
 * that seem to have run out, because the clock may be ahead, and correcting it would start them again.
 */
export async function endTurnsWhere(sql: Sql, where: string, values: unknown[]): Promise<number> {
  const ended = await sql.query<{ was_running: boolean }>(
    `update turns set ended_at = least(ends_by, clock()) where (${where}) and ended_at is null
     returning ended_at < ends_by as was_running`,
    values,
  );
  return ended.filter(({ was_running }) => was_running).length;
}
