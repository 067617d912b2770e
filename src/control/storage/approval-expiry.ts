/** Expires grants and open approvals early, locking rows in the same order as the ledger. */
import type { Sql } from '../../db/database.js';

export interface Ended {
  id: string;
  was_open: boolean;
  /** False for an open approval, and for a grant that was used up or had run out. */
  could_be_used: boolean;
}

/**
 * Expires the open approvals and the grants that match `where`, an SQL condition on `approvals`. Declined approvals do
 * not change.
 *
 * A used grant is expired too, because the ledger restores a grant if its request turns out not to have been sent. A
 * grant's deadline is set to the epoch, so that setting the clock back cannot make it valid again. That includes one
 * that seems to have run out already, because the clock may be ahead now.
 */
export function endApprovals(sql: Sql, where: string, values: unknown[]): Promise<Ended[]> {
  return sql.query<Ended>(
    `with chosen as (
       select id, case status when 'open' then expires_at else greatest(stands_until, held_until) end > clock() as was_live
       from approvals
       where (${where}) and (status = 'open' or (status = 'approved' and greatest(stands_until, held_until) > 'epoch'))
       order by id for no key update)
     update approvals a set status = case status when 'open' then 'expired' else status end,
       expires_at = case status when 'open' then least(expires_at, clock()) else expires_at end,
       stands_until = case status when 'approved' then timestamptz 'epoch' end,
       held_until = case when holder_id is not null then timestamptz 'epoch' end
     from chosen where chosen.id = a.id
     returning a.id, was_live and status = 'expired' as was_open,
       was_live and status = 'approved' and (spent_by is null or extent <> 'call') as could_be_used`,
    values,
  );
}

export const APPROVAL_STATUSES = ['open', 'approved', 'declined', 'expired'] as const;

/** SQL for an approval's status. It is `expired` as soon as the deadline passes, even before the sweep stores that. */
export const STATUS = `case when a.status = 'open' and a.expires_at <= (select clock()) then 'expired' else a.status end`;
