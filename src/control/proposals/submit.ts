/** Applies edits once enough people have agreed to them, and until then keeps them as a proposal. */
import { one, type Sql } from '../../db/database.js';
import { type Risk, RISKS } from '../../engine/risk.js';
import { DELEGATE } from '../auth/authorities.js';
import { type Caller, callerNow, requireAuthorities } from '../auth/callers.js';
import { ApiError } from '../responses/errors.js';
import { basisOf } from '../storage/agreements.js';
import { beginChange, type Change } from '../storage/audited.js';
import { loadCatalog } from '../storage/catalog.js';
import { addConfirmation, risksNeedingSeveral } from '../storage/confirmations.js';
import { coveredGates } from '../storage/gates.js';
import { confirmingRoles, isAsked, loadRouting, peopleNeeded, requireConfirmer } from '../storage/routing.js';
import { type Difference, differencesBetween, guardedRisks, outdatedAmong } from './differences.js';
import { applyEdits, type Edit } from './edits.js';
import { project } from './projection.js';
import { loadSnapshot, type Snapshot, writtenPolicies } from './snapshot.js';
import { closeProposal, editsOf, openProposal, type Proposal, propose, readProposal, supersede } from './store.js';

export interface Effect {
  changes: Difference[];
  /** The risks that the edits touch, and that need more than one person. */
  risks: Risk[];
  people_needed: number;
}

/** Throws if an edit is not valid. */
function afterEdits(before: Snapshot, edits: Edit[]): Snapshot {
  const { after, refused } = project(before, edits);
  for (const error of refused.values()) throw error;
  return after;
}

export async function effectOf(sql: Sql, before: Snapshot, after: Snapshot): Promise<Effect> {
  const { workspace } = before.catalog;
  const guarded = guardedRisks(before.catalog, after.catalog);
  // Those who agree also confirm the policies, so they must be people who could do that.
  const underOldRoutes = { ...after.catalog, routes: before.catalog.routes };
  const reached = writtenPolicies(before, after)
    .filter(({ terms }) => guarded.length > 0 && terms.mode === 'on')
    .flatMap(({ terms }) => risksNeedingSeveral(underOldRoutes, terms, coveredGates(after.catalog, terms)));
  const risks = RISKS.filter((risk) => [...guarded, ...reached].includes(risk));
  const { able } = await one(
    sql.query<{ able: number }>('select count(*)::int as able from members where workspace = $1 and role_ids && $2', [
      workspace,
      confirmingRoles(before.routing, risks),
    ]),
  );
  // Otherwise a route that needs more people than the workspace has could never be changed. Two is still the least.
  const needed = risks.map((risk) => Math.min(peopleNeeded(before.catalog.routes[risk]), Math.max(able, 2)));
  return { changes: differencesBetween(before, after), risks, people_needed: Math.max(1, ...needed) };
}

/** `ids` has the id of what each edit wrote. */
export type Outcome = { ids: string[]; proposal?: undefined } | { proposal: Proposal };

/**
 * A person's edits apply at once unless they need other people too. An API key's always wait for a person. Submitting
 * edits that already wait makes no second proposal, and for a person it is the same as confirming them. An API
 * key's edits replace those that it submitted earlier.
 *
 * The caller updates the manifests.
 */
export async function submit(changing: Change, caller: Caller, edits: Edit[], why = ''): Promise<Outcome> {
  const { sql, workspace, actor } = changing;
  const isPerson = actor.kind === 'person';
  if (isPerson) requireAuthorities(await callerNow(sql, caller), DELEGATE);
  const before = await loadSnapshot(sql, workspace);
  const effect = await effectOf(sql, before, afterEdits(before, edits));
  const waiting = await waitingWith(changing, before, edits);
  if (!isPerson) await supersede(changing, waiting);
  if (!waiting && effect.people_needed === 1 && isPerson) return { ids: await applyEdits(changing, edits) };
  if (effect.changes.length === 0) return { ids: [] };
  const id = waiting ?? (await propose(changing, { edits, changes: effect.changes }, why));
  return agree(changing, await readProposal(sql, workspace, id), edits, effect, before);
}

/** Returns the id of an open proposal that has these very edits, and can still be confirmed. */
async function waitingWith({ sql, workspace }: Change, current: Snapshot, edits: Edit[]): Promise<string | undefined> {
  const same = await sql.query<{ id: string; changes: Difference[] }>(
    `select id, changes from policy_proposals where workspace = $1 and status = 'open' and edits::text = $2`,
    [workspace, JSON.stringify(edits)],
  );
  return same.find(({ changes }) => outdatedAmong(changes, current).length === 0)?.id;
}

/** Adds the caller to those who have agreed to a proposal's edits. The caller updates the manifests. */
export async function confirmEdits(changing: Change, caller: Caller, id: string): Promise<void> {
  const { sql, workspace, actor } = changing;
  const proposal = await openProposal(changing, id);
  const { changes, confirmed_by } = proposal;
  const before = await loadSnapshot(sql, workspace);
  const [outdated] = outdatedAmong(changes ?? [], before);
  if (outdated) {
    const next = 'Decline it, and propose the change again';
    throw new ApiError('conflict', `Someone has changed ${outdated.subject} since this was proposed. ${next}.`);
  }
  const edits = await editsOf(sql, id);
  const effect = await effectOf(sql, before, afterEdits(before, edits));
  const confirmer = await callerNow(sql, caller);
  // The first to agree becomes the author of its policies, so they must be able to write one.
  if (confirmed_by.length === 0) requireAuthorities(confirmer, DELEGATE);
  else requireConfirmer(confirmer, before.routing, effect.risks);
  if (confirmed_by.some((each) => each.id === actor.id) && confirmed_by.length < effect.people_needed)
    throw new ApiError('conflict', 'You have already agreed to this proposal. It needs a different person.');
  await agree(changing, proposal, edits, effect, before);
}

/** Stores that the actor agrees, if they are a person, and applies the edits if that makes enough people. */
async function agree(
  changing: Change,
  proposal: Proposal,
  edits: Edit[],
  effect: Effect,
  before: Snapshot,
): Promise<Outcome> {
  const { sql, workspace, actor, audit } = changing;
  const { id, confirmed_by, proposed_by } = proposal;
  const isNew = actor.kind === 'person' && !confirmed_by.some((each) => each.id === actor.id);
  const people = isNew ? [...confirmed_by, actor] : confirmed_by;
  await sql.query(
    'update policy_proposals set confirmed_by = $2, risks = $3, people_needed = $4, basis = $5 where id = $1',
    [
      id,
      people.map((each) => each.id),
      effect.risks,
      effect.people_needed,
      effect.changes.some(({ kind }) => kind === 'policy') ? basisOf(before.catalog) : null,
    ],
  );
  if (actor.kind !== 'person' || people.length < effect.people_needed) {
    if (isNew && actor.id !== proposed_by.id) await audit('proposal.confirmed', id, { policy_id: null });
    return { proposal: await readProposal(sql, workspace, id) };
  }

  await closeProposal(changing, id, 'confirmed');
  const asAuthor = await beginChange(sql, { workspace, actor: { ...people[0]!, kind: 'person' } });
  const ids = await applyEdits(asAuthor, edits);
  const written = ids.filter((_id, index) => ['create_policy', 'edit_policy'].includes(edits[index]!.kind));
  await confirmAll(changing, written, people.slice(1));
  return { ids };
}

/** Puts each person behind each policy, if the routes as they now are would let them confirm it. */
async function confirmAll({ sql, workspace }: Change, policyIds: string[], people: { id: string }[]): Promise<void> {
  if (policyIds.length === 0 || people.length === 0) return;
  const [catalog, routing] = [await loadCatalog(sql, workspace), await loadRouting(sql, workspace)];
  const members = await sql.query<{ id: string; role_ids: string[] }>(
    'select person_id as id, role_ids from members where workspace = $1 and person_id = any ($2)',
    [workspace, people.map(({ id }) => id)],
  );
  for (const { id, terms } of catalog.policies.filter((each) => policyIds.includes(each.id))) {
    const roles = confirmingRoles(routing, risksNeedingSeveral(catalog, terms, coveredGates(catalog, terms)));
    for (const member of members) if (isAsked(member.role_ids, roles)) await addConfirmation(sql, id, member.id);
  }
}
