/** Stores the counts that proxies report, within each agent's room, and forgets the old ones. */
import type { Database, Sql } from '../../db/database.js';
import { FOLDED, folded, type Line, LINES_PER_KIND, surplusOf } from '../../engine/activity.js';
import { agentKeyOf, type AgentName, type ReportedLine } from '../../protocol/messages.js';

/** The condition for a line that is still kept. */
export const IS_KEPT = `last_at > (select clock()) - interval '30 days'`;

/** Agents share this many locks, so that a report for a thousand of them does not need a thousand. */
const LOCKS = 64;

type Room = AgentName & Pick<Line, 'kind'>;

export function storeActivity(database: Database, lines: ReportedLine[]): Promise<void> {
  return database.transaction(async (sql) => {
    // Two proxies that report for one agent take turns, or they could deadlock, or both fold the same line.
    await sql.query(
      `select pg_advisory_xact_lock(hashtext('countersign activity'), lock) from (
         select distinct hashtext(agent) & ${LOCKS - 1} as lock from unnest($1::text[]) as agent order by 1) as locks`,
      [[...new Set(lines.map(agentKeyOf))]],
    );
    const grown = await add(sql, lines);
    if (grown.length === 0) return;
    const full = await sql.query<Room>(
      `select * from jsonb_to_recordset($1) as room (workspace text, agent_id text, kind text)
       where ${LINES_PER_KIND} < (
         select count(*) from activity a
         where (a.workspace, a.agent_id, a.kind) = (room.workspace, room.agent_id, room.kind) and host <> '${FOLDED}')`,
      [JSON.stringify(grown)],
    );
    for (const room of full) await foldSurplus(sql, room);
  });
}

/**
 * Adds to the counts, and returns the rooms that have a new line. It leaves out the lines of an agent that has been
 * removed or is being removed, and those from before its name was given to the present agent.
 */
function add(sql: Sql, lines: ReportedLine[]): Promise<Room[]> {
  return sql.query<Room>(
    `with reported as (
       select *, (select clock()) - age_ms * interval '1 millisecond' as at
       from rows from (jsonb_to_recordset($1) as (workspace text, agent_id text, kind text, host text, method text,
         path text, decision text, code text, count bigint, age_ms float8)) with ordinality),
     agents as (
       select workspace, id as agent_id, since from current_names
       where kind = 'agent' and (workspace, id) in (select workspace, agent_id from reported) for share skip locked),
     written as (
       insert into activity as a (workspace, agent_id, kind, host, method, path, decision, code, count, last_at)
       select workspace, agent_id, kind, host, method, path, decision, code, sum(count), max(at)
       from reported join agents using (workspace, agent_id)
       -- After the clock has stepped back, \`since\` is in the future and says nothing.
       where at >= since or since >= (select clock())
       group by workspace, agent_id, kind, host, method, path, decision, code order by min(ordinality)
       on conflict (workspace, agent_id, kind, host, method, path, decision, code) do update
       set count = a.count + excluded.count, last_at = least(greatest(a.last_at, excluded.last_at), (select clock()))
       returning workspace, agent_id, kind, xmax = 0 as is_new)
     select distinct workspace, agent_id, kind from written where is_new`,
    [JSON.stringify(lines)],
  );
}

async function foldSurplus(sql: Sql, { workspace, agent_id, kind }: Room): Promise<void> {
  const lines = await sql.query<Line & { seq: string }>(
    `select seq, kind, host, method, path, decision, code, count::float8,
       (1000 * extract(epoch from last_at - (select clock())))::float8 as last
     from activity where (workspace, agent_id, kind) = ($1, $2, $3) order by activity.seq`,
    [workspace, agent_id, kind],
  );
  const surplus = surplusOf(lines);
  await sql.query('delete from activity where seq = any ($1)', [surplus.map(({ seq }) => seq)]);
  await add(
    sql,
    folded(surplus).map(({ last, ...line }) => ({ workspace, agent_id, ...line, age_ms: -last })),
  );
}

/** Leaves a locked line for next time. Waiting for it could deadlock with a report. */
export async function pruneActivity(sql: Sql): Promise<void> {
  await sql.query(
    `delete from activity where seq in (select seq from activity where not (${IS_KEPT}) for update skip locked)`,
  );
}
