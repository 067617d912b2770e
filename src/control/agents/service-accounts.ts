/**
 * Maps each Kubernetes ServiceAccount to an agent key with no secret, so that its pods share one current turn as a
 * key's users do.
 */
import type { Settings } from '../../config/schema.js';
import type { Sql } from '../../db/database.js';
import { newId } from '../../engine/ids.js';
import { endTurnsOfKeys } from '../storage/agent-keys.js';

interface Mapped {
  workspace: string;
  agent_id: string;
}

export function serviceAccountsIn({ workspaces }: Settings): (Mapped & { service_account: string })[] {
  return Object.entries(workspaces).flatMap(([workspace, { agents }]) =>
    Object.entries(agents).flatMap(([agent_id, { service_accounts = [] }]) =>
      service_accounts.map((service_account) => ({ workspace, agent_id, service_account })),
    ),
  );
}

/** Creates and revokes keys so that they match the ServiceAccounts in the operator's file exactly. */
export async function mapServiceAccounts(sql: Sql, settings: Settings): Promise<void> {
  const wanted = JSON.stringify(serviceAccountsIn(settings).map((each) => ({ ...each, id: newId('agk') })));
  const revoked = await sql.query<{ id: string }>(
    `update agent_keys set revoked_at = clock()
     where service_account is not null and revoked_at is null and (workspace, agent_id, service_account) not in (
       select workspace, agent_id, service_account from jsonb_populate_recordset(null::agent_keys, $1))
     returning id`,
    [wanted],
  );
  await endTurnsOfKeys(sql, revoked);
  await sql.query(
    `insert into agent_keys (id, workspace, agent_id, service_account)
     select id, workspace, agent_id, service_account from jsonb_populate_recordset(null::agent_keys, $1)
     on conflict do nothing`,
    [wanted],
  );
}

export async function agentOfServiceAccount(sql: Sql, serviceAccount: string): Promise<Mapped | undefined> {
  const [agent] = await sql.query<Mapped>(
    'select workspace, agent_id from agent_keys where service_account = $1 and revoked_at is null',
    [serviceAccount],
  );
  return agent;
}
