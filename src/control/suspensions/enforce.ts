/** Applies suspensions to what control does for proxies. The ledger makes its own check, in ledger_spend.sql. */
import { one, type Sql } from '../../db/database.js';
import { agentSuspended } from '../../engine/refusal.js';
import { agentKeyOf, type AgentName, type RefreshedTurn } from '../../protocol/messages.js';
import type { Context } from '../context.js';
import { ApiError } from '../responses/errors.js';
import { storeManifest } from '../storage/manifests.js';

export async function isSuspended(sql: Sql, { workspace, agent_id }: AgentName): Promise<boolean> {
  return (await one(sql.query<{ is: boolean }>('select is_suspended($1, $2) as is', [workspace, agent_id]))).is;
}

/** Call it in a transaction. No suspension can then commit until that transaction has ended. */
export async function requireNotSuspended(sql: Sql, agent: AgentName): Promise<void> {
  await sql.query('select pg_advisory_xact_lock_shared(suspension_lock($1))', [agent.workspace]);
  if (await isSuspended(sql, agent)) throw new ApiError('agent_suspended', agentSuspended().message);
}

/** Every suspended agent of every workspace, by `agentKeyOf`. */
export async function suspendedAgents(sql: Sql): Promise<string[]> {
  const text = 'select workspace, agent_id from current_manifests where is_suspended(workspace, agent_id)';
  return (await sql.query<AgentName>(text)).map(agentKeyOf);
}

/**
 * Gives a suspended agent's turn a manifest that says so. An error would not do: an older proxy would take it for an
 * outage and go on with its cache, whereas it refuses a manifest with a key that it does not know. The turn's own root
 * does not change, so the agent has its policies again when it is resumed.
 */
export async function markIfSuspended(context: Context, turn: RefreshedTurn): Promise<RefreshedTurn> {
  const { database, manifests, tokens } = context;
  const rows = await database.query('select from turns where id = $1 and is_suspended(workspace, agent_id)', [turn.id]);
  if (rows.length === 0) return turn;
  const claims = await tokens.verify(turn.token);
  const root = await storeManifest(database, { ...(await manifests.get(claims.root)), suspended: true });
  return { ...turn, token: await tokens.sign({ ...claims, root }) };
}
