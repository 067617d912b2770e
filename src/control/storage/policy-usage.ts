/** Checks a policy's caps against the record, without spending anything. */
import { one, type Sql } from '../../db/database.js';
import type { Call } from '../../engine/calls/call.js';
import { addUp, type Commitment, type Meters, metersOf } from '../../engine/policies/commitment.js';
import { capObjection, verdictOf, type Objection } from '../../engine/policies/verdict.js';

/**
 * Returns the cap that this call would exceed now, with its figures. It takes no lock, so use it only to explain a
 * decision, never to make one. `before` lists the calls of the same request that would be counted first.
 */
export async function exhaustedCap(
  sql: Sql,
  call: Call,
  commitment: Commitment,
  turnId: string | null,
  before: Call[],
): Promise<Objection | undefined> {
  const used = await one(
    sql.query<{ day: Meters; turn: number }>(
      `select used_today($1) as day, coalesce((
         select turn_count from records where policy_id = $1 and turn_id = $2 and retry_of is null
         order by seq desc limit 1), 0) as turn`,
      [commitment.policy_id, turnId],
    ),
  );
  const sharing = before.filter((each) => {
    const verdict = verdictOf(each, new Date());
    return verdict.kind === 'policy' && verdict.commitment.policy_id === commitment.policy_id;
  });
  return capObjection(call.gate, call, commitment, {
    day: addUp([used.day, ...sharing.map((each) => metersOf(each.gate, each))]),
    turn: sharing.reduce((count, each) => count + Number(each.count), used.turn),
  });
}
