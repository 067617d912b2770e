/** Defines the routes that change bands and approval routes. Such a change may have to wait for a second person. */
import type { FastifyReply } from 'fastify';
import { strict } from '../../config/value-schemas.js';
import { riskInPath, routeShape, routeView, showRouting } from '../approvals/approval-routes.js';
import { DELEGATE } from '../auth/authorities.js';
import type { Caller } from '../auth/callers.js';
import { writtenBands } from '../bands/store.js';
import { settingView, showSetting } from '../bands/view.js';
import type { Context } from '../context.js';
import { parse, route, type Route } from '../http/route.js';
import { versionRead } from '../responses/version.js';
import type { Proposed } from '../responses/views.js';
import type { Change } from '../storage/audited.js';
import { loadCatalog } from '../storage/catalog.js';
import { change } from '../storage/change.js';
import type { Edit } from './edits.js';
import type { Proposal } from './store.js';
import { submit } from './submit.js';

export function proposedFrom({ id, people_needed, confirmed_by }: Proposal): Proposed {
  const more = people_needed - confirmed_by.length;
  const who = more > 1 ? `${more} more people confirm` : `${confirmed_by.length > 0 ? 'another' : 'a'} person confirms`;
  return { proposal_id: id, message: `Nothing has changed yet. This takes effect once ${who} it.` };
}

/** `show` reads what the edit wrote. */
function submitOne<T>(
  { context, caller, reply }: { context: Context; caller: Caller; reply: FastifyReply },
  edit: Edit,
  show: (changing: Change, id: string) => Promise<T>,
): Promise<T | Proposed> {
  return change(context, caller, async (changing) => {
    const outcome = await submit(changing, caller, [edit]);
    if (!outcome.proposal) return show(changing, outcome.ids[0]!);
    reply.status(202);
    return proposedFrom(outcome.proposal);
  });
}

export const guardedRoutes: Route[] = [
  route(
    {
      at: 'PUT /v1/approval-routes/{risk}',
      summary: 'Set who answers a risk, how many of them, and who is also asked after a wait',
      needs: DELEGATE,
      body: strict({ ...routeShape, version: versionRead }),
      answer: routeView,
      mayWait: true,
    },
    (input) => {
      const { risk } = parse(riskInPath, input.parameters);
      const { version, ...written } = input.body;
      const edit = { kind: 'set_route', risk, route: written, version } as const;
      return submitOne(input, edit, async ({ sql, workspace }) => (await showRouting(sql, workspace))[risk]);
    },
  ),

  route(
    {
      at: 'PUT /v1/approval-bands',
      summary: "Set bands for a currency, in its ISO 4217 minor units, or for one operation, in its amount's",
      needs: DELEGATE,
      body: writtenBands,
      answer: settingView,
      mayWait: true,
    },
    (input) =>
      submitOne(input, { kind: 'set_bands', setting: input.body }, async ({ sql, workspace }, id) =>
        showSetting(await loadCatalog(sql, workspace), id),
      ),
  ),

  route(
    {
      at: 'DELETE /v1/approval-bands/{id}',
      summary: 'Go back to the bands that stood beneath a setting',
      needs: DELEGATE,
      query: strict({ version: versionRead }),
      answer: settingView,
      mayWait: true,
    },
    async (input) => {
      const { context, caller, id, query } = input;
      const setting = showSetting(await loadCatalog(context.database, caller.workspace), id);
      return submitOne(input, { kind: 'delete_bands', id, version: query.version }, () => Promise.resolve(setting));
    },
  ),
];
