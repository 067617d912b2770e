/** The route that reads a workspace's audit log. */
import { z } from 'zod';
import { strict } from '../../config/value-schemas.js';
import { route, type Route } from '../http/route.js';
import { pageOf, pageView, paging } from '../responses/page.js';
import { actorView } from '../responses/views.js';
import { loadNames } from './names.js';
import { type Entry, idsIn, sentenceOf } from './sentences.js';

export const entryView = z.object({
  id: z.string(),
  at: z.date(),
  by: actorView,
  action: z.string().describe('Such as policy.edited or key.revoked.'),
  subject_id: z.string(),
  detail: z.unknown(),
  sentence: z.string().describe('The entry in words, with names and formatted money. Its wording may change.'),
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
      const rows = await context.database.query<Entry & { seq: string; id: string; at: Date }>(
        `select seq, 'aud_' || seq as id, at, actor as by, action, subject_id, detail,
           case when action = 'configuration.changed' then (
             select detail from audit_log where workspace = $1 and action = l.action and seq < l.seq
             order by seq desc limit 1) end as previous
         from audit_log l
         where workspace = $1 and coalesce($2, action) in (action, split_part(action, '.', 1))
           and subject_id = coalesce($3, subject_id) and seq < $4
         order by seq desc limit $5`,
        [caller.workspace, action ?? null, subject_id ?? null, cursor, limit + 1],
      );
      const names = await loadNames(context.database, caller.workspace, rows.flatMap(idsIn));
      return pageOf(rows, limit, (entry) => {
        const { previous: _previous, ...shown } = entry;
        return { ...shown, sentence: sentenceOf(entry, names) };
      });
    },
  ),
];
