/** Defines `GET /v1/queue`, which lists everything that is waiting for a person. */
import { z } from 'zod';
import { type Database, now } from '../../db/database.js';
import { READ_TO_DECIDE } from '../auth/authorities.js';
import type { Caller } from '../auth/callers.js';
import { route, type Route } from '../http/route.js';
import { loadCatalog } from '../storage/catalog.js';
import { findGroups, findPage, groupView, type QueueQuery, queueQuery, totalsOf, totalView } from './search.js';
import { confirmations, type Item, queueItemView, SOURCES, suggestions, waitingGates } from './sources.js';

export const queueView = z.object({
  items: z.array(queueItemView),
  next: z.string().nullable(),
  total: z.int().describe('How many items match the filters, on all pages.'),
  totals: z.array(totalView).describe('The money of the approvals that match, by act and currency.'),
  groups: z.array(groupView).describe('Everything that is waiting: approvals by agent and act, and the rest by kind.'),
  as_of: z.date(),
});

async function readQueue(database: Database, caller: Caller, query: QueueQuery): Promise<z.infer<typeof queueView>> {
  const { workspace } = caller;
  const as_of = await now(database);
  const catalog = await loadCatalog(database, workspace);
  const all = [
    ...(await waitingGates(database, catalog)),
    ...(await confirmations(database, catalog, as_of)),
    ...(await suggestions(database, catalog)),
  ];
  // A policy that waits for two things is listed once, and its page shows both.
  const waiting = [...new Map(all.map((item) => [item.id, item])).values()];
  const computed = waiting.map(({ kind, id, at, title, subject }) => ({ kind, id, at, words: `${subject} ${title}` }));
  const [{ found, next }, groups] = await Promise.all([
    findPage(database, workspace, computed, query),
    findGroups(database, workspace, computed, query),
  ]);

  const loaded = new Map<string, Omit<Item, 'kind' | 'at'>>(waiting.map((item) => [item.id, item]));
  for (const [kind, source] of Object.entries(SOURCES)) {
    const ids = found.flatMap((each) => (each.kind === kind ? each.id : []));
    if (ids.length === 0) continue;
    for (const item of await database.transaction((sql) => source(sql, catalog, ids, caller)))
      loaded.set(item.id, item);
  }
  const items = found.map((each) => ({ ...each, ...loaded.get(each.id)! }));
  const total = groups.reduce((sum, { count }) => sum + count, 0);
  return { items, next, total, totals: totalsOf(groups), groups, as_of };
}

export const queueRoutes: Route[] = [
  route(
    {
      at: 'GET /v1/queue',
      summary: 'List, search and count all that waits for a person',
      ...READ_TO_DECIDE,
      query: queueQuery,
      answer: queueView,
    },
    ({ context, caller, query }) => readQueue(context.database, caller, query),
  ),
];
