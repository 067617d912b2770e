/** Ends grants, and approvals that still wait, before their time. Rows are locked in the ledger's order. */
import type { Sql } from '../../db/database.js';

export interface Ended {
  id: string;
  /** False for an open approval, and for a grant that was used up. */
  could_be_used: boolean;
}

/**
 * `where` is a condition on `approvals`. A spent grant ends too, since a request that turns out not to have been sent
 * gives its grant back. The time is one that no correction of the clock reaches. Declines stand.
 */
export function endApprovals(sql: Sql, where: string, values: unknown[]): Promise<Ended[]> {
  return sql.query<Ended>(
    `update approvals set status = case status when 'open' then 'expired' else status end,
       expires_at = case status when 'open' then least(expires_at, clock()) else expires_at end,
       stands_until = case status when 'approved' then timestamptz 'epoch' end,
       held_until = case when holder_id is not null then timestamptz 'epoch' end
     where id in (
       select id from approvals
       where (${where}) and (status = 'open' or (status = 'approved' and greatest(stands_until, held_until) > clock()))
       order by id for no key update)
     returning id, status = 'approved' and (spent_by is null or extent <> 'call') as could_be_used`,
    values,
  );
}

export const APPROVAL_STATUSES = ['open', 'approved', 'declined', 'expired'] as const;

/** An approval is expired from its moment on, whether or not the sweep has written that down yet. */
export const STATUS = `case when a.status = 'open' and a.expires_at <= (select clock()) then 'expired' else a.status end`;
