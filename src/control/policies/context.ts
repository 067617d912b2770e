/** Loads what it takes to describe a policy among the others of its workspace. */
import { one, type Sql } from '../../db/database.js';
import type { Meters } from '../../engine/policies/commitment.js';
import type { Terms } from '../../engine/policies/policy.js';
import { type Catalog, loadCatalog } from '../storage/catalog.js';
import { latelyRevoked, type Revoked } from './revoked-warnings.js';
import { IN_ONE_RUN, nameOf, summarise } from './summary.js';

export interface PolicyContext {
  catalog: Catalog;
  now: Date;
  revoked: Revoked[];
  /** A name that no other policy of the workspace has. */
  nameOf: (id: string) => string;
  /** What a policy's meters have counted in the last 24 hours. */
  usedBy: (id: string) => Meters;
  /** The terms of every version of a policy that is not revoked, oldest first. */
  versionsOf: (id: string) => Terms[];
  /** `under` is a catalog to use in place of the current one. */
  summarise: (terms: Terms, isIdle?: boolean, under?: Catalog) => string;
}

interface Turns {
  now: Date;
  roll_after_ms: number;
  /** The agent of each key whose turns start on a timer. */
  on_a_timer: string[];
  /** The agents whose turns something else has lately started: an orchestrator, or `countersign run`. */
  in_runs: string[];
}

const TURNS = `
  select clock() as now, (operator->>'roll_after_ms')::float8 as roll_after_ms,
    array(select agent_id from agent_keys where workspace = $1 and revoked_at is null and lapses_at is null) as on_a_timer,
    array(select distinct t.agent_id
      from (select agent_id, key_id from turns where workspace = $1 order by seq desc limit 1000) t
      left join agent_keys k on k.id = t.key_id where k.id is null or k.lapses_at is not null) as in_runs
  from deployment`;

function periodInWords(ms: number): string {
  if (ms === 3_600_000) return 'an hour';
  const [unit, size] =
    ms % 3_600_000 === 0 ? ['hour', 3_600_000] : ms % 60_000 === 0 ? ['minute', 60_000] : ['second', 1000];
  return ms === size ? `a ${unit}` : `every ${ms / size} ${unit}s`;
}

/** A cap per turn is a cap per hour only for agents whose turns all start on a timer, and then each key has its own. */
function perTurnInWords({ roll_after_ms, on_a_timer, in_runs }: Turns, agentId: string | null): string {
  const isCovered = (id: string): boolean => id === (agentId ?? id);
  const keys = on_a_timer.filter(isCovered).length;
  if (keys === 0 || in_runs.some(isCovered)) return IN_ONE_RUN;
  return periodInWords(roll_after_ms) + (keys > 1 ? ' (for each key that an agent connects with)' : '');
}

export async function loadPolicyContext(sql: Sql, workspace: string, loaded?: Catalog): Promise<PolicyContext> {
  const catalog = loaded ?? (await loadCatalog(sql, workspace));
  const turns = await one(sql.query<Turns>(TURNS, [workspace]));
  const rows = await sql.query<{ id: string; terms: Terms; used: Meters | null; versions: Terms[] | null }>(
    `select p.id, v.terms, case when p.revoked_at is null then used_today(p.id) end as used,
       (select json_agg(terms order by version) from policy_versions
        where policy_id = p.id and p.revoked_at is null) as versions
     from policies p join policy_versions v on (v.policy_id, v.version) = (p.id, p.version)
     where p.workspace = $1 order by p.seq`,
    [workspace],
  );
  const counts = new Map<string, number>();
  const policies = new Map(
    rows.map(({ id, terms, used, versions }) => {
      const name = nameOf(catalog, terms);
      const count = (counts.get(name) ?? 0) + 1;
      counts.set(name, count);
      return [id, { name: count === 1 ? name : `${name}, no. ${count}`, used, versions }];
    }),
  );
  return {
    catalog,
    now: turns.now,
    revoked: await latelyRevoked(sql, workspace),
    nameOf: (id) => policies.get(id)?.name ?? '',
    usedBy: (id) => policies.get(id)?.used ?? {},
    versionsOf: (id) => policies.get(id)?.versions ?? [],
    summarise: (terms, isIdle, under = catalog) =>
      summarise(under, terms, perTurnInWords(turns, terms.agent_id), isIdle),
  };
}
