/** Finds the policies that wait for another person to confirm them, and sends notifications about them. */
import type { Gate } from '../../engine/gate.js';
import type { Policy } from '../../engine/policies/policy.js';
import type { Risk } from '../../engine/risk.js';
import type { Change } from './audited.js';
import type { Catalog } from './catalog.js';
import { risksNeedingSeveral } from './confirmations.js';
import { coveredGates } from './gates.js';
import { notify } from './outbox.js';
import { CONFIRMATION_TITLE } from './queue-titles.js';

export interface Unconfirmed {
  policy: Policy;
  gates: Gate[];
  /** The risks that it reaches there, and that need more than one person. */
  risks: Risk[];
}

export function awaitingConfirmation(catalog: Catalog, policy: Policy): Unconfirmed | undefined {
  const { terms, unconfirmed, lapsed } = policy;
  if (unconfirmed.size === 0 || terms.mode !== 'on' || lapsed) return undefined;
  const waiting = coveredGates(catalog, terms).filter(({ gate }) => unconfirmed.has(gate.key));
  if (waiting.length === 0) return undefined;
  return { policy, gates: waiting.map(({ gate }) => gate), risks: risksNeedingSeveral(catalog, terms, waiting) };
}

export function unconfirmedPolicies(catalog: Catalog, now: Date): Unconfirmed[] {
  return catalog.policies
    .filter(({ terms }) => new Date(terms.expires_at ?? 0) > now)
    .flatMap((policy) => awaitingConfirmation(catalog, policy) ?? []);
}

/** Sends a notification for each policy that has begun to wait since the last change. */
export async function announceUnconfirmed({ sql, workspace, now }: Change, catalog: Catalog): Promise<void> {
  const waiting = unconfirmedPolicies(catalog, now).map(({ policy: { id, version } }) => ({ id, version }));
  const fresh = await sql.query<{ id: string }>(
    `with waiting as (select * from jsonb_to_recordset($2) as policy (id text, version integer)),
     settled as (delete from announced_policies where workspace = $1 and (policy_id, version) not in (table waiting))
     insert into announced_policies select $1, * from waiting on conflict do nothing returning policy_id as id`,
    [workspace, JSON.stringify(waiting)],
  );
  await notify(
    sql,
    workspace,
    'confirmation',
    fresh.map(({ id }) => ({ id, title: CONFIRMATION_TITLE })),
  );
}
