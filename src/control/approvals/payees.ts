/** Finds out whether an approval's payees or recipients have been paid or written to before. */
import { z } from 'zod';
import type { Sql } from '../../db/database.js';
import { payeeFieldsOf } from '../../engine/deciding-fields.js';
import type { Gate } from '../../engine/gate.js';
import { toJsonObject } from '../../engine/request/fields.js';
import { HIDDEN } from '../../engine/request/secrets.js';
import { isShownWhole } from '../../engine/request/marks.js';
import { WITH_ENDING } from '../records/ending.js';
import { type MoneyColumns, moneyFrom, moneyView } from '../responses/views.js';
import { type Asked, itemsIn } from './asked.js';

const MAX_COMPARED = 20;
/** `value_keys` leaves out a value of over 400 characters, after an escaping that can triple its length. */
const LONGEST_COMPARED = 130;

const lastView = z.object({
  record_id: z.string(),
  at: z.date(),
  money: moneyView.nullable(),
  via: z.enum(['person', 'policy']),
});

export const payeesView = z.object({
  compared: z.array(
    z.object({
      field: z.string(),
      json: z.string().describe('The value, or one item of a list, as JSON text.'),
      last: lastView.nullable().describe('The newest request of this act and host to it that the API accepted.'),
    }),
  ),
  not_compared: z.int().describe(`How many more there are: hidden or long values, and any after ${MAX_COMPARED}.`),
});
export type Payees = z.infer<typeof payeesView>;

export interface Payee {
  field: string;
  json: string;
}

export function payeesIn({ gate, bound }: Asked): Payee[] {
  return (gate ? payeeFieldsOf(gate) : [])
    .flatMap((field) => itemsIn(bound.get(field) ?? 'null').map((json) => ({ field, json })))
    .filter(({ json }) => json !== 'null' && json !== '""');
}

/** Two hidden or cut values can look the same and differ. */
function canCompare({ json }: Payee): boolean {
  return json.length <= LONGEST_COMPARED && !json.includes(HIDDEN) && isShownWhole(json);
}

/** Makes two ways to write one e-mail address equal, as `value_keys` does. */
export function folded(json: string): string {
  return json.startsWith('"') && json.includes('@')
    ? json.replaceAll(/[A-Z]/g, (letter) => letter.toLowerCase())
    : json;
}

/** The payees that can be looked up. */
export function comparedOf(payees: Payee[]): Payee[] {
  return payees.filter(canCompare).slice(0, MAX_COMPARED);
}

/**
 * Puts values under every payee field, as a JSON object to look up. So an address that was once in `cc` is known in `to`
 * as well, and one that was only ever in a description is not.
 */
export function inAnyField(gate: Gate, json: string): string {
  return toJsonObject(new Map(payeeFieldsOf(gate).map((field) => [field, json])));
}

/** Returns the payees of each approval, in the order of `all`. Call it in a transaction. */
export async function payeesOf(sql: Sql, workspace: string, all: Asked[]): Promise<Payees[]> {
  const wanted = all.map((asked) => {
    const payees = payeesIn(asked);
    const compared = comparedOf(payees);
    return {
      not_compared: payees.length - compared.length,
      compared: compared.map((payee) => ({
        ...payee,
        lookup: `${asked.host} ${asked.requires}\n${inAnyField(asked.gate!, payee.json)}`,
      })),
    };
  });

  // The planner takes every payee for a rare one, and would read all of a frequent one's requests to find the newest.
  await sql.script('set local enable_bitmapscan = off');
  type Row = MoneyColumns & Omit<z.infer<typeof lastView>, 'money'> & { lookup: string };
  const rows = await sql.query<Row>(
    `select lookup, last.* from unnest($2::text[]) as lookup, lateral (
       select sent.* from value_keys(concat_ws(' ', 'recorded', $1::text, split_part(lookup, e'\\n', 1)),
         split_part(lookup, e'\\n', 2)) as wanted,
       lateral (
         select r.id as record_id, r.at, r.amount, r.currency, r.minor_units,
           case when r.policy_id is null then 'person' else 'policy' end as via
         from (select source_id from past_values where key = wanted order by at desc limit 200) as past
         cross join lateral (select * from records where id = past.source_id offset 0) as r ${WITH_ENDING}
         where ending.result = 'sent' limit 1) as sent
       order by sent.at desc limit 1) as last`,
    [workspace, [...new Set(wanted.flatMap(({ compared }) => compared.map(({ lookup }) => lookup)))]],
  );
  const lastOf = new Map(
    rows.map((row) => [row.lookup, { record_id: row.record_id, at: row.at, via: row.via, money: moneyFrom(row) }]),
  );
  return wanted.map(({ compared, not_compared }) => ({
    compared: compared.map(({ lookup, ...payee }) => ({ ...payee, last: lastOf.get(lookup) ?? null })),
    not_compared,
  }));
}
