/**
 * Decides what each record adds to a total, so that a request and its money count once however many records it has. The
 * totals and the exports both use this, which is why they agree.
 */
import { WITH_ENDING } from './ending.js';

/** SQL for the different values of `gate` among the first tries that come earlier in a partition. */
const earlierIn = (partition: string): string => `array_agg(gate) filter (where retry_of is null)
  over (partition by ${partition} order by seq rows between unbounded preceding and 1 preceding)`;

const distinct = (gates: string): string =>
  `case when ${gates} is null then '[]' else (select jsonb_agg(distinct each) from unnest(${gates}) as each) end`;

/**
 * Builds SQL that describes each record in `wanted`, a query for their `seq` and `request_id`. It adds these columns:
 *
 * - `gate`: the values that filters test, as an object. It has the `approval_id` only on request, because no two lines
 *   of a tally would be alike with it.
 * - `earlier`: the `gate` of the request's earlier records.
 * - `twins`: the same, for only those that read the same payment. Two gates that read one amount have seen one payment.
 *   One gate that reads it twice has seen a batch of two.
 * - `via`: `person` if a person approved the request at any gate.
 */
export function countable(wanted: string, { withApproval }: { withApproval: boolean }): string {
  // The lateral join looks up each request's records by index. The planner cannot estimate how many requests are
  // wanted, so with a plain join it would loop over one set for each row of the other.
  return `
    select seq, id, request_id, at, agent_id, amount, currency, minor_units, retry_key, retry_of is not null as is_retry,
      result, gate, via, ${distinct('earlier')} as earlier, ${distinct('twins')} as twins
    from (
      select *, ${earlierIn('request_id')} as earlier,
        case when amount is not null then ${earlierIn('request_id, currency, minor_units, amount, nth')} end as twins,
        case when bool_or(policy_id is null) over (partition by request_id) then 'person' else 'policy' end as via
      from (
        select r.*, result, r.seq = any (request.seqs) as is_wanted,
          row_number() over (partition by r.request_id, currency, minor_units, amount, gate_key order by seq) as nth,
          jsonb_build_object('requires', requires, 'policy_id', policy_id, 'result', result,
            'via', case when policy_id is null then 'person' else 'policy' end,
            'disputed', (select true from disputes where record_id = r.id) is not null
            ${withApproval ? ", 'approval_id', approval_id" : ''}) as gate
        from (select request_id, array_agg(seq) as seqs from (${wanted}) as wanted group by request_id) as request
        cross join lateral (
          select seq, id, request_id, at, agent_id, gate_key, requires, amount, currency, minor_units, policy_id,
            approval_id, retry_key, retry_of
          from records where request_id = request.request_id offset 0) as r
        ${WITH_ENDING}) as whole_requests) as compared
    where is_wanted`;
}

/**
 * An SQL condition: the record is the first that matches `filter` among its `others`, and is no retry. With `earlier`
 * it picks one record for each request, and with `twins` one for each payment.
 */
export function counts(others: 'earlier' | 'twins', filter: string): string {
  return `(not is_retry and not ${others} @> jsonb_build_array(${filter}::jsonb))`;
}
