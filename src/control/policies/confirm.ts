/** Lets a further person confirm a policy, and says how far that has come. */
import { z } from 'zod';
import type { Policy } from '../../engine/policies/policy.js';
import { type Caller, callerNow } from '../auth/callers.js';
import { ApiError } from '../responses/errors.js';
import { requireCurrent } from '../responses/version.js';
import { personView } from '../responses/views.js';
import type { Change } from '../storage/audited.js';
import { type Catalog, loadCatalog } from '../storage/catalog.js';
import { addConfirmation, confirmationsNeeded } from '../storage/confirmations.js';
import { coveredGates, gateReference, referTo } from '../storage/gates.js';
import { type PolicyRow, statusOf } from '../storage/policies.js';
import { loadRouting, requireConfirmer } from '../storage/routing.js';
import { awaitingConfirmation } from '../storage/unconfirmed-policies.js';
import { changeablePolicy } from './store.js';

export const confirmationView = z
  .object({
    needed: z.int().describe('How many people must stand behind it, its author included, for all that it covers.'),
    by: z.array(personView).describe('Those who do. While gates wait, only those who have confirmed all of them.'),
    gates: z.array(gateReference).describe('The gates where it approves nothing until more people confirm it.'),
  })
  .describe('A policy that reaches a risk whose route needs several people needs that many too.');

export function viewConfirmation(catalog: Catalog, row: PolicyRow, policy?: Policy): z.infer<typeof confirmationView> {
  const waiting = policy && statusOf(row) === 'on' ? (awaitingConfirmation(catalog, policy)?.gates ?? []) : [];
  const standsBehind = ({ gate_keys }: PolicyRow['confirmations'][number]): boolean =>
    gate_keys.length > 0 && waiting.every(({ key }) => gate_keys.includes(key));
  return {
    needed: confirmationsNeeded(catalog, row.terms, coveredGates(catalog, row.terms)),
    by: row.confirmations.filter(standsBehind).map(({ by }) => by),
    gates: waiting.map(referTo),
  };
}

export async function confirmPolicy(
  changing: Change,
  caller: Caller,
  id: string,
  read: { version: number; gate_keys?: string[] | undefined },
): Promise<void> {
  const { sql, workspace, actor, audit } = changing;
  const row = await changeablePolicy(changing, id);
  requireCurrent('policy', row.version, read.version);
  const catalog = await loadCatalog(sql, workspace);
  const waiting = awaitingConfirmation(
    catalog,
    catalog.policies.find((each) => each.id === id)!,
  );
  if (!waiting) throw new ApiError('conflict', 'This policy is not waiting for anyone to confirm it.');
  requireConfirmer(await callerNow(sql, caller), await loadRouting(sql, workspace), waiting.risks);

  const keys = row.accepted_gate_keys.filter((key) => read.gate_keys?.includes(key) ?? true);
  const already = row.confirmations.find(({ by }) => by.id === actor.id)?.gate_keys ?? [];
  if (!waiting.gates.some(({ key }) => keys.includes(key) && !already.includes(key)))
    throw new ApiError('conflict', 'You already stand behind this policy. It needs a different person.');
  await addConfirmation(sql, id, actor.id, keys);
  await audit('policy.confirmed', id, { version: row.version });
}
