/** Defines `GET /v1/queue`, which lists everything that is waiting for a person. */
import { strict } from '../../config/value-schemas.js';
import { READ_TO_DECIDE } from '../auth/authorities.js';
import { route, type Route } from '../http/route.js';
import { pageOf, pageView, paging } from '../responses/page.js';
import { queueItemView, SOURCES } from './sources.js';

export const queueRoutes: Route[] = [
  route(
    {
      at: 'GET /v1/queue',
      summary: 'List all that waits for a person',
      ...READ_TO_DECIDE,
      query: strict(paging),
      answer: pageView(queueItemView),
    },
    async ({ context, caller, query }) => {
      const all = (
        await Promise.all(SOURCES.map((source) => source(context.database, caller.workspace, query)))
      ).flat();
      const newestFirst = all.toSorted((a, b) => Number(b.seq) - Number(a.seq));
      return pageOf(newestFirst, query.limit, (item) => item);
    },
  ),
];
