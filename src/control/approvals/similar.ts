/** Finds the requests of the last day that are the same as an approval's, or like it. */
import { z } from 'zod';
import type { Sql } from '../../db/database.js';
import { decidingFieldsOf } from '../../engine/deciding-fields.js';
import { toJsonObject } from '../../engine/request/fields.js';
import { WITH_ENDING } from '../records/ending.js';
import { type MoneyColumns, moneyFrom, moneyView, personView } from '../responses/views.js';
import { type Asked, fieldsIn, LISTED_BYTES, type Values } from './asked.js';
import { canCompare, payeesIn } from './payees.js';

const LIKENESSES = ['same', 'same_amount', 'like'] as const;
type Likeness = (typeof LIKENESSES)[number];

export const similarView = z.object({
  likeness: z
    .enum(LIKENESSES)
    .describe(
      '`same`: only an idempotency key or a free field can differ. `like`: it has the same payee or, without one, ' +
        'the same deciding fields. `same_amount`: it is like this one, and for the same amount.',
    ),
  result: z
    .enum(['sent', 'unknown', 'refused', 'declined', 'approved'])
    .describe("A record's `result`, or else a person's answer. `approved` means that it has not been sent yet."),
  at: z.date(),
  agent_id: z.string(),
  money: moneyView.nullable(),
  differs: z.array(z.string()).describe('The fields in which it differs.'),
  record_id: z.string().nullable(),
  approval_id: z.string().nullable(),
  answered_by: personView.nullable().describe('Null if a policy approved it.'),
  note: z.string().nullable(),
});
export type Similar = z.infer<typeof similarView>;

/** Whether approving could do one thing twice. */
export function isRepeat({ likeness, result }: Similar): boolean {
  return likeness !== 'like' && result !== 'refused' && result !== 'declined';
}

/** The value by which like requests are looked up: the first payee or, without one, the first deciding field. */
function anchorOf(asked: Asked): { field: string; json: string } | undefined {
  const deciding = decidingOf(asked).map((field) => ({ field, json: asked.bound.get(field)! }));
  return [...payeesIn(asked), ...deciding].find(canCompare);
}

function decidingOf({ gate, bound }: Asked): string[] {
  return gate ? decidingFieldsOf(gate).filter((field) => bound.has(field) && field !== gate.idempotency) : [];
}

/** An agent that repeats a payment usually gives it a new idempotency key, so that key is no difference. */
function differences(asked: Asked, other: Values): string[] {
  return (['bound', 'undeclared'] as const).flatMap((role) =>
    [...new Set([...asked[role].keys(), ...other[role].keys()])].filter(
      (field) => field !== asked.gate?.idempotency && asked[role].get(field) !== other[role].get(field),
    ),
  );
}

/** Compares two requests of one act and host. Undefined if they are not alike. */
function likenessOf(asked: Asked, other: Values & Pick<Asked, 'money'>): Likeness | undefined {
  const differs = differences(asked, other);
  if (differs.length === 0 && asked.path === other.path) return 'same';
  const theirs = new Set(payeesIn({ ...asked, bound: other.bound }).map(({ json }) => json));
  const [payee] = payeesIn(asked);
  const deciding = decidingOf(asked);
  const isLike = payee
    ? theirs.has(payee.json)
    : deciding.length > 0 && !deciding.some((field) => differs.includes(field));
  if (!isLike) return undefined;
  return asked.money && asked.money.display === other.money?.display ? 'same_amount' : 'like';
}

/** Whether two open approvals ask for the same thing, as they do when an agent retries with a new idempotency key. */
export function isTwin(asked: Asked, other: Asked): boolean {
  const isSameKind = asked.gate === other.gate && asked.host === other.host && asked.path === other.path;
  if (asked === other || !isSameKind || !asked.is_loaded || !other.is_loaded) return false;
  return asked.money?.amount === other.money?.amount && differences(asked, other).length === 0;
}

const answerAs = (status: string, condition: string): string => `
  select '${status}' as result, null as record_id, id as approval_id, answered_at as at, agent_id, amount, currency,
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
  declined: ['24 hours', answerAs('declined', 'true')],
  approved: ['1 hour', answerAs('approved', 'spent_by is null and holder_id is null and stands_until > clock()')],
} as const;

/** SQL for a few requests with the same values as approval `a`, and a few that share its anchor. */
const CANDIDATES = Object.entries(SOURCES)
  .flatMap(([source, [period, request]]) => {
    const scope = `concat_ws(' ', '${source}', a.workspace, a.host, a.requires)`;
    return [`request_key(${scope}, a.method, a.path, a.bound)`, `value_keys(${scope}, anchor)`].map(
      (keys) => `(
        select request.* from (
          select source_id from ${keys} as wanted, lateral (
            select * from past_values where key = wanted and at > (select clock()) - interval '${period}'
            order by at desc limit 200) as recent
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
  const anchors = loaded.map(anchorOf).map((anchor) => toJsonObject(new Map(anchor && [[anchor.field, anchor.json]])));
  const rows = await sql.query<Row>(
    `select distinct on (a.id, coalesce(c.record_id, c.approval_id))
       a.id, c.result, c.record_id, c.approval_id, c.at, c.agent_id, c.amount, c.currency, c.minor_units, c.path, c.bound,
       c.undeclared, c.note, person(a.workspace, c.answered_by) as answered_by
     from unnest($1::text[], $2::text[], $3::int[]) as asked (id, anchor, bytes),
       lateral (select * from approvals where id = asked.id and skill_id is not null offset 0) as a,
       lateral (${CANDIDATES}) as c
     where octet_length(c.bound) + coalesce(octet_length(c.undeclared), 0) <= asked.bytes + ${LISTED_BYTES}`,
    [loaded.map(({ id }) => id), anchors, loaded.map(({ bytes }) => bytes)],
  );
  const rank = ({ likeness }: Similar): number => LIKENESSES.indexOf(likeness);
  return all.map((asked) =>
    rows
      .flatMap((row) => (row.id === asked.id ? compared(asked, row) : []))
      .toSorted((a, b) => rank(a) - rank(b) || Number(b.at) - Number(a.at)),
  );
}

function compared(asked: Asked, row: Row): Similar[] {
  const { result, at, agent_id, record_id, approval_id, answered_by, note, path } = row;
  const other = { path, money: moneyFrom(row), bound: fieldsIn(row.bound), undeclared: fieldsIn(row.undeclared) };
  const likeness = likenessOf(asked, other);
  if (!likeness) return [];
  const differs = differences(asked, other);
  return [{ likeness, result, at, agent_id, money: other.money, differs, record_id, approval_id, answered_by, note }];
}
