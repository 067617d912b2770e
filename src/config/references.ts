/** Checks that the skills and credentials which the configuration names exist, and that no two settings conflict. */
import { gatesOf, type Skill } from '../engine/gate.js';
import { fieldsSetBy, placeInWords } from '../engine/manifest/credentials.js';
import { isAnyHost, overlaps, splitPattern } from '../engine/network/hosts.js';
import { variableOf } from './credentials.js';
import { accessResolver, type AgentAccess } from './agent-access.js';
import type { Settings } from './schema.js';
import { claimsOn, tcpHostFault } from './tcp-hosts.js';

type Misreference = [path: (string | number)[], cause: string];

export function* referenceFaults(settings: Settings, skills: Skill[], skillsDir: string): Generator<Misreference> {
  const known = skills.map(({ id }) => id);
  const noSkill = (id: string): string =>
    `there is no skill "${id}" in ${skillsDir} (it has: ${known.join(', ') || 'none'})`;
  const declared = Object.keys(settings.credentials);

  for (const [id, credential] of Object.entries(settings.credentials)) {
    const skill = skills.find((each) => each.id === credential.skill);
    const twin = declared.find((other) => variableOf(other) === variableOf(id));
    const path = ['credentials', id];
    if (!skill) yield [[...path, 'skill'], noSkill(credential.skill)];
    if (skill?.hosts.some(isAnyHost)) {
      yield [[...path, 'skill'], `"${skill.id}" has the host "*", so this secret would go to anyone`];
    }
    if (twin !== id) yield [path, `"${id}" and "${twin}" would both be read from ${variableOf(id)}`];
  }

  const owners = new Map<string, string>();
  for (const [workspace, { agents }] of Object.entries(settings.workspaces)) {
    for (const [id, agent] of Object.entries(agents)) {
      const path = ['workspaces', workspace, 'agents', id];
      for (const [index, skill] of agent.skills.entries()) {
        if (!known.includes(skill)) yield [[...path, 'skills', index], noSkill(skill)];
      }
      for (const [index, account] of (agent.service_accounts ?? []).entries()) {
        const cause = `the ServiceAccount ${account} already belongs to the agent ${owners.get(account)}`;
        if (owners.has(account)) yield [[...path, 'service_accounts', index], cause];
        owners.set(account, `"${id}" in workspace "${workspace}"`);
      }
      for (const [index, credential] of (agent.credentials ?? []).entries()) {
        const cause = `there is no credential "${credential}" (credentials has: ${declared.join(', ') || 'none'})`;
        if (!declared.includes(credential)) yield [[...path, 'credentials', index], cause];
      }
      const access = accessResolver(settings.credentials, skills)({ settings: agent });
      for (const [index, host] of (agent.tunnel_hosts ?? []).entries()) {
        const [first] = claimsOn(host, access);
        const cause = `${host} cannot be a tunnel host: ${first?.claim} ${first?.pattern}, so it must be decrypted`;
        if (first) yield [[...path, 'tunnel_hosts', index], cause];
      }
      for (const [index, host] of (agent.tcp_hosts ?? []).entries()) {
        const cause = tcpHostFault(host, access);
        if (cause) yield [[...path, 'tcp_hosts', index], cause];
      }
      for (const cause of clashes(access)) yield [[...path, 'credentials'], cause];
    }
  }
}

export function sharedHost(some: string[], others: string[]): string | undefined {
  return some.find((one) => others.some((other) => overlaps(splitPattern(one), splitPattern(other))));
}

/**
 * A header or field has one value, so two credentials cannot set it, and a credential cannot overwrite one that a gate
 * has tested.
 */
function* clashes({ credentials, skills }: AgentAccess): Generator<string> {
  for (const [index, credential] of credentials.entries()) {
    const { name, hosts } = credential;
    const shares = (other: { hosts: string[] }): boolean => sharedHost(hosts, other.hosts) !== undefined;
    const gates = skills.filter(shares).flatMap(gatesOf);

    for (const field of fieldsSetBy(credential)) {
      const isSame = (other: string): boolean => other.toLowerCase() === field.toLowerCase();
      const rival = credentials.slice(0, index).find((other) => shares(other) && fieldsSetBy(other).some(isSame));
      if (rival) yield `"${rival.name}" and "${name}" would both set ${placeInWords(field)} for the same host`;
      const gate = gates.find(({ binds, when = {} }) => [...binds, ...Object.keys(when)].some(isSame));
      if (gate) yield `"${name}" sets ${placeInWords(field)}, which the gate ${gate.matches} binds`;
    }
  }
}
