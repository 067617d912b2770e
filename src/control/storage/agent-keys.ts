/** Creates and revokes the keys with which agents authenticate to the proxy. */
import { z } from 'zod';
import type { Sql } from '../../db/database.js';
import { digest } from '../../engine/digest.js';
import { newId, newSecret } from '../../engine/ids.js';
import { ApiError, found } from '../responses/errors.js';
import { type Actor, actorView, personView } from '../responses/views.js';
import { type Change, COMMAND_LINE, OPERATOR } from './audited.js';
import { requestersOf } from './requesters.js';

export const AGENT_KEY_PREFIX = 'csa';

export const agentKeyView = z.object({
  id: z.string(),
  agent_id: z.string(),
  name: z.string().nullable(),
  service_account: z.string().nullable(),
  created_at: z.date(),
  lapses_at: z.date().nullable().describe("For a run's key: when it stops working unless it is held again."),
  revoked_at: z.date().nullable(),
  made_by: personView.nullable().describe('Null unless a person made it.'),
  maker: actorView.nullable().describe('The person, API key or operator that made it. Null if that is not known.'),
  last_used_at: z.date().nullable().describe('When a proxy last checked it, which can lag its last use by a minute.'),
});
export type AgentKey = z.infer<typeof agentKeyView>;

const literal = (actor: Actor): string => `$actor$${JSON.stringify(actor)}$actor$::jsonb`;

/** A turn starts only when its key is used, so its start stands in for a use that a restart kept from being saved. */
export const COLUMNS = `id, agent_id, name, service_account, created_at, lapses_at, revoked_at,
  person(workspace, made_by) as made_by,
  coalesce(
    person(workspace, made_by) || '{"kind": "person"}',
    (select jsonb_build_object('kind', 'key', 'id', a.id, 'name', a.name) from api_keys a where a.id = agent_keys.made_by),
    case when service_account is not null then ${literal(OPERATOR)}
      when made_by = '${COMMAND_LINE.id}' then ${literal(COMMAND_LINE)} end) as maker,
  greatest(last_used_at, (select opened_at from turns where key_id = agent_keys.id and ended_at is null)) as last_used_at`;

export async function makeAgentKey(
  changing: Change,
  agentId: string,
  name?: string,
  requestedBy?: string | null,
): Promise<AgentKey & { key: string }> {
  const { sql, workspace, actor, audit } = changing;
  const key = newSecret(AGENT_KEY_PREFIX);
  const [row] = await sql.query<AgentKey>(
    `insert into agent_keys (id, workspace, agent_id, secret_hash, made_by, name, requested_by)
     select $3, workspace, agent_id, $4, $5, $6, $7 from current_manifests where workspace = $1 and agent_id = $2
     returning ${COLUMNS}`,
    [workspace, agentId, newId('agk'), digest(key), actor.id, name ?? null, await requestersOf(changing, requestedBy)],
  );
  const made = found(row, 'agent');
  await audit('agent_key.created', made.id, { agent_id: agentId, name });
  return { ...made, key };
}

/**
 * Ends the turns that these keys opened. This must be a separate statement, so that it also sees a turn that another
 * transaction was opening while it held the key's lock.
 */
export async function endTurnsOfKeys(sql: Sql, keys: { id: string }[]): Promise<void> {
  const ids = keys.map(({ id }) => id);
  await sql.query('update turns set ended_at = clock() where key_id = any ($1) and ended_at is null', [ids]);
}

/**
 * Ends the turns of revoked keys. It also gives their agents a new revision, so that proxies drop what they have
 * cached.
 */
export async function afterRevoking(sql: Sql, keys: { id: string }[]): Promise<void> {
  if (keys.length === 0) return;
  await endTurnsOfKeys(sql, keys);
  await sql.query(
    `update current_manifests set revision = default
     where (workspace, agent_id) in (select workspace, agent_id from agent_keys where id = any ($1))`,
    [keys.map(({ id }) => id)],
  );
}

/**
 * Revokes one key of an agent or, if `keyId` is null, all its keys except those of ServiceAccounts. The ledger checks
 * turns and not keys, so this also ends the keys' turns.
 */
export async function revokeAgentKeys(
  { sql, workspace, audit }: Change,
  agentId: string,
  keyId: string | null,
): Promise<AgentKey[]> {
  const keys = await sql.query<AgentKey>(
    `update agent_keys set revoked_at = coalesce(revoked_at, clock())
     where workspace = $1 and agent_id = $2 and coalesce(id = $3, revoked_at is null and service_account is null)
     returning ${COLUMNS}`,
    [workspace, agentId, keyId],
  );
  if (keys.some(({ service_account }) => service_account !== null)) {
    throw new ApiError('forbidden', "A ServiceAccount comes from the operator's files, and can be removed only there.");
  }
  await afterRevoking(sql, keys);
  for (const { id } of keys) await audit('agent_key.revoked', id, { agent_id: agentId });
  return keys;
}
