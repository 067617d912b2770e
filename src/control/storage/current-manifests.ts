/** Stores a workspace's newly resolved manifests and commitments, writing only what has changed. */
import { randomUUID } from 'node:crypto';
import type { Sql } from '../../db/database.js';
import type { Resolved, Tail } from './resolution.js';

/** How many tails one statement stores. Preparing tails blocks the event loop, so other work runs between batches. */
const BATCH = 50;

/** The caller holds the workspace's lock. */
export async function storeCurrent(sql: Sql, workspace: string, resolved: Resolved[]): Promise<void> {
  const rows = await sql.query<{ agent_id: string; root: string; tail: string }>(
    'select agent_id, root, tail from current_manifests where workspace = $1',
    [workspace],
  );
  const stored = new Map(rows.map((row) => [row.agent_id, row]));
  const changed = resolved.filter(({ agent_id, root, tail }) => {
    const row = stored.get(agent_id);
    return row?.root !== root || row.tail !== tail.id;
  });
  if (changed.length === 0 && rows.length === resolved.length) return;

  const tails = [...new Map(changed.map(({ tail }) => [tail.id, tail])).values()];
  // Sort to avoid a deadlock: two workspaces can share a tail, and storing a tail locks its row.
  tails.sort((a, b) => (a.id < b.id ? -1 : 1));
  for (let start = 0; start < tails.length; start += BATCH) await storeTails(sql, tails.slice(start, start + BATCH));
  await storeCommitments(sql, workspace, tails);
  await storeRoots(sql, workspace, changed);

  await sql.query(
    `with withdrawn as (
       delete from commitments where workspace = $1
         and hash not in (select unnest(commitments) from manifest_tails where id = any ($3)))
     delete from current_manifests where workspace = $1 and agent_id = any ($2)`,
    [workspace, goneAgents(stored, resolved), [...new Set(resolved.map(({ tail }) => tail.id))]],
  );
}

function goneAgents(stored: Map<string, unknown>, resolved: Resolved[]): string[] {
  const present = new Set(resolved.map(({ agent_id }) => agent_id));
  return [...stored.keys()].filter((id) => !present.has(id));
}

async function storeTails(sql: Sql, tails: Tail[]): Promise<void> {
  const rows = tails.map(
    (_, index) => `($${3 * index + 1}, $${3 * index + 2}, string_to_array($${3 * index + 3}, ' '))`,
  );
  // `do update` locks the row even if it changes nothing, so the sweep cannot delete a tail that is being reused.
  await sql.query(
    `insert into manifest_tails values ${rows.join()} on conflict (id) do update set body = excluded.body where false`,
    tails.flatMap(({ id, contents }) => {
      const { bytes, gates } = contents();
      const hashes = gates.flatMap(({ coverage }) => coverage.live.map(({ hash }) => hash));
      return [id, bytes.toString(), hashes.join(' ')];
    }),
  );
}

async function storeCommitments(sql: Sql, workspace: string, tails: Tail[]): Promise<void> {
  const byHash = new Map<string, object>();
  for (const { gate, coverage } of tails.flatMap((tail) => tail.contents().gates)) {
    for (const each of coverage.live)
      if (!byHash.has(each.hash)) byHash.set(each.hash, { ...each, conditions: undefined, gate_key: gate.key });
  }
  if (byHash.size === 0) return;
  await sql.query(
    `insert into commitments (workspace, hash, gate_key, policy_id, policy_version, author_id, caps, expires_at)
     select $1, hash, gate_key, policy_id, policy_version, author_id, caps, expires_at
     from jsonb_populate_recordset(null::commitments, $2) on conflict do nothing`,
    [workspace, JSON.stringify([...byHash.values()])],
  );
}

async function storeRoots(sql: Sql, workspace: string, changed: Resolved[]): Promise<void> {
  if (changed.length === 0) return;
  await sql.query(
    `with changed as (select * from jsonb_to_recordset($2) as (agent_id text, root text, head text, tail text)),
       kept as (
         insert into manifests as m (root, body, tail) select root, head, tail from changed
         on conflict (root) do update set unused_since = null where m.unused_since is not null)
     insert into current_manifests as c (workspace, agent_id, root, tail, revision)
     select $1, agent_id, root, tail, $3 from changed
     on conflict (workspace, agent_id) do update set root = excluded.root, tail = excluded.tail,
       revision = case when c.root = excluded.root then c.revision else excluded.revision end`,
    [workspace, JSON.stringify(changed.map((each) => ({ ...each, tail: each.tail.id }))), randomUUID()],
  );
}
