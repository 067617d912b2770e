import { gatesOf, type Skill, unlistedOf } from '../gate.js';
import { type BandSetting, effectiveBands } from '../policies/bands.js';
import type { Policy } from '../policies/policy.js';
import { resolveCoverage } from '../policies/resolve.js';
import type { Ceiling } from '../risk.js';
import type { Bundle } from '../rules/bundle.js';
import type { Credential } from './credentials.js';
import type { Manifest } from './manifest.js';

export interface CarriedSkill extends Skill {
  /** Set if the agent was not given the skill, but can reach its hosts. It has a skill of its own for `except`. */
  follows_host?: { except: string[] } | undefined;
}

export interface Agent {
  id: string;
  skills: CarriedSkill[];
  /** Its own, and those of the skills that it binds. */
  hosts: string[];
  tunnel_hosts?: string[] | undefined;
  credentials: Credential[];
  /** In seconds. */
  wait_for_approval: number;
  approve_new_hosts: boolean;
}

/** What a workspace has delegated. */
export interface Delegation {
  workspace: string;
  ceiling: Ceiling;
  bands: BandSetting[];
  policies: Policy[];
  rules: Bundle | undefined;
}

export function resolveManifest(agent: Agent, delegation: Delegation): Manifest {
  const hosts = [...agent.hosts, ...(agent.tunnel_hosts ?? [])];
  return {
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
