/** Opens turns, and ends the turns and runs of a person or an API key that may no longer open them. */
import { newId, newSecret } from '../../engine/ids.js';
import { type Caller, callerNow, requireAuthorities } from '../auth/callers.js';
import type { Context } from '../context.js';
import { found } from '../responses/errors.js';
import { revokeAgentKeys } from '../storage/agent-keys.js';
import { audited, type Change } from '../storage/audited.js';
import { requestersOf } from '../storage/requesters.js';
import { endTurnsWhere } from './ending.js';
import type { TurnRow } from './turns.js';

/** Runs `open` under the workspace's lock, so that nothing is opened while the caller's turns are being ended. */
export function asOpener<T>(context: Context, caller: Caller, open: (changing: Change) => Promise<T>): Promise<T> {
  return audited(context, caller, async (changing) => {
    requireAuthorities(await callerNow(changing.sql, caller), ['turns:open']);
    return open(changing);
  });
}

export interface NewTurn {
  agent_id: string;
  session_id?: string | null | undefined;
  ttl_seconds: number;
  requested_by?: string | null | undefined;
}

export async function openTurn(changing: Change, wanted: NewTurn): Promise<TurnRow & { root: string }> {
  const { sql, workspace, actor } = changing;
  const requesters = await requestersOf(changing, wanted.requested_by);
  const { agent_id, session_id = null, ttl_seconds } = wanted;
  const [row] = await sql.query<TurnRow & { root: string }>(
    `insert into turns (id, workspace, agent_id, session_id, root, proof, token_seconds, opened_by, requested_by, ends_by)
     select $1, workspace, agent_id, $4, root, $5, $6, $7, $8, clock() + interval '24 hours'
     from current_manifests where workspace = $2 and agent_id = $3
     returning *`,
    [newId('trn'), workspace, agent_id, session_id, newSecret('p'), ttl_seconds, actor.id, requesters],
  );
  return found(row, 'agent');
}

/**
 * `openerId` is the id of a person or an API key. A token's turn with no recorded opener could be theirs, so it ends
 * too.
 */
export async function endTurnsOpenedBy(changing: Change, openerId: string): Promise<void> {
  const { sql, workspace, audit } = changing;
  const runs = await sql.query<{ id: string; agent_id: string }>(
    `select id, agent_id from agent_keys
     where workspace = $1 and made_by = $2 and holder_hash is not null and revoked_at is null order by id`,
    [workspace, openerId],
  );
  for (const { id, agent_id } of runs) await revokeAgentKeys(changing, agent_id, id);
  const theirs = 'workspace = $1 and key_id is null and coalesce(opened_by, $2) = $2';
  const turns = await endTurnsWhere(sql, theirs, [workspace, openerId]);
  if (turns > 0) await audit('turns.ended', openerId, { turns });
}
