/** Defines the routes that list, read, answer and withdraw approvals, and that say who answers them. */
import { z } from 'zod';
import { strict } from '../../config/value-schemas.js';
import { READ_TO_DECIDE } from '../auth/authorities.js';
import { route, type Route } from '../http/route.js';
import { idList, pageView, paging, sizedPage } from '../responses/page.js';
import { APPROVAL_STATUSES, STATUS } from '../storage/approval-expiry.js';
import { labeller } from '../storage/labels.js';
import { loadRouting } from '../storage/routing.js';
import { answer, answerBody, answerTogetherBody } from './answer.js';
import { routingView, showRouting } from './approval-routes.js';
import { approvalDetail, readApprovalDetail } from './detail.js';
import { APPROVAL_COLUMNS, type ApprovalRow, approvalView, listedApprovalView, viewOf } from './view.js';
import { withdraw } from './withdraw.js';

export const approvalRoutes: Route[] = [
  route(
    { at: 'GET /v1/approval-routes', summary: 'Who answers each risk', ...READ_TO_DECIDE, answer: routingView },
    ({ context, caller }) => showRouting(context.database, caller.workspace),
  ),

  route(
    {
      at: 'GET /v1/approvals',
      summary: 'List approvals',
      ...READ_TO_DECIDE,
      query: strict({
        ...paging,
        status: z.enum(APPROVAL_STATUSES).optional(),
        agent_id: z.string().optional(),
        requires: z.string().optional(),
        id: idList.optional(),
      }),
      answer: pageView(listedApprovalView),
    },
    async ({ context: { database }, caller, query }) => {
      const routing = await loadRouting(database, caller.workspace);
      const listing = {
        columns: APPROVAL_COLUMNS,
        bytes: 'octet_length(a.bound) + octet_length(a.undeclared)',
        // The first test of the status looks redundant, but it is the one that can use an index.
        from: `approvals a where a.workspace = $1 and ($3::text is null or a.agent_id = $3) and ($4::text is null or a.requires = $4)
          and ($2::text is null or ((a.status = $2 or ($2 = 'expired' and a.status = 'open')) and ${STATUS} = $2))
          and ($5::text[] is null or a.id = any ($5))`,
        values: [caller.workspace, query.status, query.agent_id, query.requires, query.id],
      };
      const { items, next } = await sizedPage(database, listing, query, (row: ApprovalRow) =>
        viewOf(row, routing, caller),
      );
      return { items: await labeller(database, caller.workspace)(items), next };
    },
  ),

  route(
    { at: 'GET /v1/approvals/{id}', summary: 'Read an approval', ...READ_TO_DECIDE, answer: approvalDetail },
    ({ context, caller, id }) => readApprovalDetail(context.database, caller, id),
  ),

  route(
    {
      at: 'GET /approvals/{id}',
      summary: 'The link in a refusal: the same approval, or in a browser its page',
      ...READ_TO_DECIDE,
      query: strict({ workspace: z.string().optional() }),
      answer: approvalDetail,
    },
    ({ context, caller, id }) => readApprovalDetail(context.database, caller, id),
  ),

  route(
    {
      at: 'POST /v1/approvals/{id}/answer',
      summary: 'Approve or decline',
      needs: ['approvals:answer'],
      body: answerBody,
      answer: approvalView,
    },
    async ({ context, caller, id, body }) => (await answer(context, caller, [id], body))[0]!,
  ),

  route(
    {
      at: 'POST /v1/approvals/answer',
      summary: 'Approve or decline several at once. If one cannot be answered, none is',
      needs: ['approvals:answer'],
      body: answerTogetherBody,
      answer: z.object({ items: z.array(approvalView.pick({ id: true, status: true })) }),
    },
    async ({ context, caller, body: { ids, ...given } }) => {
      const answered = await answer(context, caller, ids, { ...given, extent: 'call' });
      return { items: answered.map(({ id, status }) => ({ id, status })) };
    },
  ),

  route(
    {
      at: 'POST /v1/approvals/{id}/withdraw',
      summary: 'Withdraw a grant that is not used up',
      needs: ['approvals:answer'],
      body: strict({}),
      answer: approvalView,
    },
    ({ context, caller, id }) => withdraw(context, caller, id),
  ),
];
