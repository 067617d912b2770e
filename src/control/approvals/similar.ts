/** Finds the requests of the last day that are the same as an approval's, or like it. */
import { z } from 'zod';
import type { Sql } from '../../db/database.js';
import { WITH_ENDING } from '../records/ending.js';
import { type MoneyColumns, moneyFrom, moneyView, personView } from '../responses/views.js';
import { approversOf } from '../storage/answers.js';
import { type Asked, fieldsIn, LISTED_BYTES } from './asked.js';
import { anchorsOf, differences, LIKENESSES, likenessOf } from './likeness.js';

export const similarView = z.object({
  likeness: z
    .enum(LIKENESSES)
    .describe(
      '`same`: only an idempotency key or a free field can differ. `like`: it has a payee in common or, without one, ' +
        'is about the same thing. `same_amount`: it is like this one, and for the same amount.',
    ),
  result: z
    .enum(['sent', 'unknown', 'refused', 'declined', 'approved', 'open'])
    .describe("A record's `result`, or else an approval's status. `approved` means that it has not been sent yet."),
  at: z.date(),
  agent_id: z.string(),
  money: moneyView.nullable(),
  differs: z.array(z.string()).describe('The fields in which it differs.'),
  record_id: z.string().nullable(),
  approval_id: z.string().nullable(),
  answered_by: personView.nullable().describe('Null if it is open, or if a policy approved it.'),
  approved_by: z.array(personView).describe('Those whose yes granted its approval.'),
  note: z.string().nullable(),
});
export type Similar = z.infer<typeof similarView>;

/** Whether approving could do one thing twice. */
export function isRepeat({ likeness, result }: Similar): boolean {
  return likeness !== 'like' && result !== 'refused' && result !== 'declined';
}

const approvalAs = (status: string, condition: string): string => `
  select '${status}' as result, null as record_id, id as approval_id, past.at, agent_id, amount, currency,
    minor_units, path, bound, undeclared, answered_by, note
  from approvals where id = past.source_id and ${condition}`;

/** For each scope of `past_values`: how far back to look, and SQL for the request that its row `past` points to. */
const SOURCES = {
  recorded: [
    '24 hours',
    `select ending.result, r.id as record_id, r.approval_id, r.at, r.agent_id, r.amount, r.currency, r.minor_units,
       r.path, r.bound, case when yes.extent = 'call' then yes.undeclared end as undeclared, yes.answered_by, yes.note
     from records r ${WITH_ENDING}
     left join lateral (select * from approvals where id = r.approval_id offset 0) as yes on true
     where r.id = past.source_id and ending.result <> 'not_sent'`,
  ],
  declined: ['24 hours', approvalAs('declined', 'true')],
  approved: ['1 hour', approvalAs('approved', 'spent_by is null and holder_id is null and stands_until > clock()')],
  open: ['24 hours', approvalAs('open', `id <> a.id and status = 'open' and expires_at > clock()`)],
} as const;

/** SQL for a few requests with the same values as approval `a`, and a few that share an anchor. */
const CANDIDATES = Object.entries(SOURCES)
  .flatMap(([source, [period, request]]) => {
    const scope = `concat_ws(' ', '${source}', a.workspace, a.host, a.requires)`;
    return [`request_key(${scope}, a.method, a.path, a.bound)`, `value_keys(${scope}, anchor)`].map(
      (keys) => `(
        select request.* from (
          select source_id, at from ${keys} as wanted, lateral (
            select * from past_values where key = wanted and at > (select clock()) - interval '${period}'
            order by at desc limit 200) as recent
          ${source === 'open' ? 'where amount is not distinct from a.amount' : ''}
          order by amount is distinct from a.amount, at desc offset 0) as past,
        lateral (${request} offset 0) as request limit 2)`,
    );
  })
  .join(' union all ');

type Row = MoneyColumns &
  Omit<Similar, 'likeness' | 'money' | 'differs'> & {
    id: string;
    path: string;
    bound: string;
    undeclared: string | null;
  };

/**
 * Returns the similar requests for each approval, in the order of `all`. The closest and newest come first. Call it in a
 * transaction, where the query is not compiled.
 */
export async function similarTo(sql: Sql, all: Asked[]): Promise<Similar[][]> {
  const loaded = all.filter(({ is_loaded }) => is_loaded);
  const rows = await sql.query<Row>(
    `select distinct on (a.id, coalesce(c.record_id, c.approval_id))
       a.id, c.result, c.record_id, c.approval_id, c.at, c.agent_id, c.amount, c.currency, c.minor_units, c.path, c.bound,
       c.undeclared, c.note, person(a.workspace, c.answered_by) as answered_by,
       ${approversOf('c.approval_id')} as approved_by
     from unnest($1::text[], $2::text[], $3::int[]) as asked (id, anchor, bytes),
       lateral (select * from approvals where id = asked.id and skill_id is not null offset 0) as a,
       lateral (${CANDIDATES}) as c
     where octet_length(c.bound) + coalesce(octet_length(c.undeclared), 0) <= asked.bytes + ${LISTED_BYTES}`,
    [loaded.map(({ id }) => id), loaded.map(anchorsOf), loaded.map(({ bytes }) => bytes)],
  );
  const rank = ({ likeness }: Similar): number => LIKENESSES.indexOf(likeness);
  return all.map((asked) =>
    rows
      .flatMap((row) => (row.id === asked.id ? compared(asked, row) : []))
      .toSorted((a, b) => rank(a) - rank(b) || Number(b.at) - Number(a.at)),
  );
}

function compared(asked: Asked, row: Row): Similar[] {
  const { result, at, agent_id, record_id, approval_id, answered_by, approved_by, note, path } = row;
  const other = { path, money: moneyFrom(row), bound: fieldsIn(row.bound), undeclared: fieldsIn(row.undeclared) };
  const likeness = likenessOf(asked, { ...other, isDeclined: result === 'declined' });
  // Several requests that wait for one payee are ordinary, unless they could do one thing twice.
  if (!likeness || (likeness === 'like' && result === 'open')) return [];
  const differs = differences(asked, other);
  return [
    {
      likeness,
      result,
      at,
      agent_id,
      money: other.money,
      differs,
      record_id,
      approval_id,
      answered_by,
      approved_by,
      note,
    },
  ];
}
