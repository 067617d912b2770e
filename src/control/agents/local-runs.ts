/** Starts a run for `countersign run` on the server's own machine. */
import { SetupError, UnknownAgent } from '../../config/errors.js';
import type { Context } from '../context.js';
import { audited, COMMAND_LINE } from '../storage/audited.js';
import { loadCatalog } from '../storage/catalog.js';
import { requireInFiles } from './learned.js';
import { type Run, startRun } from './runs.js';

export interface LocalRun {
  agent?: string | undefined;
  workspace?: string | undefined;
  learn?: boolean | undefined;
  /** The e-mail address of the person who is signed in at that command line. */
  requested_by?: string | undefined;
}

/**
 * The caller is the operator at this machine's command line, who may use any workspace. Without `agent`, it takes the
 * first agent.
 */
export async function startLocalRun(context: Context, wanted: LocalRun): Promise<Run> {
  const { agent: agentId, workspace, learn, requested_by } = wanted;
  const agents = await context.database.query<{ workspace: string; agent_id: string }>(
    `select workspace, agent_id from current_manifests join workspaces w on w.name = workspace
     where w.declared and coalesce(workspace = $1, true) order by workspace, agent_id`,
    [workspace ?? null],
  );
  const named = agents.filter(({ agent_id }) => agent_id === (agentId ?? agent_id));
  const [agent] = named;
  if (!agent) {
    const names = [...new Set(agents.map(({ agent_id }) => agent_id))].join(', ');
    const what = `${agentId === undefined ? '' : ` "${agentId}"`}${workspace === undefined ? '' : ` in the workspace "${workspace}"`}`;
    throw new UnknownAgent(
      `The server has no agent${what}. ${names && `It has: ${names}. `}"countersign reload" makes it read its configuration again, and "countersign run --learn" sets up a new agent.`,
    );
  }
  if (agentId !== undefined && named.length > 1) {
    const names = named.map((each) => each.workspace).join(', ');
    throw new SetupError(`Several workspaces have an agent "${agentId}". Choose one with --workspace: ${names}.`);
  }
  if (learn) {
    const catalog = await loadCatalog(context.database, agent.workspace);
    requireInFiles(catalog.agents.find(({ id }) => id === agent.agent_id));
  }
  return audited(context, { workspace: agent.workspace, actor: COMMAND_LINE }, (changing) =>
    startRun(context, changing, agent.agent_id, { learns: learn, requested_by }),
  );
}
