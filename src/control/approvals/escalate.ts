/** Announces the approvals that have waited long enough to be put to their routes' other roles. */
import type { Logger } from 'pino';
import { type Database, DatabaseError } from '../../db/database.js';
import type { Asked } from '../../engine/acts.js';
import { groupsOf } from '../../engine/groups.js';
import type { Context } from '../context.js';
import { type MoneyColumns, moneyFrom } from '../responses/views.js';
import { notify } from '../storage/outbox.js';
import { approvalTitle } from '../storage/queue-titles.js';
import { rolesInWords } from './approval-routes.js';

const CHECK_MS = 2000;

type Row = Omit<Asked, 'money'> &
  MoneyColumns & { id: string; workspace: string; agent_id: string; role_ids: string[] };

const DUE = `
  select a.id, route.value->'escalate_to' as role_ids
  from workspaces w cross join jsonb_each(w.approval_routes) as route
  cross join lateral (
    select id from approvals
    where route.value->>'escalate_after_seconds' is not null and workspace = w.name and risk = route.key
      and status = 'open' and escalated_at is null and expires_at > (select clock())
      and created_at <= (select clock()) - make_interval(secs => (route.value->>'escalate_after_seconds')::integer)
    limit 500 for no key update skip locked) as a`;

/**
 * Returns the workspace of each approval that it announced. Any replica may run it. Those roles can answer as soon as
 * the time has passed, whether or not this has run.
 */
async function escalate(database: Database): Promise<string[]> {
  if ((await database.query(`${DUE} limit 1`)).length === 0) return [];
  return database.transaction(async (sql) => {
    const rows = await sql.query<Row>(
      `with due as materialized (${DUE})
       update approvals a set escalated_at = clock() from due where a.id = due.id
       returning a.id, workspace, agent_id, requires, skill_id, host, amount, currency, minor_units, role_ids`,
    );
    for (const [workspace, own] of groupsOf(rows, (row) => row.workspace)) {
      const items = own.map((row) => ({
        id: row.id,
        title: `Now also for ${rolesInWords(row.role_ids)}. ${approvalTitle(row, moneyFrom(row))}`,
        money: moneyFrom(row),
      }));
      await notify(sql, workspace, 'escalation', items);
    }
    return rows.map(({ workspace }) => workspace);
  });
}

/** The caller clears the timer. */
export function escalateOnTime({ database, metrics }: Context, log: Logger): NodeJS.Timeout {
  let isRunning = false;
  const check = async (): Promise<void> => {
    isRunning = true;
    try {
      for (const workspace of await escalate(database)) metrics.escalations.inc({ workspace });
    } catch (error) {
      // The sweep reports a database that is down, and does so less often.
      if (!(error instanceof DatabaseError && error.isUnavailable))
        log.warn({ cause: (error as Error).message }, 'approvals could not be escalated');
    }
    isRunning = false;
  };
  return setInterval(() => isRunning || void check(), CHECK_MS).unref();
}
