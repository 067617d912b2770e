/** Implements cursor pagination for the API's lists. */
import { z } from 'zod';
import type { Sql } from '../../db/database.js';

export const paging = {
  limit: z.coerce.number().int().min(1, 'must be from 1 to 500').max(500, 'must be from 1 to 500').default(50),
  cursor: z
    .string()
    .regex(/^\d{1,18}$/, 'must be the "next" of an earlier page')
    .default('999999999999999999'),
};

/** A filter for particular items. */
export const idList = z
  .string()
  .regex(/^\w{1,64}(,\w{1,64}){0,199}$/, 'must be up to 200 ids, with commas between them')
  .transform((ids) => ids.split(','));

export interface Paging {
  limit: number;
  /** The page contains rows whose `seq` is below this. */
  cursor: string;
}

export interface Page<Item> {
  items: Item[];
  next: string | null;
}

export function pageView<Item>(item: z.ZodType<Item>): z.ZodType<Page<Item>> {
  return z.object({ items: z.array(item), next: z.string().nullable() });
}

/** Pass `rows` newest first. Query for `limit + 1` of them: the extra row shows whether there is another page. */
export function pageOf<Row extends { seq: string }, Item>(
  rows: Row[],
  limit: number,
  view: (row: Omit<Row, 'seq'>) => Item,
): Page<Item> {
  const shown = rows.slice(0, limit);
  return {
    items: shown.map(({ seq: _seq, ...row }) => view(row)),
    next: rows.length > limit ? (shown.at(-1)?.seq ?? null) : null,
  };
}

/** Paginates a list that is already in memory and sorted. */
export function pageOfAll<Item>(all: Item[], { limit, cursor }: Paging): Page<Item> {
  const rows = all.map((item, index) => ({ item, seq: String(all.length - index) }));
  const rest = rows.filter(({ seq }) => Number(seq) < Number(cursor));
  return pageOf(rest, limit, ({ item }) => item);
}

const MAX_PAGE_BYTES = 16 * 2 ** 20;

export interface Listing {
  columns: string;
  /** An SQL expression for a row's size. */
  bytes: string;
  /** The tables and the `where` clause. */
  from: string;
  values: unknown[];
}

/**
 * Paginates rows that contain an agent's values. The agent controls their size, so a page ends early if it gets too
 * large.
 */
export async function sizedPage<Row, Item>(
  sql: Sql,
  { columns, bytes, from, values }: Listing,
  { limit, cursor }: Paging,
  view: (row: Row) => Item,
): Promise<Page<Item>> {
  const select = <Each>(what: string, condition: string, value: unknown): Promise<Each[]> =>
    sql.query<Each>(`select ${what} from ${from} and ${condition} order by seq desc limit ${limit + 1}`, [
      ...values.map((each) => each ?? null),
      value,
    ]);
  const last = `$${values.length + 1}`;

  const sizes = await select<{ seq: string; bytes: number }>(`seq, ${bytes} as bytes`, `seq < ${last}`, cursor);
  let total = 0;
  const tooMany = sizes.findIndex((row) => (total += row.bytes) > MAX_PAGE_BYTES);
  const page = pageOf(
    sizes.map(({ seq }) => ({ seq, wanted: seq })),
    tooMany === -1 ? limit : Math.min(limit, Math.max(1, tooMany)),
    ({ wanted }) => wanted,
  );
  return { items: (await select<Row>(columns, `seq = any (${last})`, page.items)).map(view), next: page.next };
}
