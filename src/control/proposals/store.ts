/** Stores proposals, and reads them back. */
import { z } from 'zod';
import { one, type Sql } from '../../db/database.js';
import { newId } from '../../engine/ids.js';
import type { Terms } from '../../engine/policies/policy.js';
import { RISKS } from '../../engine/risk.js';
import { termsView } from '../policies/view.js';
import { ApiError, found } from '../responses/errors.js';
import { actorView, personView } from '../responses/views.js';
import type { Change } from '../storage/audited.js';
import { notify } from '../storage/outbox.js';
import { proposalTitle } from '../storage/queue-titles.js';
import { changeView, type Difference } from './differences.js';
import type { Edit } from './edits.js';

const MAX_OPEN = 100;
export const PROPOSAL_STATUSES = ['open', 'confirmed', 'declined', 'superseded'] as const;

export const proposalView = z.object({
  id: z.string(),
  status: z.enum(PROPOSAL_STATUSES),
  policy: termsView.nullable().describe('The new policy, if that is what is proposed.'),
  changes: z.array(changeView).nullable().describe('Otherwise: the changes to policies, bands and routes.'),
  why: z.string().describe("The proposer's own words, which nothing has checked."),
  proposed_by: actorView,
  created_at: z.date(),
  risks: z.array(z.enum(RISKS)).describe('The risks that it touches and that need more than one person.'),
  people_needed: z.int().describe('How many people must agree. A person who proposed changes is one of them.'),
  confirmed_by: z.array(personView).describe('Those who have agreed to the changes.'),
  answered_by: personView.nullable(),
  answered_at: z.date().nullable(),
  policy_id: z.string().nullable(),
});
export type Proposal = z.infer<typeof proposalView>;

export const PROPOSAL_COLUMNS = `id, status, terms as policy, changes, why, proposed_by, created_at, risks, people_needed,
  to_json(array(select person(workspace, each) from unnest(confirmed_by) as each)) as confirmed_by,
  person(workspace, answered_by) as answered_by, answered_at, policy_id`;

export async function readProposal(sql: Sql, workspace: string, id: string): Promise<Proposal> {
  const [row] = await sql.query<Proposal>(
    `select ${PROPOSAL_COLUMNS} from policy_proposals where workspace = $1 and id = $2`,
    [workspace, id],
  );
  return found(row, 'proposal');
}

export async function openProposal({ sql, workspace }: Change, id: string): Promise<Proposal> {
  const proposal = await readProposal(sql, workspace, id);
  if (proposal.status === 'open') return proposal;
  if (proposal.status === 'superseded')
    throw new ApiError('conflict', 'Its proposer has since replaced this proposal.');
  throw new ApiError('conflict', `This proposal was already ${proposal.status} by ${proposal.answered_by?.name}.`);
}

export async function editsOf(sql: Sql, id: string): Promise<Edit[]> {
  return (await one(sql.query<{ edits: Edit[] }>('select edits from policy_proposals where id = $1', [id]))).edits;
}

/** Closes the actor's open proposals of changes, except the one to keep. */
export async function supersede({ sql, workspace, actor, audit }: Change, keptId = ''): Promise<void> {
  const closed = await sql.query<{ id: string }>(
    `update policy_proposals set status = 'superseded', answered_at = clock()
     where workspace = $1 and status = 'open' and edits is not null and proposed_by->>'id' = $2 and id <> $3 returning id`,
    [workspace, actor.id, keptId],
  );
  for (const { id } of closed) await audit('proposal.superseded', id, {});
}

type Proposed = { terms: Terms } | { edits: Edit[]; changes: Difference[] };

export async function propose({ sql, workspace, actor, audit }: Change, what: Proposed, why: string): Promise<string> {
  const { open } = await one(
    sql.query<{ open: number }>(
      `select count(*)::int as open from policy_proposals where workspace = $1 and status = 'open'`,
      [workspace],
    ),
  );
  if (open >= MAX_OPEN) throw new ApiError('too_many_proposals', `${MAX_OPEN} proposals already wait for a person.`);
  const id = newId('prp');
  const contents = 'terms' in what ? [what.terms, null, null] : [null, what.edits, what.changes];
  await sql.query(
    `insert into policy_proposals (id, workspace, why, proposed_by, terms, edits, changes)
     values ($1, $2, $3, $4, $5, $6, $7)`,
    [id, workspace, why, ...[actor, ...contents].map((each) => each && JSON.stringify(each))],
  );
  if ('terms' in what) await audit('proposal.made', id, { terms: what.terms, why });
  else await audit('proposal.changes_made', id, { changes: what.changes, why });
  const title = proposalTitle(actor, 'terms' in what ? null : what.changes.length);
  await notify(sql, workspace, 'proposal', [{ id, title }]);
  return id;
}

export async function closeProposal(
  { sql, actor, audit }: Change,
  id: string,
  status: 'confirmed' | 'declined',
  policyId: string | null = null,
): Promise<void> {
  await sql.query(
    'update policy_proposals set status = $2, policy_id = $3, answered_by = $4, answered_at = clock() where id = $1',
    [id, status, policyId, actor.id],
  );
  await audit(`proposal.${status}`, id, { policy_id: policyId });
}
