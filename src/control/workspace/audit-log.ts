/** The route that reads a workspace's audit log. */
import { z } from 'zod';
import { strict } from '../../config/value-schemas.js';
import { route, type Route } from '../http/route.js';
import { pageOf, pageView, paging } from '../responses/page.js';
import { actorView } from '../responses/views.js';

export const entryView = z.object({
  id: z.string(),
  at: z.date(),
  by: actorView,
  action: z.string().describe('Such as policy.edited or key.revoked.'),
  subject_id: z.string(),
  detail: z.unknown(),
});

export const auditLogRoutes: Route[] = [
  route(
    {
      at: 'GET /v1/audit-log',
      summary: 'List the changes to policies, bands, routes, settings, people, roles, keys, agents and skills',
      needs: ['read'],
      query: strict({ ...paging, action: z.string().optional(), subject_id: z.string().optional() }),
      answer: pageView(entryView),
    },
    async ({ context, caller, query: { cursor, limit, action, subject_id } }) => {
      const rows = await context.database.query<z.infer<typeof entryView> & { seq: string }>(
        `select seq, 'aud_' || seq as id, at, actor as by, action, subject_id, detail from audit_log
         where workspace = $1 and coalesce($2, action) in (action, split_part(action, '.', 1))
           and subject_id = coalesce($3, subject_id) and seq < $4
         order by seq desc limit $5`,
        [caller.workspace, action ?? null, subject_id ?? null, cursor, limit + 1],
      );
      return pageOf(rows, limit, (entry) => entry);
    },
  ),
];
