/** Makes the stored manifests and commitments of a workspace match what was resolved, and writes only the difference. */
import type { Sql } from '../../db/database.js';
import type { Resolved, Tail } from './resolution.js';

/** Tails for one statement. Preparing them takes the event loop, and each statement gives it back. */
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
  const committed = new Set(rows.map(({ tail }) => tail));
  // In order, since two workspaces can have a tail in common, and storing one locks it.
  tails.sort((a, b) => (a.id < b.id ? -1 : 1));
  for (let start = 0; start < tails.length; start += BATCH) {
    const batch = tails.slice(start, start + BATCH);
    await storeTails(sql, batch);
    const fresh = batch.filter(({ id }) => !committed.has(id));
    await storeCommitments(sql, workspace, fresh);
  }
  await storeRoots(sql, workspace, changed);

  await sql.query(
    `with withdrawn as (delete from commitments where workspace = $1 and tail <> all ($3))
     delete from current_manifests where workspace = $1 and agent_id = any ($2)`,
    [workspace, goneAgents(stored, resolved), [...new Set(resolved.map(({ tail }) => tail.id))]],
  );
}

function goneAgents(stored: Map<string, unknown>, resolved: Resolved[]): string[] {
  const present = new Set(resolved.map(({ agent_id }) => agent_id));
  return [...stored.keys()].filter((id) => !present.has(id));
}

async function storeTails(sql: Sql, tails: Tail[]): Promise<void> {
  // `do update` locks the row even where it changes nothing, which keeps the sweep off a tail that is coming back.
  await sql.query(
    `insert into manifest_tails values ${tails.map((_, index) => `($${2 * index + 1}, $${2 * index + 2})`).join()}
     on conflict (id) do update set body = excluded.body where false`,
    tails.flatMap((tail) => [tail.id, tail.contents().bytes.toString()]),
  );
}

async function storeCommitments(sql: Sql, workspace: string, tails: Tail[]): Promise<void> {
  const commitments = tails.flatMap((tail) =>
    tail
      .contents()
      .gates.flatMap(({ gate, coverage }) =>
        coverage.live.map(({ conditions: _conditions, ...rest }) => ({ ...rest, tail: tail.id, gate_key: gate.key })),
      ),
  );
  if (commitments.length === 0) return;
  await sql.query(
    `insert into commitments (workspace, tail, hash, gate_key, policy_id, policy_version, author_id, caps, expires_at)
     select $1, tail, hash, gate_key, policy_id, policy_version, author_id, caps, expires_at
     from jsonb_populate_recordset(null::commitments, $2)`,
    [workspace, JSON.stringify(commitments)],
  );
}

async function storeRoots(sql: Sql, workspace: string, changed: Resolved[]): Promise<void> {
  if (changed.length === 0) return;
  await sql.query(
    `with changed as (select * from jsonb_to_recordset($2) as (agent_id text, root text, head text, tail text)),
       kept as (
         insert into manifests as m (root, body, tail) select root, head, tail from changed
         on conflict (root) do update set unused_since = null where m.unused_since is not null)
     insert into current_manifests as c (workspace, agent_id, root, tail) select $1, agent_id, root, tail from changed
     on conflict (workspace, agent_id) do update set root = excluded.root, tail = excluded.tail,
       revision = case when c.root = excluded.root then c.revision else excluded.revision end`,
    [workspace, JSON.stringify(changed.map((each) => ({ ...each, tail: each.tail.id })))],
  );
}
