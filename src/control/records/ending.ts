/** Defines how a recorded request ended. Every page, total and export takes that from here. */
import { z } from 'zod';
import { BODY_VERDICTS } from '../../protocol/ledger.js';

/** In order of precedence: of a request's several tries, the one whose result comes first here decides. */
export const RESULTS = ['sent', 'unknown', 'refused', 'not_sent'] as const;
export type Result = (typeof RESULTS)[number];

export const endingView = z.object({
  result: z
    .enum(RESULTS)
    .describe(
      '`sent`: the API accepted it. `refused`: the API turned it down. `not_sent`: it never reached the API. ' +
        "`unknown`: the API may have acted. A first try's result takes its retries into account.",
    ),
  result_from: z.string().nullable().describe('The record of the retry that decided `result`, if one did.'),
  outcome: z.enum(['sent', 'not_sent', 'unknown']).describe('Whether this try reached the API, whatever it answered.'),
  upstream_status: z.int().nullable().describe('The status with which the API answered this try.'),
  upstream_body: z
    .enum(BODY_VERDICTS)
    .nullable()
    .describe("What the response's body said, for an API that can refuse with status 200."),
});
export type Ending = z.infer<typeof endingView>;

/**
 * SQL for the result of one try, from its row `o` of `outcomes`. A redirect or a server error does not say whether the
 * API acted. A tunnel has no status.
 */
const resultOf = (o: string): string => `case
  when ${o}.outcome = 'not_sent' then 'not_sent'
  when ${o}.outcome is distinct from 'sent' or ${o}.upstream_body = 'unclear' then 'unknown'
  when ${o}.upstream_body = 'refused' or ${o}.upstream_status between 400 and 499 then 'refused'
  when ${o}.upstream_status >= 300 and ${o}.upstream_status <> 304 then 'unknown'
  else 'sent' end`;

const rankOf = (o: string): string => `array_position('{${RESULTS.join()}}'::text[], ${resultOf(o)})`;

/** `offset 0` makes PostgreSQL look the row up by index, however many records it expects. */
const outcomeOf = (record: string): string =>
  `lateral (select * from outcomes where request_id = ${record}.request_id offset 0)`;

/**
 * SQL to put after `from records r`. It adds `ending`, whose columns are the fields of `endingView`.
 *
 * A request's money belongs to its first try. So to count it once, add up the records that have no `retry_of`.
 */
export const WITH_ENDING = `
  cross join lateral (
    select coalesce(retry.result, ${resultOf('own')}) as result, retry.id as result_from,
      coalesce(own.outcome, 'unknown') as outcome, own.upstream_status, own.upstream_body
    from (select) as always
    left join ${outcomeOf('r')} as own on true
    left join lateral (
      select again.id, ${resultOf('later')} as result
      from records again left join ${outcomeOf('again')} as later on true
      where r.retry_key is not null and ${resultOf('own')} <> 'sent'
        and again.retry_key = r.retry_key and again.retry_of = r.id and ${rankOf('later')} < ${rankOf('own')}
      order by ${rankOf('later')}, again.seq limit 1) as retry on true
  ) as ending`;
