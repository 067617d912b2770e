/** Builds an agent's manifest from its skills and from its workspace's policies and spend rules. */
import { enforcedPartOf, gatesOf, unlistedOf } from '../gate.js';
import { effectiveBands } from '../policies/bands.js';
import type { Delegation } from '../policies/delegation.js';
import { resolveGatePolicies } from '../policies/resolve.js';
import type { Agent, CarriedSkill } from './agent.js';
import { type Manifest, MANIFEST_VERSION } from './manifest.js';

export function resolveManifest(agent: Agent, delegation: Delegation): Manifest {
  return { ...resolveHead(agent, delegation.workspace), ...resolveTail(agent.skills, agent.id, delegation) };
}

/** The part of a manifest that is the agent's own. */
export function resolveHead(agent: Agent, workspace: string): Omit<Manifest, 'skills' | 'rules'> {
  const hosts = [...agent.hosts, ...(agent.tunnel_hosts ?? []), ...(agent.tcp_hosts ?? [])];
  return {
    version: MANIFEST_VERSION,
    workspace,
    agent_id: agent.id,
    hosts: [...new Set(hosts)].toSorted(),
    ...(agent.tunnel_hosts && { tunnel_hosts: agent.tunnel_hosts.toSorted() }),
    ...(agent.tcp_hosts && { tcp_hosts: agent.tcp_hosts.toSorted() }),
    ...(agent.credentials.length > 0 && { credentials: agent.credentials }),
    ...(agent.wait_for_approval > 0 && { wait_for_approval: agent.wait_for_approval }),
    approve_new_hosts: agent.approve_new_hosts,
  };
}

/** The rest, which is the same for agents that have the same skills and policies. */
export function resolveTail(
  skills: CarriedSkill[],
  agentId: string,
  delegation: Omit<Delegation, 'workspace'>,
): Pick<Manifest, 'skills' | 'rules'> {
  return {
    skills: skills.map((skill) => ({
      id: skill.id,
      hosts: skill.hosts,
      host_groups: skill.host_groups,
      allow: skill.allow,
      refusal: skill.refusal,
      follows_host: skill.follows_host,
      unlisted: unlistedOf(skill) === 'allow' ? undefined : unlistedOf(skill),
      safe_methods: skill.safe_methods,
      unlisted_headers: skill.unlisted_headers,
      free: skill.free,
      graphql_names: skill.graphql_names,
      token_paths: skill.token_paths,
      gates: gatesOf(skill).map((gate) => {
        const banded = { gate: enforcedPartOf(gate), bands: effectiveBands(gate, delegation.bands).bands };
        return { ...banded, coverage: resolveGatePolicies(banded, agentId, delegation.policies, delegation.ceiling) };
      }),
    })),
    rules: delegation.rules,
  };
}
