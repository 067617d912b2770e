/** Defines the routes that show the evidence for a saved or an unsaved policy, and what revoking one would do. */
import { z } from 'zod';
import { now } from '../../db/database.js';
import { READ_TO_DECIDE } from '../auth/authorities.js';
import { route, type Route } from '../http/route.js';
import { loadCatalog } from '../storage/catalog.js';
import { readPolicy } from '../storage/policies.js';
import { loadPolicyContext } from './context.js';
import { evidenceView, gatherEvidence } from './evidence.js';
import { operationsInWords } from './names.js';
import { releasedByRevoking } from './places.js';
import { wholePolicy } from './routes.js';
import { completeTerms, editedTerms } from './terms.js';
import { validateTerms } from './validation.js';

export const ifRevokedView = z.object({
  released: z
    .array(z.object({ policy_id: z.string(), name: z.string(), summary: z.string(), operations: z.string() }))
    .describe('The policies that it now holds back, each with the operations where it would start to approve.'),
});

export const evidenceRoutes: Route[] = [
  route(
    {
      at: 'GET /v1/approval-policies/{id}/if-revoked',
      summary: 'What other policies would start to approve if this one were revoked',
      ...READ_TO_DECIDE,
      answer: ifRevokedView,
    },
    async ({ context: { database }, caller: { workspace }, id }) => {
      await readPolicy(database, workspace, id);
      const context = await loadPolicyContext(database, workspace);
      const policy = context.catalog.policies.find((each) => each.id === id);
      return {
        released: [...(policy ? releasedByRevoking(context, policy) : [])].map(([other, gates]) => ({
          policy_id: other.id,
          name: context.nameOf(other.id),
          summary: context.summarise(other.terms),
          operations: operationsInWords(context.catalog, gates),
        })),
      };
    },
  ),

  route(
    {
      at: 'GET /v1/approval-policies/{id}/evidence',
      summary: "A policy against history: the last fifty replayed, people's answers, and its trial",
      ...READ_TO_DECIDE,
      answer: evidenceView,
    },
    async ({ context: { database }, caller: { workspace }, id }) => {
      const { terms } = await readPolicy(database, workspace, id);
      return gatherEvidence(database, await loadCatalog(database, workspace), id, terms);
    },
  ),

  route(
    {
      at: 'POST /v1/approval-policies/preview',
      summary: 'The evidence for a policy that is not saved. With an id, for that policy as it would be after an edit',
      ...READ_TO_DECIDE,
      body: wholePolicy,
      answer: evidenceView,
    },
    async ({ context: { database }, caller: { workspace }, body }) => {
      const saved = body.id === undefined ? undefined : await readPolicy(database, workspace, body.id);
      const terms = saved ? editedTerms(body, saved.terms, saved.now) : completeTerms(body, await now(database));
      const catalog = await loadCatalog(database, workspace);
      validateTerms(catalog, terms, saved?.terms);
      return gatherEvidence(database, catalog, saved?.id ?? null, terms);
    },
  ),
];
