import { one, type Sql } from '../../db/database.js';
import type { Call } from '../../engine/call.js';
import type { Commitment, Meters } from '../../engine/policies/commitment.js';
import { capObjection, type Objection } from '../../engine/policies/verdict.js';

/** The cap that has no room for a call now, with its figures. This takes no lock, so it explains and never decides. */
export async function fullCap(
  sql: Sql,
  call: Call,
  commitment: Commitment,
  turnId: string | null,
): Promise<Objection | undefined> {
  const used = await one(
    sql.query<{ day: Meters; turn: number }>(
      `select used_today($1) as day, coalesce((
         select turn_count from records where policy_id = $1 and turn_id = $2 and retry_of is null
         order by seq desc limit 1), 0) as turn`,
      [commitment.policy_id, turnId],
    ),
  );
  return capObjection(call.gate, call, commitment, used);
}
