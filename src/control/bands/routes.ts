/** Defines the route that reads a workspace's bands. Those that change them are in proposals/guarded-routes.ts. */
import { strict } from '../../config/value-schemas.js';
import { READ_TO_DECIDE } from '../auth/authorities.js';
import { route, type Route } from '../http/route.js';
import { paging } from '../responses/page.js';
import { loadCatalog } from '../storage/catalog.js';
import { bandsView, viewBands } from './view.js';

export const bandRoutes: Route[] = [
  route(
    {
      at: 'GET /v1/approval-bands',
      summary: 'The bands in force for every money operation, where they come from, and where a floor holds them',
      ...READ_TO_DECIDE,
      query: strict(paging),
      answer: bandsView,
    },
    async ({ context, caller }) => viewBands(await loadCatalog(context.database, caller.workspace)),
  ),
];
