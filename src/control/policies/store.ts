/** Writes policies, their versions and their accepted gates to the database. */
import { isDeepStrictEqual } from 'node:util';
import type { Sql } from '../../db/database.js';
import { newId } from '../../engine/ids.js';
import type { Terms } from '../../engine/policies/policy.js';
import { ApiError } from '../responses/errors.js';
import type { Change } from '../storage/audited.js';
import { type Catalog, loadCatalog } from '../storage/catalog.js';
import { addConfirmation, gatesReleased, unconfirmGates } from '../storage/confirmations.js';
import { coveredGates, referTo, waitingGates } from '../storage/gates.js';
import { type PolicyRow, readPolicy } from '../storage/policies.js';
import { validateTerms } from './validation.js';

/** Loads a policy in order to change it. Throws if it is revoked or is an exclusion, because neither can change. */
export async function changeablePolicy({ sql, workspace }: Change, id: string): Promise<PolicyRow> {
  const policy = await readPolicy(sql, workspace, id);
  if (policy.revoked_at) throw new ApiError('conflict', 'This policy is revoked, which is final. Write a new one.');
  if (policy.terms.effect === 'exclude')
    throw new ApiError('conflict', 'An exclusion stands as written until it is revoked.');
  return policy;
}

/** Adds a version, and keeps the earlier ones. `cause` also names the entry in the audit log. */
export async function addVersion(
  changing: Change,
  id: string,
  terms: Terms,
  authorId: string,
  cause: 'created' | 'edited' | 'expired' | 'suspended',
): Promise<void> {
  const { sql, actor, audit } = changing;
  const [row] = await sql.query<{ version: number }>(
    `with moved as (update policies set version = version + 1, was_on = was_on or $2 where id = $1 returning version)
     insert into policy_versions (policy_id, version, terms, author_id, cause, actor)
     select $1, version, $3, $4, $5, $6 from moved returning version`,
    [id, terms.mode === 'on', JSON.stringify(terms), authorId, cause, JSON.stringify(actor)],
  );
  await audit(`policy.${cause}`, id, { ...row, terms });
}

async function acceptGates({ sql }: Change, id: string, keys: string[]): Promise<void> {
  await sql.query(
    'update policies set accepted_gate_keys = array(select distinct unnest(accepted_gate_keys || $2::text[])) where id = $1',
    [id, keys],
  );
}

/** Creating a policy accepts the gates that it covers at that moment. */
export async function createPolicy(changing: Change, terms: Terms, name?: string, loaded?: Catalog): Promise<string> {
  const { sql, workspace, actor } = changing;
  const catalog = loaded ?? (await loadCatalog(sql, workspace));
  validateTerms(catalog, terms);
  const id = newId('pol');
  await sql.query(
    'insert into policies (id, workspace, version, was_on, accepted_gate_keys, name) values ($1, $2, 0, false, $3, $4)',
    [id, workspace, coveredGates(catalog, terms).map(({ gate }) => gate.key), name ?? null],
  );
  await addVersion(changing, id, terms, actor.id, 'created');
  await addConfirmation(sql, id, actor.id);
  return id;
}

/**
 * The editor becomes the policy's author, which is how someone takes over a lapsed policy. An edit that only stops the
 * policy, by putting it in trial, keeps the author.
 */
export async function editPolicy(changing: Change, policy: PolicyRow, terms: Terms, loaded?: Catalog): Promise<void> {
  // Skip validation, so that a policy can be stopped even if an agent or a field that it names no longer exists.
  if (isStop(policy.terms, terms, policy.lapse_cause !== null))
    return addVersion(changing, policy.id, terms, policy.author.id, 'edited');

  const { sql, workspace, actor } = changing;
  const catalog = loaded ?? (await loadCatalog(sql, workspace));
  validateTerms(catalog, terms, policy.terms);
  await acceptGates(changing, policy.id, await newlyCovered(sql, catalog, policy.id, terms));
  await sql.query('delete from lapsed_policies where policy_id = $1', [policy.id]);
  await addVersion(changing, policy.id, terms, actor.id, 'edited');
  await addConfirmation(sql, policy.id, actor.id);
}

export function isStop(before: Terms, after: Terms, isLapsed: boolean): boolean {
  const rest = (terms: Terms): Terms => ({ ...terms, limit: terms.limit ?? null, mode: null, expires_at: null });
  if (after.mode !== 'trial' || !isDeepStrictEqual(rest(before), rest(after))) return false;
  // If the policy is already in trial, saving the same terms is a renewal when the expiry changes, and a takeover when
  // the policy has lapsed.
  return before.mode === 'on' || (!isLapsed && before.expires_at === after.expires_at);
}

/**
 * Returns the keys of the gates that an edit accepts, which are those that no earlier version covers. Every other gate
 * is already accepted or waiting. Renewing a policy, or editing it away and back, does not count as reviewing such a
 * gate.
 */
async function newlyCovered(sql: Sql, catalog: Catalog, id: string, terms: Terms): Promise<string[]> {
  const keysOf = (each: Terms): string[] => coveredGates(catalog, each).map(({ gate }) => gate.key);
  const versions = await sql.query<{ terms: Terms }>('select terms from policy_versions where policy_id = $1', [id]);
  const known = new Set(versions.flatMap((version) => keysOf(version.terms)));
  return keysOf(terms).filter((key) => !known.has(key));
}

/** Accepts only the gates that the person saw. A gate that has changed again since has a new key, and keeps waiting. */
export async function acceptWaiting(changing: Change, policy: PolicyRow, seen: string[] | undefined): Promise<void> {
  const catalog = await loadCatalog(changing.sql, changing.workspace);
  const accepted = new Set(policy.accepted_gate_keys);
  const waiting = waitingGates(catalog, { terms: policy.terms, accepted }).map(({ gate }) => gate);
  const stale = seen?.find((key) => !accepted.has(key) && !waiting.some((gate) => gate.key === key));
  if (stale !== undefined) {
    throw new ApiError(
      'conflict',
      'That operation is no longer waiting for this policy, and may have changed again. Read the policy again.',
    );
  }
  const gates = waiting.filter(({ key }) => seen?.includes(key) ?? true);
  const keys = gates.map(({ key }) => key);
  if (keys.length === 0) return;
  await acceptGates(changing, policy.id, keys);
  await addConfirmation(changing.sql, policy.id, changing.actor.id, keys);
  await changing.audit('policy.accepted', policy.id, { gates: gates.map(referTo) });
}

/**
 * Where a revoked policy kept another off a gate, whoever confirmed the other may have relied on that. So they must
 * confirm it again there.
 */
export async function revokePolicies(changing: Change, ids: string[]): Promise<void> {
  if (ids.length === 0) return;
  const { sql, workspace, actor, audit } = changing;
  const catalog = await loadCatalog(sql, workspace);
  const revoked = catalog.policies.filter(({ id }) => ids.includes(id));
  for (const other of catalog.policies.filter((each) => !revoked.includes(each))) {
    const keys = gatesReleased(catalog, revoked, other).map(({ gate }) => gate.key);
    if (keys.length > 0) await unconfirmGates(changing, other.id, keys);
  }
  for (const id of ids) {
    const { revoked_at, version } = await readPolicy(sql, workspace, id);
    if (revoked_at) continue;
    await sql.query('update policies set revoked_at = clock(), revoked_by = $2 where id = $1', [id, actor.id]);
    await audit('policy.revoked', id, { version });
  }
}
