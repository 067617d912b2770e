/** Exchanges an agent key or a turn token for a fresh turn token, and starts a key's next turn when it is due. */
import type { Sql } from '../../db/database.js';
import { digest } from '../../engine/digest.js';
import { newId, newSecret } from '../../engine/ids.js';
import type { RefreshedTurn } from '../../protocol/messages.js';
import { badCredential } from '../auth/turn-tokens.js';
import type { Context } from '../context.js';
import { AGENT_KEY_PREFIX, endTurnsOfKeys } from '../storage/agent-keys.js';
import { pullInFutureDates } from '../storage/clock-steps.js';
import { storeManifest } from '../storage/manifests.js';
import { learningManifest } from './learning-manifest.js';

export const MAX_TURN_SECONDS = 86_400;

export type TurnToken = Omit<RefreshedTurn, 'rolls_in_ms'>;

export interface TurnRow {
  id: string;
  workspace: string;
  agent_id: string;
  key_id: string | null;
  root: string | null;
  proof: string;
  token_seconds: number;
  ends_by: Date;
  /** The e-mail addresses of the people for whom the agent acts. */
  requested_by: string[];
}

export async function tokenFor({ tokens }: Context, turn: TurnRow, root: string): Promise<TurnToken> {
  // A key's token is never presented to a proxy, and only the database's clock ends its turn, so `ends_by` does not
  // limit it.
  const latest = turn.key_id === null ? Math.floor(turn.ends_by.getTime() / 1000) : Infinity;
  const exp = Math.min(Math.ceil(Date.now() / 1000) + turn.token_seconds, latest);
  const token = await tokens.sign({ sub: turn.id, root, proof: turn.proof, exp });
  return { id: turn.id, token, expires_at: new Date(exp * 1000).toISOString() };
}

/** Loads a running turn. `today_root` is the root of the manifest that its agent would get now. */
export async function activeTurn(sql: Sql, id: string): Promise<TurnRow & { today_root: string }> {
  const [turn] = await sql.query<TurnRow & { today_root: string }>(
    `select t.*, c.root as today_root from turns t join current_manifests c using (workspace, agent_id)
     where t.id = $1 and t.ended_at is null and t.ends_by > clock()`,
    [id],
  );
  if (!turn) throw badCredential('this turn has ended');
  return turn;
}

/**
 * Narrows the manifest that is stored with the turn, and not the one in the token, so that an older token cannot
 * restore lost permissions.
 */
export async function refreshTokenTurn(context: Context, token: string): Promise<TurnToken> {
  const turn = await activeTurn(context.database, (await context.tokens.verify(token)).sub);
  if (turn.root === null) throw badCredential("an agent key's turn is used through the key");

  const root = await context.manifests.narrowed(turn.root, turn.today_root);
  if (root !== turn.root) {
    const swap = 'update turns set root = $3 where id = $1 and root = $2 returning 1';
    // Start again if another refresh changed the root first, because it may have removed more.
    if ((await context.database.query(swap, [turn.id, turn.root, root])).length === 0)
      return refreshTokenTurn(context, token);
  }
  return tokenFor(context, turn, root);
}

export const KEY_IS_VALID = 'k.revoked_at is null and coalesce(k.lapses_at > clock(), true)';

type KeyTurn = TurnRow & { today_root: string; rolls_in_ms: number; is_ahead: boolean; learns: boolean };

async function currentTurnOfKey(sql: Sql, holder: string): Promise<KeyTurn | undefined> {
  const [turn] = await sql.query<KeyTurn>(
    `select t.*, c.root as today_root, k.learns, t.opened_at > clock() + interval '1 minute' as is_ahead,
       ((d.operator->>'roll_after_ms')::numeric - extract(epoch from clock() - t.opened_at) * 1000)::float8 as rolls_in_ms
     from deployment d, agent_keys k
     join current_manifests c using (workspace, agent_id)
     join turns t on t.key_id = k.id and t.ended_at is null
     where $1 in (k.secret_hash, k.service_account) and ${KEY_IS_VALID}`,
    [holder],
  );
  return turn;
}

/**
 * Starts a key's next turn only when enough time has passed. If an agent could ask for one, it could reset its per-turn
 * caps.
 */
async function rollTurn(sql: Sql, holder: string): Promise<KeyTurn | undefined> {
  const [key] = await sql.query<{ id: string }>(
    `select k.id from agent_keys k join current_manifests using (workspace, agent_id)
     where $1 in (k.secret_hash, k.service_account) and ${KEY_IS_VALID} for no key update of k`,
    [holder],
  );
  if (!key) return undefined;
  const current = await currentTurnOfKey(sql, holder);
  if (current && current.rolls_in_ms > 0) return current;

  await endTurnsOfKeys(sql, [key]);
  await sql.query(
    `insert into turns (id, workspace, agent_id, key_id, proof, token_seconds, ends_by, requested_by)
     select $2, workspace, agent_id, id, $3, $4, clock() + interval '24 hours', requested_by from agent_keys where id = $1`,
    [key.id, newId('trn'), newSecret('p'), MAX_TURN_SECONDS],
  );
  return currentTurnOfKey(sql, holder);
}

/** `holder` is the hash of a key's secret, or the name of a ServiceAccount that Kubernetes has authenticated. */
export async function refreshKeyTurn(context: Context, holder: string): Promise<RefreshedTurn> {
  let turn = await currentTurnOfKey(context.database, holder);
  if (!turn || turn.rolls_in_ms <= 0) turn = await context.database.transaction((sql) => rollTurn(sql, holder));
  if (!turn) throw badCredential('this agent key is unknown or revoked, or its agent or its run is gone');
  context.keyUses.note(turn.key_id!);
  // The turn began while the clock was set ahead. Correct its date, or the next turn would not start until then.
  if (turn.is_ahead) await pullInFutureDates(context.database);
  return { ...(await tokenFor(context, turn, await rootOf(context, turn))), rolls_in_ms: turn.rolls_in_ms };
}

async function rootOf({ database, manifests }: Context, { learns, today_root, key_id }: KeyTurn): Promise<string> {
  if (!learns) return today_root;
  return storeManifest(database, await learningManifest(database, await manifests.get(today_root), key_id!));
}

export async function refreshTurn(context: Context, credential: string): Promise<RefreshedTurn> {
  if (credential.startsWith(`${AGENT_KEY_PREFIX}_`)) return refreshKeyTurn(context, digest(credential));
  return { ...(await refreshTokenTurn(context, credential)), rolls_in_ms: null };
}
