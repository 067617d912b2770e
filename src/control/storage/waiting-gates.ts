/** Finds new or changed gates that a person must accept for a policy, and sends notifications about them. */
import type { Sql } from '../../db/database.js';
import { type Gate, gatesOf } from '../../engine/gate.js';
import type { Catalog } from './catalog.js';
import { notify } from './outbox.js';
import { POLICIES, type PolicyRow, statusOf } from './policies.js';
import { waitingGatesTitle } from './queue-titles.js';
import type { Resolved } from './resolution.js';

/** Each policy that is on, with the gates that it would decide once a person accepted them. */
export async function policiesWithWaitingGates(
  sql: Sql,
  catalog: Catalog,
  resolved: Resolved[],
): Promise<{ id: string; at: Date; gates: Gate[] }[]> {
  const inTrial = new Map<string, Set<string>>();
  for (const tail of new Set(resolved.map((each) => each.tail))) {
    for (const { policy_id, gate_key } of tail.inTrial)
      inTrial.set(policy_id, (inTrial.get(policy_id) ?? new Set<string>()).add(gate_key));
  }
  if (inTrial.size === 0) return [];
  const gates = new Map(catalog.skills.flatMap(gatesOf).map((gate) => [gate.key, gate]));
  const policies = await sql.query<PolicyRow>(`${POLICIES} where p.id = any ($1)`, [[...inTrial.keys()]]);
  return policies
    .filter((policy) => statusOf(policy) === 'on')
    .map(({ id, updated_at: at }) => ({
      id,
      at,
      gates: [...(inTrial.get(id) ?? [])].flatMap((key) => gates.get(key) ?? []),
    }));
}

/** Sends a notification for each policy that has a new waiting gate since the last change. */
export async function announceWaitingGates(sql: Sql, catalog: Catalog, resolved: Resolved[]): Promise<void> {
  const { workspace } = catalog;
  const waiting = await policiesWithWaitingGates(sql, catalog, resolved);
  const pairs = waiting.flatMap(({ id, gates }) => gates.map(({ key }) => ({ policy_id: id, gate_key: key })));
  const fresh = await sql.query<{ policy_id: string }>(
    `with waiting as (select * from jsonb_to_recordset($2) as pair (policy_id text, gate_key text)),
     settled as (delete from announced_gates where workspace = $1 and (policy_id, gate_key) not in (table waiting))
     insert into announced_gates select $1, * from waiting on conflict do nothing returning policy_id`,
    [workspace, JSON.stringify(pairs)],
  );
  const toAnnounce = waiting.filter(({ id }) => fresh.some(({ policy_id }) => policy_id === id));
  await notify(
    sql,
    workspace,
    'waiting_gates',
    toAnnounce.map(({ id, gates }) => ({ id, title: waitingGatesTitle(gates) })),
  );
}
