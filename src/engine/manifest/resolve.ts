/** Builds an agent's manifest from its skills and from its workspace's policies and spend rules. */
import { gatesOf, unlistedOf } from '../gate.js';
import { effectiveBands } from '../policies/bands.js';
import type { Delegation } from '../policies/delegation.js';
import { resolveCoverage } from '../policies/resolve.js';
import type { Agent } from './agent.js';
import { type Manifest, MANIFEST_VERSION } from './manifest.js';

export function resolveManifest(agent: Agent, delegation: Delegation): Manifest {
  const hosts = [...agent.hosts, ...(agent.tunnel_hosts ?? [])];
  return {
    version: MANIFEST_VERSION,
    workspace: delegation.workspace,
    agent_id: agent.id,
    hosts: [...new Set(hosts)].toSorted(),
    ...(agent.tunnel_hosts && { tunnel_hosts: agent.tunnel_hosts.toSorted() }),
    ...(agent.credentials.length > 0 && { credentials: agent.credentials }),
    ...(agent.wait_for_approval > 0 && { wait_for_approval: agent.wait_for_approval }),
    approve_new_hosts: agent.approve_new_hosts,
    skills: agent.skills.map((skill) => ({
      id: skill.id,
      hosts: skill.hosts,
      allow: skill.allow,
      refusal: skill.refusal,
      follows_host: skill.follows_host,
      unlisted: unlistedOf(skill) === 'allow' ? undefined : unlistedOf(skill),
      safe_methods: skill.safe_methods,
      free: skill.free,
      gates: gatesOf(skill).map((gate) => {
        const banded = { gate, bands: effectiveBands(gate, delegation.bands).bands };
        return { ...banded, coverage: resolveCoverage(banded, agent.id, delegation.policies, delegation.ceiling) };
      }),
    })),
    rules: delegation.rules,
  };
}
