/** Defines the routes that propose a policy, and that let a person read, confirm or decline any proposal. */
import { z } from 'zod';
import { strict } from '../../config/value-schemas.js';
import type { Sql } from '../../db/database.js';
import { DELEGATE, READ_TO_DECIDE } from '../auth/authorities.js';
import { type Caller, requireAuthorities } from '../auth/callers.js';
import { route, type Route } from '../http/route.js';
import { evidenceView, gatherEvidence } from '../policies/evidence.js';
import { writePolicy } from '../policies/routes.js';
import { createPolicy } from '../policies/store.js';
import { completeTerms, termsShape } from '../policies/terms.js';
import { validateTerms } from '../policies/validation.js';
import { policyView } from '../policies/view.js';
import { invalid } from '../responses/errors.js';
import { pageOf, pageView, paging } from '../responses/page.js';
import { audited } from '../storage/audited.js';
import { loadCatalog } from '../storage/catalog.js';
import { change } from '../storage/change.js';
import { confirmingRoles, loadRouting, requireConfirmer } from '../storage/routing.js';
import { differencesBetween, outdatedAmong } from './differences.js';
import { project } from './projection.js';
import { leftWaiting, review, reviewedChange, unreviewed } from './review.js';
import { loadSnapshot } from './snapshot.js';
import {
  closeProposal,
  editsOf,
  openProposal,
  type Proposal,
  PROPOSAL_COLUMNS,
  PROPOSAL_STATUSES,
  proposalView,
  propose,
  readProposal,
} from './store.js';
import { confirmEdits } from './submit.js';

export const withEvidence = proposalView.extend({
  evidence: evidenceView.nullable().describe('For a new policy. Null for a caller without read.'),
  changes: z
    .array(reviewedChange)
    .nullable()
    .describe('Evidence and exposure are given while it can be confirmed, to a caller with read.'),
  faults: z.array(z.string()).describe('Why a change is no longer valid. It cannot then be confirmed.'),
  left_waiting: z.array(z.string()).describe('The policies that would then wait for a further person.'),
  outdated: z.array(z.string()).describe('What has been changed since it was proposed. It cannot then be confirmed.'),
  asked_role_ids: z.array(z.string()).describe('The roles that can confirm or decline it.'),
});

async function showProposal(sql: Sql, caller: Caller, id: string): Promise<z.infer<typeof withEvidence>> {
  const { workspace, authorities } = caller;
  const proposal = await readProposal(sql, workspace, id);
  const { status, policy, changes, policy_id, risks, confirmed_by } = proposal;
  const context = await loadSnapshot(sql, workspace);
  const outdated = outdatedAmong(status === 'open' ? (changes ?? []) : [], context).map(({ subject }) => subject);
  const asked_role_ids = confirmingRoles(context.routing, confirmed_by.length > 0 ? risks : []);
  const mayRead = ['read', ...DELEGATE].some((each) => authorities.some((held) => held === each));
  const plain = { changes: changes && changes.map(unreviewed), evidence: null, faults: [], left_waiting: [] };
  const shown = { ...proposal, ...plain, outdated, asked_role_ids };
  if (!mayRead) return shown;

  if (policy) {
    const { expires_at } = completeTerms({ ...policy, expires_at: null }, context.now);
    const terms = { ...policy, expires_at: policy.expires_at ?? expires_at };
    return { ...shown, evidence: await gatherEvidence(sql, context.catalog, policy_id, terms) };
  }
  if (status !== 'open' || outdated.length > 0) return shown;
  const { after, refused } = project(context, await editsOf(sql, id));
  if (refused.size > 0) return { ...shown, faults: [...refused.values()].map(({ message }) => message) };
  return {
    ...shown,
    changes: await review(sql, context, after, differencesBetween(context, after)),
    left_waiting: await leftWaiting(sql, context, after, proposal.people_needed),
  };
}

export const proposalRoutes: Route[] = [
  route(
    {
      at: 'POST /v1/policy-proposals',
      summary: 'Propose a policy. It does nothing until a person confirms it',
      needs: ['policies:propose'],
      body: strict({ policy: strict(termsShape), why: z.string().trim().min(1, 'must say why').max(2000) }),
      answer: withEvidence,
      status: 201,
    },
    ({ context, caller, body: { policy, why } }) =>
      audited(context, caller, async (changing) => {
        const { sql, workspace } = changing;
        const terms = completeTerms(policy, changing.now);
        validateTerms(await loadCatalog(sql, workspace), terms);
        const proposed = { ...terms, expires_at: policy.expires_at ? terms.expires_at : null };
        return showProposal(sql, caller, await propose(changing, { terms: proposed }, why));
      }),
  ),

  route(
    {
      at: 'GET /v1/policy-proposals',
      summary: 'List proposals',
      ...READ_TO_DECIDE,
      query: strict({ ...paging, status: z.enum(PROPOSAL_STATUSES).optional() }),
      answer: pageView(proposalView),
    },
    async ({ context, caller, query: { cursor, limit, status } }) => {
      const rows = await context.database.query<Proposal & { seq: string }>(
        `select seq, ${PROPOSAL_COLUMNS} from policy_proposals where workspace = $1 and status = coalesce($2, status) and seq < $3
         order by seq desc limit $4`,
        [caller.workspace, status ?? null, cursor, limit + 1],
      );
      return pageOf(rows, limit, (proposal) => proposal);
    },
  ),

  route(
    {
      at: 'GET /v1/policy-proposals/{id}',
      summary: 'Read a proposal, with its evidence',
      ...READ_TO_DECIDE,
      answer: withEvidence,
    },
    ({ context, caller, id }) => showProposal(context.database, caller, id),
  ),

  route(
    {
      at: 'POST /v1/policy-proposals/{id}/confirm',
      summary: 'Confirm a proposal. A new policy gets whoever confirms it as its author',
      needs: ['approvals:answer'],
      body: strict({ mode: termsShape.mode.describe("In place of a new policy's proposed one.") }),
      answer: z.union([policyView.extend({ policy_id: z.string() }), proposalView]),
      status: 201,
    },
    async ({ context, caller, id, body }) => {
      const { policy } = await readProposal(context.database, caller.workspace, id);
      if (!policy) {
        if (body.mode) throw invalid('mode', 'goes only with a proposal for one new policy');
        return change(context, caller, async (changing) => {
          await confirmEdits(changing, caller, id);
          return readProposal(changing.sql, changing.workspace, id);
        });
      }
      requireAuthorities(caller, DELEGATE);
      const made = await writePolicy(context, caller, async (changing) => {
        await openProposal(changing, id);
        const terms = completeTerms({ ...policy, mode: body.mode ?? policy.mode }, changing.now);
        const policyId = await createPolicy(changing, terms);
        await closeProposal(changing, id, 'confirmed', policyId);
        return policyId;
      });
      return { ...made, policy_id: made.id };
    },
  ),

  route(
    {
      at: 'POST /v1/policy-proposals/{id}/decline',
      summary: 'Decline a proposal',
      needs: ['approvals:answer'],
      answer: proposalView,
    },
    ({ context, caller, id }) =>
      audited(context, caller, async (changing) => {
        const { sql, workspace } = changing;
        const { risks, confirmed_by } = await openProposal(changing, id);
        if (confirmed_by.length === 0) requireAuthorities(caller, DELEGATE);
        else requireConfirmer(caller, await loadRouting(sql, workspace), risks);
        await closeProposal(changing, id, 'declined');
        return readProposal(sql, workspace, id);
      }),
  ),
];
