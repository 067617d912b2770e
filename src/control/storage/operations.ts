/** Finds the operation that a past request was gated by, even if its skill has changed or gone since. */
import type { Sql } from '../../db/database.js';
import type { Operation } from '../../engine/gate.js';
import { loadCatalog } from './catalog.js';

/** By gate key. Earlier versions of the skills are read only for a key that no skill has today. */
export async function operationsByKey(sql: Sql, workspace: string, keys: string[]): Promise<Map<string, Operation>> {
  if (keys.length === 0) return new Map();
  const { skills } = await loadCatalog(sql, workspace);
  const found = new Map<string, Operation>();
  for (const operation of skills.flatMap(({ operations }) => operations))
    if (operation.gate) found.set(operation.gate.key, operation);

  const gone = keys.filter((key) => !found.has(key));
  if (gone.length === 0) return found;
  const earlier = await sql.query<{ key: string; operation: Operation }>(
    `select distinct on (key) operation->'gate'->>'key' as key, operation
     from skill_versions, json_array_elements(content->'operations') as operation
     where owner in ('', $1) and operation->'gate'->>'key' = any ($2) order by key, seq desc`,
    [workspace, gone],
  );
  for (const { key, operation } of earlier) found.set(key, operation);
  return found;
}
