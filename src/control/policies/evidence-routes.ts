/** Defines the routes that show the evidence for a saved or an unsaved policy. */
import { now } from '../../db/database.js';
import { READ_TO_DECIDE } from '../auth/authorities.js';
import { route, type Route } from '../http/route.js';
import { loadCatalog } from '../storage/catalog.js';
import { readPolicy } from '../storage/policies.js';
import { evidenceView, gatherEvidence } from './evidence.js';
import { wholePolicy } from './routes.js';
import { completeTerms, editedTerms } from './terms.js';
import { validateTerms } from './validation.js';

export const evidenceRoutes: Route[] = [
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
