/** Works out which skills, hosts and credentials an agent gets from its settings. */
import { gatesOf, type Skill, unlistedOf } from '../engine/gate.js';
import type { Agent, CarriedSkill } from '../engine/manifest/agent.js';
import { isAnyHost, isWildcard, overlaps, splitPattern } from '../engine/network/hosts.js';
import { type CredentialSettings, resolveCredential } from './credentials.js';
import type { AgentSettings } from './schema.js';

/** Who defined something: the operator in the configuration files, or the workspace through the API. */
export type Source = 'operator' | 'workspace';

export type AgentAccess = Pick<Agent, 'skills' | 'hosts' | 'credentials'>;

type SourcedSkill = Skill & { source?: Source };

/** An agent's settings, and who wrote them. `source` defaults to the operator. */
interface DeclaredAgent {
  settings: AgentSettings;
  source?: Source;
}

/** Returns a function that gives any agent's access. Agents that name the same skill get the same object for it. */
export function accessResolver(
  declared: CredentialSettings,
  catalog: SourcedSkill[],
): (agent: DeclaredAgent) => AgentAccess {
  const withCredential = new Set(Object.values(declared).map(({ skill }) => skill));
  const skills = catalog.map((skill) => ({ ...skill, unlisted: unlistedOf(skill, withCredential.has(skill.id)) }));
  return (agent) => accessOf(agent, declared, skills);
}

/**
 * An agent gets the skills that its settings name, the skill of each of its credentials, and the operator's skills for
 * any other host that it can reach. Only the skills that its settings name add to its hosts.
 */
function accessOf(
  { settings, source }: DeclaredAgent,
  declared: CredentialSettings,
  skills: SourcedSkill[],
): AgentAccess {
  const given = Object.entries(declared).filter(([id]) => settings.credentials?.includes(id));
  const hostsOf = (ids: string[]): string[] =>
    skills.filter(({ id }) => ids.includes(id)).flatMap(({ hosts }) => hosts);

  const ownIds = [...settings.skills, ...given.map(([, { skill }]) => skill)];
  const hosts = [...new Set([...hostsOf(settings.skills), ...settings.hosts])];
  const reach = [...hosts, ...(settings.tunnel_hosts ?? []), ...(settings.tcp_hosts ?? [])];
  // Only the operator may choose one skill for a host over another. Otherwise a workspace admin could choose a skill
  // that has no gates.
  const isChosen = (skill: SourcedSkill): boolean => isFromOperator(skill) && ownIds.includes(skill.id);
  const chosen = source === 'workspace' ? [] : skills.filter(isChosen).flatMap((skill) => skill.hosts);

  return {
    skills: skills.flatMap((skill): CarriedSkill[] => {
      if (ownIds.includes(skill.id)) return [skill];
      return isFromOperator(skill) ? forReachableHosts(skill, reach, chosen) : [];
    }),
    hosts,
    credentials: given.map(([name, each]) =>
      resolveCredential(
        name,
        each,
        skills.find(({ id }) => id === each.skill),
      ),
    ),
  };
}

function isFromOperator({ source }: { source?: Source }): boolean {
  return source !== 'workspace';
}

/**
 * Limits a skill to those of its hosts that the agent can reach and has no chosen skill for. A skill's `'*'` does not
 * count as a host here.
 */
function forReachableHosts(skill: Skill, reach: string[], chosen: string[]): CarriedSkill[] {
  if (gatesOf(skill).length === 0 && skill.unlisted === 'allow') return [];
  const isReached = (host: string): boolean => reach.some((each) => overlaps(splitPattern(each), splitPattern(host)));
  const hosts = skill.hosts.filter((host) => !isAnyHost(host) && !chosen.includes(host) && isReached(host));
  if (hosts.length === 0) return [];
  const except = chosen.filter((host) => !isWildcard(host) || (skill.hosts.includes(host) && !isAnyHost(host)));
  return [{ ...skill, hosts, follows_host: { except } }];
}
