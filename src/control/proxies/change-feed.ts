/** Tells proxies of changed manifests, revoked keys and suspensions, by answering their long polls. */
import { one, type Sql } from '../../db/database.js';
import { agentKeyOf, type AgentName, type Changes } from '../../protocol/messages.js';
import { LongPolls } from '../http/long-polls.js';

interface Question {
  /** A sidecar's agent. A shared proxy hears of every agent. */
  agent: AgentName | undefined;
  cursor: string | null;
}

export type ChangeFeed = LongPolls<Question, Changes>;

/** A poll has news when the revisions differ from those that came with its cursor. */
export function createChangeFeed(sql: Sql): ChangeFeed {
  let all: Changes = { cursor: '', revisions: {}, suspended: [] };
  return new LongPolls(async (polls) => {
    all = await readRevisions(sql, all);
    return polls.map(({ question: { agent, cursor } }) => {
      const answer = agent ? onlyFor(agent, all) : all;
      return { answer, isNews: answer.cursor !== cursor };
    });
  });
}

function onlyFor(agent: AgentName, { revisions, suspended }: Changes): Changes {
  const key = agentKeyOf(agent);
  const revision = revisions[key] ?? '';
  return { cursor: revision, revisions: { [key]: revision }, suspended: suspended.includes(key) ? [key] : [] };
}

/** The query returns the revisions only if their checksum differs from `known`'s. */
async function readRevisions(sql: Sql, known: Changes): Promise<Changes> {
  const { cursor, agents } = await one(
    sql.query<{ cursor: string; agents: (AgentName & { revision: string; suspended: boolean })[] | null }>(
      `select cursor, (select json_agg(json_build_object('workspace', workspace, 'agent_id', agent_id, 'revision', revision,
           'suspended', is_suspended(workspace, agent_id)))
         from current_manifests where cursor <> $1) as agents
       from (select coalesce(sum(uuid_hash_extended(revision, 0)), 0)::text as cursor from current_manifests) as total`,
      [known.cursor],
    ),
  );
  if (cursor === known.cursor) return known;
  return {
    cursor,
    revisions: Object.fromEntries((agents ?? []).map((each) => [agentKeyOf(each), each.revision])),
    suspended: (agents ?? []).filter(({ suspended }) => suspended).map(agentKeyOf),
  };
}
