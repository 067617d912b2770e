/** What the configuration names must exist, and must be claimed once. */
import type { Skill } from '../engine/gate.js';
import type { Settings } from './schema.js';

export interface Misreference {
  path: (string | number)[];
  cause: string;
}

export function referenceFaults({ workspaces }: Settings, skills: Skill[], skillsDir: string): Misreference[] {
  const faults: Misreference[] = [];
  const known = skills.map(({ id }) => id);
  const owners = new Map<string, string>();

  for (const [workspace, { agents }] of Object.entries(workspaces)) {
    for (const [id, agent] of Object.entries(agents)) {
      const check = (key: 'skills' | 'service_accounts', causeOf: (item: string) => string | undefined): void => {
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
      check('service_accounts', (account) => {
        const owner = owners.get(account);
        owners.set(account, `"${id}" in workspace "${workspace}"`);
        return owner && `the ServiceAccount ${account} already belongs to the agent ${owner}`;
      });
    }
  }
  return faults;
}
