/** Which skills, hosts and credentials an agent's settings come to. */
import { gatesOf, type Skill, unlistedOf } from '../engine/gate.js';
import type { Agent, CarriedSkill } from '../engine/manifest/agent.js';
import { isAnyHost, isWildcard, overlaps, splitPattern } from '../engine/network/hosts.js';
import type { CredentialSettings } from './credentials.js';
import type { AgentSettings } from './schema.js';

/** The operator's files, or the workspace's own writes through the API. */
export type Source = 'operator' | 'workspace';

export type Equipment = Pick<Agent, 'skills' | 'hosts' | 'credentials'>;

/**
 * An agent carries the skills that it binds, the skill of each of its credentials, and the operator's skills for the
 * other hosts that it can reach. Only a bound skill brings hosts. Where no `source` is given, it is the operator.
 */
export function equip(
  { settings, source }: { settings: AgentSettings; source?: Source },
  declared: CredentialSettings,
  catalog: (Skill & { source?: Source })[],
): Equipment {
  const withCredential = new Set(Object.values(declared).map(({ skill }) => skill));
  const skills = catalog.map((skill) => ({ ...skill, unlisted: unlistedOf(skill, withCredential.has(skill.id)) }));
  const given = Object.entries(declared).filter(([id]) => settings.credentials?.includes(id));
  const hostsOf = (ids: string[]): string[] =>
    skills.filter(({ id }) => ids.includes(id)).flatMap(({ hosts }) => hosts);

  const ownIds = [...settings.skills, ...given.map(([, { skill }]) => skill)];
  const hosts = [...new Set([...hostsOf(settings.skills), ...settings.hosts])];
  const reach = [...hosts, ...(settings.tunnel_hosts ?? [])];
  // Only the operator may choose one skill for a host over another. An admin could otherwise choose one with no gates.
  const isChosen = (skill: (typeof skills)[number]): boolean => isOperators(skill) && ownIds.includes(skill.id);
  const chosen = source === 'workspace' ? [] : skills.filter(isChosen).flatMap((skill) => skill.hosts);

  return {
    skills: skills.flatMap((skill): CarriedSkill[] => {
      if (ownIds.includes(skill.id)) return [skill];
      return isOperators(skill) ? following(skill, reach, chosen) : [];
    }),
    hosts,
    credentials: given.map(([id, { skill, header, prefix }]) => ({
      name: id,
      header,
      prefix,
      hosts: hostsOf([skill]),
    })),
  };
}

function isOperators({ source }: { source?: Source }): boolean {
  return source !== 'workspace';
}

/** The skill, on those of its hosts that the agent can reach and has no skill for. `'*'` names no host. */
function following(skill: Skill, reach: string[], chosen: string[]): CarriedSkill[] {
  if (gatesOf(skill).length === 0 && skill.unlisted === 'allow') return [];
  const isReached = (host: string): boolean => reach.some((each) => overlaps(splitPattern(each), splitPattern(host)));
  const hosts = skill.hosts.filter((host) => !isAnyHost(host) && !chosen.includes(host) && isReached(host));
  if (hosts.length === 0) return [];
  const except = chosen.filter((host) => !isWildcard(host) || (skill.hosts.includes(host) && !isAnyHost(host)));
  return [{ ...skill, hosts, follows_host: { except } }];
}
