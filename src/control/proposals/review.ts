/** Gives each change its evidence and exposure, as they would be with all of the changes in place. */
import { setImmediate } from 'node:timers/promises';
import { z } from 'zod';
import type { Sql } from '../../db/database.js';
import type { Policy } from '../../engine/policies/policy.js';
import { evidenceView, gatherEvidence } from '../policies/evidence.js';
import { viewExposure } from '../policies/exposure.js';
import type { Catalog } from '../storage/catalog.js';
import { confirmationsNeeded, gatesReleased, withUnconfirmed } from '../storage/confirmations.js';
import { coveredGates } from '../storage/gates.js';
import { unconfirmedPolicies } from '../storage/unconfirmed-policies.js';
import { bandMoves, bandMovesView, exposureMove } from './band-moves.js';
import { cautionsFor } from './cautions.js';
import { changeView, type Difference } from './differences.js';
import { differingKeys } from './same-terms.js';
import { type Snapshot, writtenPolicies } from './snapshot.js';

export const reviewedChange = changeView.extend({
  fields: z.array(z.string()).describe('For a policy that is edited: the terms that differ.'),
  cautions: z.array(z.string()).describe('What it ends for good, or newly approves.'),
  evidence: evidenceView
    .nullable()
    .describe('For a policy that is added or edited. Its replay lists only the requests that a person declined.'),
  exposure: exposureMove.nullable().describe('For a policy.'),
  ...bandMovesView.shape,
});
export type ReviewedChange = z.infer<typeof reviewedChange>;

export function unreviewed(change: Difference): ReviewedChange {
  return { ...change, fields: [], cautions: [], evidence: null, exposure: null, amounts: [], policies: [] };
}

async function reviewPolicy(
  sql: Sql,
  before: Snapshot,
  after: Snapshot,
  name: string,
): Promise<Partial<ReviewedChange>> {
  const [old, fresh] = [before, after].map(({ catalog, names }) =>
    catalog.policies.find(({ id }) => names.get(id) === name),
  );
  const exposure = {
    before: old ? viewExposure(before.catalog, old.terms) : [],
    after: fresh ? viewExposure(after.catalog, fresh.terms) : [],
  };
  const cautions = await cautionsFor(sql, before, after, old, fresh);
  if (!fresh) return { cautions, exposure };
  const evidence = await gatherEvidence(sql, after.catalog, fresh.id, fresh.terms, undefined, after);
  const items = evidence.replay.items.filter(({ status }) => status === 'declined');
  return {
    fields: old ? differingKeys(old.terms, fresh.terms) : [],
    cautions,
    exposure,
    evidence: { ...evidence, replay: { ...evidence.replay, items } },
  };
}

export async function review(
  sql: Sql,
  before: Snapshot,
  after: Snapshot,
  changes: Difference[],
): Promise<ReviewedChange[]> {
  const reviewed = [];
  for (const change of changes) {
    // Under `serve`, the proxy's requests would otherwise wait for the whole list.
    await setImmediate();
    reviewed.push({
      ...unreviewed(change),
      ...(change.kind === 'bands' && bandMoves(before, after, change.key)),
      ...(change.kind === 'policy' && (await reviewPolicy(sql, before, after, change.key))),
    });
  }
  return reviewed;
}

/** The policies that wait for a further person in `catalog`, and did not wait before at those gates, on those terms. */
export function startedToWait(before: Snapshot, catalog: Catalog): Policy[] {
  return unconfirmedPolicies(catalog, before.now).flatMap(({ policy, gates }) => {
    const same = before.catalog.policies.find(({ id, version }) => id === policy.id && version === policy.version);
    return gates.every(({ key }) => same?.unconfirmed.has(key)) ? [] : policy;
  });
}

/** Names the policies that would start to wait for a further person, once `people` have agreed to the changes. */
export async function leftWaiting(sql: Sql, before: Snapshot, after: Snapshot, people: number): Promise<string[]> {
  const { catalog } = after;
  const revoked = before.catalog.policies.filter(({ id }) => !catalog.policies.some((each) => each.id === id));
  const written = writtenPolicies(before, after);
  const policies = (await withUnconfirmed(sql, catalog)).map((policy) => {
    const isWritten = written.some(({ id }) => id === policy.id);
    // Those who agree stand behind what they write. A gate that a revocation frees keeps one confirmation at most.
    const [gates, behind] = isWritten
      ? [coveredGates(catalog, policy.terms), people]
      : [gatesReleased(before.catalog, revoked, policy), 1];
    const short = gates
      .filter(
        (each) => policy.accepted.has(each.gate.key) && confirmationsNeeded(catalog, policy.terms, [each]) > behind,
      )
      .map(({ gate }) => gate.key);
    return { ...policy, unconfirmed: new Set([...(isWritten ? [] : policy.unconfirmed), ...short]) };
  });
  return startedToWait(before, { ...catalog, policies }).map(({ id }) => after.nameOf(id));
}
