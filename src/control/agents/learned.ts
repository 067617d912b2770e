/** Reads what people answered in an agent's latest learning run. */
import { SetupError } from '../../config/errors.js';
import { type Answer, pathSeen, shapeOf } from '../../config/learning/seen.js';
import type { Sql } from '../../db/database.js';
import { STATUS } from '../storage/approval-expiry.js';
import { loadCatalog } from '../storage/catalog.js';

export interface Learned {
  workspace: string;
  agent_id: string;
  /** The oldest first. */
  answers: Answer[];
  /** How many of the run's approvals are still open. */
  unanswered: number;
  /** The skills that were made through the API. A skill in the files would hide one that has its name. */
  workspaceSkills: { id: string; hosts: string[] }[];
}

interface Row {
  status: string;
  requires: string;
  skill_id: string | null;
  host: string;
  method: string;
  path: string;
  undeclared: string;
}

/** `keyId` chooses one run. Without it, the run is the agent's latest. */
export async function learnedBy(sql: Sql, agentId?: string, workspace?: string, keyId?: string): Promise<Learned> {
  const keys = await sql.query<{ id: string; workspace: string; agent_id: string }>(
    `select distinct on (workspace) id, workspace, agent_id from agent_keys
     where learns and agent_id = $1 and coalesce(workspace = $2, true) and coalesce(id = $3, true)
     order by workspace, seq desc`,
    [agentId ?? '', workspace ?? null, keyId ?? null],
  );
  const [key, second] = keys;
  if (!key)
    throw new SetupError(`The agent "${agentId}" has had no learning run. "countersign run --learn" starts one.`);
  if (second) throw new SetupError(`Several workspaces have an agent "${agentId}". Choose one with --workspace.`);

  const catalog = await loadCatalog(sql, key.workspace);
  requireInFiles(catalog.agents.find(({ id }) => id === key.agent_id));
  const rows = await sql.query<Row>(
    `select case when a.id in (select subject_id from audit_log where workspace = $2 and action = 'grant.withdrawn')
         then 'declined' else ${STATUS} end as status,
       requires, skill_id, host, method, path, case when a.status = 'approved' then undeclared else '{}' end as undeclared
     from approvals a
     where workspace = $2 and array[turn_id, last_turn_id] && array(select id from turns where key_id = $1)
     order by seq`,
    [key.id, key.workspace],
  );
  return {
    workspace: key.workspace,
    agent_id: key.agent_id,
    answers: rows.map(answerOf),
    unanswered: rows.filter(({ status }) => status === 'open').length,
    workspaceSkills: catalog.skills.flatMap(({ id, hosts, source }) => (source === 'workspace' ? { id, hosts } : [])),
  };
}

/** A draft that put such an agent in the files would replace it, and revoke its keys. */
export function requireInFiles(agent: { id: string; source: string } | undefined): void {
  if (agent?.source !== 'workspace') return;
  throw new SetupError(
    `The agent "${agent.id}" was made through the API, and learning drafts only the operator's files. ` +
      'Change it on its page in the console, or learn under a new name.',
  );
}

/** A question that nobody answered counts as a no. */
function answerOf({ status, requires, skill_id, host, method, path, undeclared }: Row): Answer {
  const isUnlisted = skill_id === null || requires === 'unlisted';
  const about = skill_id === null && requires === 'reach' ? 'host' : isUnlisted ? 'write' : 'gated';
  return {
    host: host.replace(/:(80|443)$/, ''),
    about,
    isApproved: status === 'approved',
    method,
    ...pathSeen(path),
    shape: about === 'write' ? shapeOf(undeclared) : undefined,
  };
}
