/** What the configuration names must exist, and must be claimed once. */
import { gatesOf, type Skill } from '../engine/gate.js';
import { overlaps, splitPattern } from '../engine/hosts.js';
import type { Settings } from './schema.js';

export interface Misreference {
  path: (string | number)[];
  cause: string;
}

function tunnelFault(host: string, skills: Skill[], what: string): string | undefined {
  for (const { id, hosts } of skills) {
    const shared = hosts.find((each) => overlaps(splitPattern(host), splitPattern(each)));
    if (shared)
      return `${host} cannot be a tunnel host: the skill "${id}" has ${what} for ${shared}, so it must be decrypted`;
  }
  return undefined;
}

export function referenceFaults({ workspaces }: Settings, skills: Skill[], skillsDir: string): Misreference[] {
  const faults: Misreference[] = [];
  const known = skills.map(({ id }) => id);
  const owners = new Map<string, string>();

  for (const [workspace, { agents }] of Object.entries(workspaces)) {
    for (const [id, agent] of Object.entries(agents)) {
      const check = (
        key: 'skills' | 'tunnel_hosts' | 'service_accounts',
        causeOf: (item: string) => string | undefined,
      ): void => {
        for (const [index, item] of (agent[key] ?? []).entries()) {
          const cause = causeOf(item);
          if (cause) faults.push({ path: ['workspaces', workspace, 'agents', id, key, index], cause });
        }
      };
      check('skills', (skill) =>
        known.includes(skill)
          ? undefined
          : `there is no skill "${skill}" in ${skillsDir} (it has: ${known.join(', ') || 'none'})`,
      );
      check('tunnel_hosts', (host) => {
        const gated = skills.filter((skill) => agent.skills.includes(skill.id) && gatesOf(skill).length > 0);
        return tunnelFault(host, gated, 'gates');
      });
      check('service_accounts', (account) => {
        const owner = owners.get(account);
        owners.set(account, `"${id}" in workspace "${workspace}"`);
        return owner && `the ServiceAccount ${account} already belongs to the agent ${owner}`;
      });
    }
  }
  return faults;
}
