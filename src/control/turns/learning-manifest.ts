/**
 * Builds the manifest of a learning run's key. It has all that the agent's own manifest has, and adds only gates: those
 * of the skills for hosts that the run may come to reach, and a closed skill for every other host.
 */
import { accessResolver } from '../../config/agent-access.js';
import { MODEL_APIS, readySkillsBeside, REGISTRIES, REGISTRY_READS } from '../../config/learning/known-hosts.js';
import { sharedHost } from '../../config/references.js';
import type { Sql } from '../../db/database.js';
import { LEARNING_SKILL } from '../../engine/acts.js';
import type { Manifest, ManifestSkill } from '../../engine/manifest/manifest.js';
import { resolveTail } from '../../engine/manifest/resolve.js';
import { isAnyHost, isWildcard, splitPattern } from '../../engine/network/hosts.js';
import { LONGEST_WAIT_SECONDS } from '../../protocol/messages.js';
import { found } from '../responses/errors.js';
import { loadCatalog, loadCredentialSettings } from '../storage/catalog.js';

export async function learningManifest(sql: Sql, own: Manifest, keyId: string): Promise<Manifest> {
  const skills = await skillsOnEveryHost(sql, own);
  const gated = skills.filter(({ gates, unlisted }) => gates.length > 0 || unlisted).flatMap(({ hosts }) => hosts);
  const unread = [...onAllowedPorts(own.tunnel_hosts ?? []), ...(own.tcp_hosts ?? [])];
  const except = [...gated.filter((host) => !isAnyHost(host)), ...unread];
  const asking = (hosts: string[], allow: string[], others: string[]): ManifestSkill => ({
    id: LEARNING_SKILL,
    hosts,
    follows_host: { except: [...except, ...others] },
    allow,
    unlisted: 'ask',
    gates: [],
  });
  return {
    ...own,
    learning: keyId,
    wait_for_approval: LONGEST_WAIT_SECONDS,
    skills: [
      ...skills,
      asking(REGISTRIES, REGISTRY_READS, []),
      asking(['*'], [], [...REGISTRIES, ...onAllowedPorts(MODEL_APIS)]),
    ],
  };
}

/** Gates follow the host, and a learning run may reach any host. */
async function skillsOnEveryHost(sql: Sql, own: Manifest): Promise<ManifestSkill[]> {
  const catalog = await loadCatalog(sql, own.workspace);
  const credentials = await loadCredentialSettings(sql);
  const { settings, source } = found(
    catalog.agents.find(({ id }) => id === own.agent_id),
    'agent',
  );
  // Under a wildcard, a ready skill's `allow` would let out writes that nobody was asked about.
  const leftAlone = [...own.hosts.filter(isWildcard), ...(own.tunnel_hosts ?? [])];
  const ready = readySkillsBeside(catalog.skills).filter(({ skill }) => !sharedHost(leftAlone, skill.hosts));
  const all = [...catalog.skills, ...ready.map(({ skill }) => skill)];
  const hosts = all.flatMap((skill) => skill.hosts);
  const { skills } = accessResolver(credentials, all)({ settings: { ...settings, hosts }, source });

  // The ledger knows only the policies in the agent's own manifest, so no policy covers a gate that is added here.
  return resolveTail(skills, own.agent_id, { ...catalog, policies: [] }).skills.map((skill) => ({
    ...skill,
    gates: own.skills.find(({ id }) => id === skill.id)?.gates ?? skill.gates,
  }));
}

/** In `except`, a pattern with no port would exempt every port. */
function onAllowedPorts(hosts: string[]): string[] {
  return hosts.flatMap((host) => (splitPattern(host).port === undefined ? [`${host}:443`, `${host}:80`] : host));
}
