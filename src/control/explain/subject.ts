/** Chooses the turn and the manifest under which a request is explained. */
import type { Sql } from '../../db/database.js';
import { type Manifest, narrow } from '../../engine/manifest/manifest.js';
import { resolveManifest } from '../../engine/manifest/resolve.js';
import { agentIn } from '../agents/routes.js';
import type { Context } from '../context.js';
import { found, invalid } from '../responses/errors.js';
import { type Catalog, loadCatalog } from '../storage/catalog.js';
import { KEY_IS_VALID } from '../turns/turns.js';

/** A null `id` means that the request would start a new turn. */
interface Turn {
  id: string | null;
  key_id: string | null;
}

export interface Subject {
  catalog: Catalog;
  manifest: Manifest;
  turn: Turn;
}

interface SubjectIds {
  agent_id: string;
  turn_id?: string | null | undefined;
  key_id?: string | undefined;
}

/**
 * Finds the turn that a key's next request would belong to. Without `keyId`, it uses the agent's most recently used
 * key.
 */
async function turnOfKey(sql: Sql, workspace: string, agentId: string, keyId?: string): Promise<Turn | undefined> {
  const [turn] = await sql.query<Turn>(
    `select k.id as key_id,
       case when extract(epoch from clock() - t.opened_at) * 1000 < (d.operator->>'roll_after_ms')::numeric
         then t.id end as id
     from deployment d, agent_keys k left join turns t on t.key_id = k.id and t.ended_at is null
     where (k.workspace, k.agent_id) = ($1, $2) and k.id = coalesce($3, k.id) and ${KEY_IS_VALID}
     order by greatest(t.opened_at,
       (select max(at) from records where turn_id = t.id and policy_id is null),
       (select max(at) from records where turn_id = t.id and policy_id is not null),
       (select max(created_at) from approvals where turn_id = t.id)) desc nulls last, t.seq desc
     limit 1`,
    [workspace, agentId, keyId ?? null],
  );
  return turn;
}

export async function subjectOf(context: Context, workspace: string, named: SubjectIds): Promise<Subject> {
  const { agent_id, turn_id, key_id } = named;
  const { database } = context;
  if (turn_id !== undefined && key_id !== undefined) throw invalid('key_id', 'cannot be given with turn_id');
  const catalog = await loadCatalog(database, workspace);
  const manifest = resolveManifest(agentIn(catalog, agent_id), catalog);
  const withKey = async (id: string): Promise<Subject> => {
    const turn = found(await turnOfKey(database, workspace, agent_id, id), 'working key of that agent');
    return { catalog, manifest, turn };
  };

  if (key_id !== undefined) return withKey(key_id);
  if (typeof turn_id !== 'string') {
    const latest = turn_id === null ? undefined : await turnOfKey(database, workspace, agent_id);
    return { catalog, manifest, turn: latest ?? { id: null, key_id: null } };
  }

  const [row] = await database.query<{ key_id: string; root: null } | { key_id: null; root: string }>(
    `select key_id, root from turns
     where (workspace, agent_id, id) = ($1, $2, $3) and ended_at is null and ends_by > clock()`,
    [workspace, agent_id, turn_id],
  );
  const running = found(row, 'running turn of that agent');
  if (running.root === null) return withKey(running.key_id);
  const began = await context.manifests.get(running.root);
  return { catalog, manifest: narrow(began, manifest), turn: { id: turn_id, key_id: null } };
}
