/** Defines the routes that open, refresh, end and list turns. */
import { z } from 'zod';
import { strict } from '../../config/value-schemas.js';
import { bearerOf } from '../auth/callers.js';
import { openRoute, route, type Route } from '../http/route.js';
import { ApiError, found } from '../responses/errors.js';
import { pageOf, pageView, paging } from '../responses/page.js';
import { requestedBy } from '../storage/requesters.js';
import { asOpener, openTurn } from './openers.js';
import { MAX_TURN_SECONDS, refreshTokenTurn, tokenFor } from './turns.js';

const tokenView = z.object({ id: z.string(), token: z.string(), expires_at: z.string() });

const turnView = z.object({
  id: z.string(),
  agent_id: z.string(),
  session_id: z.string().nullable(),
  key_id: z.string().nullable(),
  opened_by: z.string().nullable().describe("For a token's turn: the id of the person or the API key that opened it."),
  requested_by: z.array(z.string()).describe('The e-mail addresses of the people for whom the agent acts.'),
  opened_at: z.date(),
  ends_by: z.date(),
  ended_at: z.date().nullable(),
});
type Turn = z.infer<typeof turnView>;

const COLUMNS = Object.keys(turnView.shape).join(', ');

export const turnRoutes: Route[] = [
  route(
    {
      at: 'POST /v1/turns',
      summary: 'Open a turn, for a token to hand to the runtime',
      needs: ['turns:open'],
      body: strict({
        agent_id: z.string(),
        session_id: z.string().max(200).nullish(),
        requested_by: requestedBy,
        ttl_seconds: z.int().min(1).max(MAX_TURN_SECONDS, `must be at most ${MAX_TURN_SECONDS}, a day`).default(3600),
      }),
      answer: tokenView,
      status: 201,
    },
    async ({ context, caller, body }) => {
      const turn = await asOpener(context, caller, (changing) => openTurn(changing, body));
      return tokenFor(context, turn, turn.root);
    },
  ),

  openRoute(
    {
      at: 'POST /v1/turns/{id}/token',
      summary: 'Refresh a turn token, with that token as the bearer',
      answer: tokenView,
    },
    async ({ context, id, request }) => {
      const token = bearerOf(request.headers);
      if ((await context.tokens.verify(token)).sub !== id)
        throw new ApiError('forbidden', "This is another turn's token.");
      return refreshTokenTurn(context, token);
    },
  ),

  route(
    { at: 'POST /v1/turns/{id}/end', summary: 'End a turn', needs: ['turns:open'], answer: turnView },
    async ({ context, caller, id }) => {
      const [turn] = await context.database.query<Turn>(
        `update turns set ended_at = coalesce(ended_at, clock()) where workspace = $1 and id = $2 returning ${COLUMNS}`,
        [caller.workspace, id],
      );
      return found(turn, 'turn');
    },
  ),

  route(
    { at: 'GET /v1/turns', summary: 'List turns', needs: ['read'], query: strict(paging), answer: pageView(turnView) },
    async ({ context, caller, query: { cursor, limit } }) => {
      const rows = await context.database.query<Turn & { seq: string }>(
        `select seq, ${COLUMNS} from turns where workspace = $1 and seq < $2 order by seq desc limit $3`,
        [caller.workspace, cursor, limit + 1],
      );
      return pageOf(rows, limit, (turn) => turn);
    },
  ),

  route(
    { at: 'GET /v1/turns/{id}', summary: 'Read a turn', needs: ['read'], answer: turnView },
    async ({ context, caller, id }) => {
      const [turn] = await context.database.query<Turn>(
        `select ${COLUMNS} from turns where workspace = $1 and id = $2`,
        [caller.workspace, id],
      );
      return found(turn, 'turn');
    },
  ),
];
