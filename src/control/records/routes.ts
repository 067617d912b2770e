/** Defines the routes that list and read records, and return their daily and weekly totals. */
import { z } from 'zod';
import { strict } from '../../config/value-schemas.js';
import { READ_TO_DECIDE } from '../auth/authorities.js';
import { route, type Route } from '../http/route.js';
import { pageView, paging } from '../responses/page.js';
import { labeller } from '../storage/labels.js';
import { dailyTotals, dailyView } from './daily.js';
import { isInOrder, OUT_OF_ORDER, recordFilters, tallyFilters, utcDay } from './filters.js';
import { search } from './search.js';
import { totalsOf, totalsView } from './totals.js';
import { labelledRecordView, readRecord, recordsAt } from './view.js';
import { weeklyShares, weeklyView } from './weekly.js';

export const recordRoutes: Route[] = [
  route(
    {
      at: 'GET /v1/records',
      summary: 'List records: one for each gate of each request that was approved',
      needs: ['read'],
      query: strict({ ...paging, ...recordFilters }).refine(isInOrder, OUT_OF_ORDER),
      answer: pageView(labelledRecordView),
    },
    async ({ context: { database }, caller: { workspace }, query }) => {
      const { value: seqs } = await search(database, workspace, query, query.cursor, query.limit + 1).next();
      const { items, next } = await recordsAt(database, workspace, seqs ?? [], query, query);
      return { items: await labeller(database, workspace)(items), next };
    },
  ),

  route(
    {
      at: 'GET /v1/records/totals',
      summary: "Count the records that pass the list's filters, and total their money by act and result",
      needs: ['read'],
      query: strict(recordFilters).refine(isInOrder, OUT_OF_ORDER),
      answer: totalsView,
    },
    ({ context, caller, query }) => totalsOf(context.database, caller.workspace, query),
  ),

  route(
    {
      at: 'GET /v1/records/daily',
      summary: 'Count the approved requests, and total their money by act and result, for each UTC day',
      needs: ['read'],
      query: strict({
        ...tallyFilters,
        days: z.coerce.number().int().min(1, 'must be from 1 to 366').max(366, 'must be from 1 to 366').default(30),
        to: utcDay.optional().describe('The last day; today by default.'),
      }),
      answer: dailyView,
    },
    ({ context, caller, query }) => dailyTotals(context.database, caller.workspace, query),
  ),

  route(
    {
      at: 'GET /v1/records/weekly',
      summary: 'The share of requests that people answered, for each week',
      ...READ_TO_DECIDE,
      query: strict({
        agent_id: z.string().optional(),
        weeks: z.coerce.number().int().min(1, 'must be from 1 to 52').max(52, 'must be from 1 to 52').default(8),
      }),
      answer: weeklyView,
    },
    ({ context, caller, query }) => weeklyShares(context.database, caller.workspace, query),
  ),

  route(
    { at: 'GET /v1/records/{id}', summary: 'Read a record', needs: ['read'], answer: labelledRecordView },
    async ({ context: { database }, caller: { workspace }, id }) => {
      const [record] = await labeller(database, workspace)([await readRecord(database, workspace, id)]);
      return record!;
    },
  ),
];
