import type { Database } from '../../db/database.js';
import { committedGates } from '../../engine/manifest/manifest.js';
import { resolveManifest } from '../../engine/manifest/resolve.js';
import { rerate } from './approval-risk.js';
import { audited, type Change, type Changer } from './audited.js';
import { loadCatalog } from './catalog.js';
import { storeManifest } from './manifests.js';
import { endOnNameChange } from './name-reuse.js';
import { holdGates, lapsePolicies } from './policy-lapses.js';
import { announceWaitingGates } from './waiting-gates.js';

/** A write, and in the same transaction all that follows from it. No caller needs to know what its write withdraws. */
export function change<T>(
  context: { database: Database },
  changer: Changer,
  work: (change: Change) => Promise<T>,
): Promise<T> {
  return audited(context, changer, async (changing) => {
    const result = await work(changing);
    await recommit(changing);
    return result;
  });
}

/** Resolves every agent's manifest again, and leaves standing exactly the commitments that are in them. */
export async function recommit(changing: Change): Promise<void> {
  const { sql, workspace } = changing;
  await lapsePolicies(changing);
  let catalog = await loadCatalog(sql, workspace);
  if (await endOnNameChange(changing, catalog)) catalog = await loadCatalog(sql, workspace);
  await holdGates(changing, catalog);
  await rerate(sql, catalog);

  const ids = catalog.agents.map(({ id }) => id);
  await sql.query(
    `with withdrawn as (delete from commitments where workspace = $1 and agent_id <> all ($2))
     delete from current_manifests where workspace = $1 and agent_id <> all ($2)`,
    [workspace, ids],
  );

  const resolved = catalog.agents.map((agent) => ({ agent, manifest: resolveManifest(agent, catalog) }));
  await announceWaitingGates(
    sql,
    workspace,
    resolved.map(({ manifest }) => manifest),
  );
  for (const { agent, manifest } of resolved) {
    const changed = await sql.query(
      `insert into current_manifests as c values ($1, $2, $3)
       on conflict (workspace, agent_id) do update set root = excluded.root, revision = default
       where c.root <> excluded.root returning 1`,
      [workspace, agent.id, await storeManifest(sql, manifest)],
    );
    if (changed.length === 0) continue;

    const commitments = committedGates(manifest).flatMap(({ gate, coverage }) =>
      coverage.live.map(({ conditions: _conditions, ...commitment }) => ({ ...commitment, gate_key: gate.key })),
    );
    await sql.query('delete from commitments where workspace = $1 and agent_id = $2', [workspace, agent.id]);
    await sql.query(
      `insert into commitments (workspace, agent_id, hash, gate_key, policy_id, policy_version, author_id, caps, expires_at)
       select $1, $2, hash, gate_key, policy_id, policy_version, author_id, caps, expires_at
       from jsonb_populate_recordset(null::commitments, $3)`,
      [workspace, agent.id, JSON.stringify(commitments)],
    );
  }
}
