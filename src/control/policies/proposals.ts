/** Defines the routes that propose a policy, and that let a person confirm or decline the proposal. */
import { z } from 'zod';
import { strict } from '../../config/value-schemas.js';
import { now, one, type Sql } from '../../db/database.js';
import { newId } from '../../engine/ids.js';
import type { Terms } from '../../engine/policies/policy.js';
import { DELEGATE, READ_TO_DECIDE } from '../auth/authorities.js';
import { route, type Route } from '../http/route.js';
import { ApiError, found } from '../responses/errors.js';
import { pageOf, pageView, paging } from '../responses/page.js';
import { actorView, personView } from '../responses/views.js';
import { audited, type Change } from '../storage/audited.js';
import { loadCatalog } from '../storage/catalog.js';
import { notify } from '../storage/outbox.js';
import { proposalTitle } from '../storage/queue-titles.js';
import { evidenceView, gatherEvidence } from './evidence.js';
import { writePolicy } from './routes.js';
import { createPolicy } from './store.js';
import { completeTerms, termsShape } from './terms.js';
import { validateTerms } from './validation.js';
import { policyView, termsView } from './view.js';

const MAX_OPEN = 100;
const STATUSES = ['open', 'confirmed', 'declined'] as const;

export const proposalView = z.object({
  id: z.string(),
  status: z.enum(STATUSES),
  policy: termsView,
  why: z.string().describe("The proposer's own words, which nothing has checked."),
  proposed_by: actorView,
  created_at: z.date(),
  answered_by: personView.nullable(),
  answered_at: z.date().nullable(),
  policy_id: z.string().nullable(),
});
type Proposal = z.infer<typeof proposalView>;

export const withEvidence = proposalView.extend({
  evidence: evidenceView.nullable().describe('Null for a caller without read.'),
});

const COLUMNS = `id, status, terms as policy, why, proposed_by, created_at, person(workspace, answered_by) as answered_by,
  answered_at, policy_id`;

async function readProposal(sql: Sql, workspace: string, id: string): Promise<Proposal> {
  const [row] = await sql.query<Proposal>(`select ${COLUMNS} from policy_proposals where workspace = $1 and id = $2`, [
    workspace,
    id,
  ]);
  return found(row, 'proposal');
}

async function showProposal(sql: Sql, workspace: string, id: string): Promise<z.infer<typeof withEvidence>> {
  const proposal = await readProposal(sql, workspace, id);
  const { expires_at } = completeTerms({ ...proposal.policy, expires_at: null }, await now(sql));
  const terms = { ...proposal.policy, expires_at: proposal.policy.expires_at ?? expires_at };
  return {
    ...proposal,
    evidence: await gatherEvidence(sql, await loadCatalog(sql, workspace), proposal.policy_id, terms),
  };
}

async function propose({ sql, workspace, actor, audit }: Change, terms: Terms, why: string): Promise<string> {
  const { open } = await one(
    sql.query<{ open: number }>(
      `select count(*)::int as open from policy_proposals where workspace = $1 and status = 'open'`,
      [workspace],
    ),
  );
  if (open >= MAX_OPEN) throw new ApiError('too_many_proposals', `${MAX_OPEN} proposals already wait for a person.`);
  const id = newId('prp');
  await sql.query('insert into policy_proposals (id, workspace, terms, why, proposed_by) values ($1, $2, $3, $4, $5)', [
    id,
    workspace,
    JSON.stringify(terms),
    why,
    JSON.stringify(actor),
  ]);
  await audit('proposal.made', id, { terms, why });
  await notify(sql, workspace, 'proposal', [{ id, title: proposalTitle(actor) }]);
  return id;
}

async function openProposal({ sql, workspace }: Change, id: string): Promise<Proposal> {
  const proposal = await readProposal(sql, workspace, id);
  if (proposal.status === 'open') return proposal;
  throw new ApiError('conflict', `This proposal was already ${proposal.status} by ${proposal.answered_by?.name}.`);
}

async function close({ sql, actor, audit }: Change, id: string, policyId: string | null): Promise<void> {
  const status = policyId === null ? 'declined' : 'confirmed';
  await sql.query(
    'update policy_proposals set status = $2, policy_id = $3, answered_by = $4, answered_at = clock() where id = $1',
    [id, status, policyId, actor.id],
  );
  await audit(`proposal.${status}`, id, { policy_id: policyId });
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
        const id = await propose(changing, { ...terms, expires_at: policy.expires_at ? terms.expires_at : null }, why);
        if (caller.authorities.includes('read')) return showProposal(sql, workspace, id);
        return { ...(await readProposal(sql, workspace, id)), evidence: null };
      }),
  ),

  route(
    {
      at: 'GET /v1/policy-proposals',
      summary: 'List proposals',
      ...READ_TO_DECIDE,
      query: strict({ ...paging, status: z.enum(STATUSES).optional() }),
      answer: pageView(proposalView),
    },
    async ({ context, caller, query: { cursor, limit, status } }) => {
      const rows = await context.database.query<Proposal & { seq: string }>(
        `select seq, ${COLUMNS} from policy_proposals where workspace = $1 and status = coalesce($2, status) and seq < $3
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
    ({ context, caller, id }) => showProposal(context.database, caller.workspace, id),
  ),

  route(
    {
      at: 'POST /v1/policy-proposals/{id}/confirm',
      summary: 'Make a proposal a policy, with whoever confirms it as its author',
      needs: DELEGATE,
      body: strict({ mode: termsShape.mode.describe('In place of the proposed one.') }),
      answer: policyView.extend({ policy_id: z.string() }),
      status: 201,
    },
    async ({ context, caller, id, body }) => {
      const made = await writePolicy(context, caller, async (changing) => {
        const { policy } = await openProposal(changing, id);
        const policyId = await createPolicy(
          changing,
          completeTerms({ ...policy, mode: body.mode ?? policy.mode }, changing.now),
        );
        await close(changing, id, policyId);
        return policyId;
      });
      return { ...made, policy_id: made.id };
    },
  ),

  route(
    {
      at: 'POST /v1/policy-proposals/{id}/decline',
      summary: 'Decline a proposal',
      needs: DELEGATE,
      answer: proposalView,
    },
    ({ context, caller, id }) =>
      audited(context, caller, async (changing) => {
        await openProposal(changing, id);
        await close(changing, id, null);
        return readProposal(changing.sql, changing.workspace, id);
      }),
  ),
];
