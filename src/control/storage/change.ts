/** Runs a write to a workspace, and updates the agents' manifests in the same transaction. */
import type { Database } from '../../db/database.js';
import { forgetAgreements } from './agreements.js';
import { recomputeRisks } from './approval-risk.js';
import { audited, type Change, type Changer } from './audited.js';
import { type Catalog, loadCatalog } from './catalog.js';
import { storeCurrent } from './current-manifests.js';
import { endOnNameChange } from './name-reuse.js';
import { recordHeldGates, lapsePolicies } from './policy-lapses.js';
import { resolveAll } from './resolution.js';
import { announceUnconfirmed } from './unconfirmed-policies.js';
import { announceWaitingGates } from './waiting-gates.js';

/**
 * Runs `work`, then updates everything that depends on it in the same transaction. So no caller needs to know which
 * commitments its write withdraws.
 */
export function change<T>(
  context: { database: Database },
  changer: Changer,
  work: (change: Change) => Promise<T>,
): Promise<T> {
  return audited(context, changer, async (changing) => {
    const result = await work(changing);
    await updateManifests(changing);
    return result;
  });
}

/**
 * Updates every agent's manifest, and keeps exactly the commitments that those manifests contain. Returns the catalog
 * that they were resolved from.
 */
export async function updateManifests(changing: Change): Promise<Catalog> {
  const { sql, workspace } = changing;
  await lapsePolicies(changing);
  let catalog = await loadCatalog(sql, workspace);
  if (await endOnNameChange(changing, catalog)) catalog = await loadCatalog(sql, workspace);
  await recordHeldGates(changing, catalog);
  await recomputeRisks(sql, catalog);
  await forgetAgreements(changing, catalog);

  const resolved = await resolveAll(catalog.agents, catalog);
  await announceWaitingGates(sql, catalog, resolved);
  await announceUnconfirmed(changing, catalog);
  await storeCurrent(sql, workspace, resolved);
  return catalog;
}
