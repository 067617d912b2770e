/** Defines the routes that list, read and review decisions on spend events. */
import { z } from 'zod';
import { strict } from '../../config/value-schemas.js';
import { RULE_VERDICTS } from '../../engine/rules/evaluate.js';
import { READ_TO_DECIDE } from '../auth/authorities.js';
import { route, type Route } from '../http/route.js';
import { ApiError } from '../responses/errors.js';
import { pageOf, pageView, paging } from '../responses/page.js';
import { audited } from '../storage/audited.js';
import {
  DECISION_COLUMNS,
  type DecisionRow,
  DECISIONS,
  decisionView,
  MARKS,
  readDecision,
  viewOf,
} from './decision.js';

const REVIEW = `case when e.decision_id <> d.id then null when e.waiting_since is not null then 'waiting'
  else (select mark from reviews r where (r.workspace, r.event_id) = (d.workspace, d.event_id)) end`;

export const decisionRoutes: Route[] = [
  route(
    {
      at: 'GET /v1/decisions',
      summary: 'List decisions on events',
      ...READ_TO_DECIDE,
      query: strict({
        ...paging,
        verdict: z.enum(RULE_VERDICTS).optional(),
        event_id: z.string().optional(),
        review: z
          .enum(['waiting', ...MARKS])
          .optional()
          .describe("Gives each such event's newest decision."),
      }),
      answer: pageView(decisionView),
    },
    async ({ context, caller, query: { cursor, limit, verdict, event_id, review } }) => {
      const rows = await context.database.query<DecisionRow & { seq: string }>(
        `select d.seq, ${DECISION_COLUMNS} from ${DECISIONS} and ($2::text is null or d.verdict = $2)
           and ($3::text is null or d.event_id = $3) and ($6::text is null or ${REVIEW} = $6)
           and d.seq < $4 order by d.seq desc limit $5`,
        [caller.workspace, verdict ?? null, event_id ?? null, cursor, limit + 1, review ?? null],
      );
      return pageOf(rows, limit, viewOf);
    },
  ),

  route(
    { at: 'GET /v1/decisions/{id}', summary: 'Read a decision', ...READ_TO_DECIDE, answer: decisionView },
    ({ context, caller, id }) => readDecision(context.database, caller.workspace, id),
  ),

  route(
    {
      at: 'POST /v1/decisions/{id}/review',
      summary: 'Mark a flagged or denied event as fine or as a violation, which takes it out of the queue',
      needs: ['approvals:answer'],
      body: strict({ mark: z.enum(MARKS, 'must be fine or violation'), note: z.string().max(2000).nullish() }),
      answer: decisionView,
    },
    ({ context, caller, id, body: { mark, note } }) =>
      audited(context, caller, async ({ sql, workspace, actor, audit }) => {
        const { event_id } = await readDecision(sql, workspace, id);
        const taken = await sql.query(
          `update events set waiting_since = null
           where workspace = $1 and id = $2 and decision_id = $3 and waiting_since is not null returning 1`,
          [workspace, event_id, id],
        );
        if (taken.length === 0) {
          const { review, superseded_by } = await readDecision(sql, workspace, id);
          if (review) throw new ApiError('conflict', `${review.by.name} already marked this event: ${review.mark}.`);
          const why = superseded_by ? `a receipt has since brought a newer one, ${superseded_by}` : 'no rule fired';
          throw new ApiError('conflict', `This decision needs no review: ${why}.`);
        }
        await sql.query(
          'insert into reviews (workspace, event_id, decision_id, mark, note, person_id) values ($1, $2, $3, $4, $5, $6)',
          [workspace, event_id, id, mark, note || null, actor.id],
        );
        await audit('event.reviewed', id, { event_id, mark });
        return readDecision(sql, workspace, id);
      }),
  ),
];
