/** Defines the routes that list suggested policies, and that let a person accept or dismiss one. */
import { z } from 'zod';
import { strict } from '../../config/value-schemas.js';
import type { Sql } from '../../db/database.js';
import type { Terms } from '../../engine/policies/policy.js';
import { subjectOf, type Suggestion } from '../../engine/suggestions/for-act.js';
import { DELEGATE, READ_TO_DECIDE } from '../auth/authorities.js';
import { route, type Route } from '../http/route.js';
import { loadPolicyContext } from '../policies/context.js';
import { writePolicy } from '../policies/routes.js';
import { changeablePolicy, createPolicy, editPolicy } from '../policies/store.js';
import { completeTerms, termsShape } from '../policies/terms.js';
import { policyView } from '../policies/view.js';
import { ApiError, invalid } from '../responses/errors.js';
import { pageOfAll, pageView, paging } from '../responses/page.js';
import { audited, type Change } from '../storage/audited.js';
import { type Catalog, loadCatalog } from '../storage/catalog.js';
import { DAYS, findSuggestions } from './find.js';
import { suggestionView, viewOf } from './view.js';

/** Today's suggestion for the same agent and operation. Its terms, and so its id, may have changed. */
async function latestOf(sql: Sql, catalog: Catalog, id: string): Promise<Suggestion> {
  const latest = (await findSuggestions(sql, catalog)).find((each) => subjectOf(each.id) === subjectOf(id));
  if (latest) return latest;
  throw new ApiError(
    'not_found',
    'There is no such suggestion now. Someone may have accepted or dismissed it, or a newer answer may have ruled it out.',
  );
}

async function accept(changing: Change, id: string, mode: Terms['mode']): Promise<string> {
  const { sql, workspace, now, audit } = changing;
  const { id: current_id, terms, current } = await latestOf(sql, await loadCatalog(sql, workspace), id);
  if (current_id !== id)
    throw new ApiError(
      'conflict',
      'This suggestion has changed since you read it. Read it again before you accept it.',
      { current_id },
    );

  const written = completeTerms({ ...terms, mode }, now);
  let policy_id = current?.id ?? '';
  if (current?.isRevised) {
    const policy = await changeablePolicy(changing, policy_id);
    if (mode === null && policy.terms.mode === 'on')
      throw invalid(
        'mode',
        'is required, because this changes a policy that is on: on keeps it so, and trial stops it',
      );
    // Accepting a change is not a review of the whole policy, so it keeps its expiry.
    const expires_at = new Date(policy.terms.expires_at ?? 0) > now ? policy.terms.expires_at : written.expires_at;
    await editPolicy(changing, policy, { ...written, expires_at });
  } else policy_id = await createPolicy(changing, written);
  await audit('suggestion.accepted', id, { policy_id, terms: written });
  return policy_id;
}

export const suggestionRoutes: Route[] = [
  route(
    {
      at: 'GET /v1/policy-suggestions',
      summary: "List the policies that people's answers suggest, those that would spare them the most first",
      ...READ_TO_DECIDE,
      query: strict({ ...paging, agent_id: z.string().optional(), requires: z.string().optional() }),
      answer: pageView(suggestionView),
    },
    async ({ context: { database }, caller: { workspace }, query }) => {
      const policies = await loadPolicyContext(database, workspace);
      const wanted = (await findSuggestions(database, policies.catalog)).filter(({ terms }) =>
        (['agent_id', 'requires'] as const).every((key) => terms[key] === (query[key] ?? terms[key])),
      );
      const page = pageOfAll(wanted, query);
      const items = [];
      for (const suggestion of page.items) items.push(await viewOf(database, policies, suggestion));
      return { ...page, items };
    },
  ),

  route(
    {
      at: 'GET /v1/policy-suggestions/{id}',
      summary: 'Read a suggestion as it is now. If its terms have changed, so has its id',
      ...READ_TO_DECIDE,
      answer: suggestionView,
    },
    async ({ context: { database }, caller: { workspace }, id }) => {
      const policies = await loadPolicyContext(database, workspace);
      return viewOf(database, policies, await latestOf(database, policies.catalog, id));
    },
  ),

  route(
    {
      at: 'POST /v1/policy-suggestions/{id}/accept',
      summary: 'Write the suggested policy, with the caller as its author',
      needs: DELEGATE,
      body: strict({
        mode: termsShape.mode.describe('The default is trial. A change to a policy that is on has no default.'),
      }),
      answer: policyView,
      status: 201,
    },
    async ({ context, caller, id, body }) => {
      // Work them out before taking the workspace's lock, so that only a change since then is worked out under it.
      await findSuggestions(context.database, await loadCatalog(context.database, caller.workspace));
      return writePolicy(context, caller, (changing) => accept(changing, id, body.mode ?? null));
    },
  ),

  route(
    {
      at: 'POST /v1/policy-suggestions/{id}/dismiss',
      summary: `Suggest nothing for this agent and operation for ${DAYS} days`,
      needs: DELEGATE,
      answer: z.object({}),
    },
    async ({ context, caller, id }) => {
      const { terms } = await latestOf(context.database, await loadCatalog(context.database, caller.workspace), id);
      return audited(context, caller, async ({ sql, workspace, audit }) => {
        await sql.query(
          `insert into dismissed_suggestions values ($1, $2, clock()) on conflict (workspace, subject) do update set at = clock()`,
          [workspace, subjectOf(id)],
        );
        await audit('suggestion.dismissed', id, { terms });
        return {};
      });
    },
  ),
];
