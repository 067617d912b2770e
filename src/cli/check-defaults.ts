/** Lists, for `countersign check`, the cases in which a request needs approval because of a default setting. */
import { accessResolver } from '../config/agent-access.js';
import type { Settings } from '../config/schema.js';
import { gatesOf, type Skill } from '../engine/gate.js';
import { hostsInBrief } from '../engine/network/hosts-in-brief.js';
import { allowsOnlyReading, splitPattern } from '../engine/network/hosts.js';

export function defaultsInForce(settings: Settings, skills: Skill[]): string[] {
  return [...skills.flatMap((skill) => skillDefaults(skill, settings)), ...agentDefaults(settings, skills)];
}

function skillDefaults(skill: Skill, { credentials }: Settings): string[] {
  const gates = gatesOf(skill);
  const hasCredential = Object.values(credentials).some((each) => each.skill === skill.id);
  const lines = [];
  if (!skill.unlisted && (gates.length > 0 || hasCredential)) {
    lines.push(
      `skill ${skill.id} has ${gates.length > 0 ? 'a gate' : 'a credential'}, so a write that it does not list asks. ` +
        'List harmless writes under "allow", or set "unlisted: allow".',
    );
  }
  for (const { requires, identified_by, amount } of gates) {
    if (identified_by === undefined) continue;
    lines.push(
      `skill ${skill.id}: one approval of "${requires}" covers at most ten requests with the same ${identified_by}, ` +
        `on the same path${amount ? ' and up to the amount that was approved' : ''}.`,
    );
  }
  return lines;
}

function* agentDefaults(settings: Settings, skills: Skill[]): Generator<string> {
  for (const [workspace, { agents }] of Object.entries(settings.workspaces)) {
    for (const [id, agent] of Object.entries(agents)) {
      const who = `agent ${id} in ${workspace}`;
      const access = accessResolver(settings.credentials, skills)({ settings: agent });
      for (const skill of access.skills.filter(({ follows_host }) => follows_host)) {
        yield (
          `${who} can reach ${hostsInBrief(skill.hosts)}, so it meets the gates of skill ${skill.id}. ` +
          'To change that, give it another skill for that host.'
        );
      }
      const gated = access.skills
        .filter((skill) => gatesOf(skill).length > 0 || skill.unlisted !== 'allow')
        .flatMap(({ hosts }) => hosts);
      const patterns = gated.map(splitPattern);
      for (const host of new Set([...access.hosts, ...(agent.tunnel_hosts ?? []), ...(agent.tcp_hosts ?? [])])) {
        // On a skill's own hosts, its gates decide about writes.
        if ((host !== '*' && gated.includes(host)) || !allowsOnlyReading(splitPattern(host), patterns)) continue;
        yield (
          `${who} may only read under "${host}": its first write to each host there asks. ` +
          'Name the hosts that it should write to unasked.'
        );
      }
    }
  }
}
