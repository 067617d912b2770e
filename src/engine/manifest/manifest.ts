/** Defines the manifest, serialises and verifies it, and narrows it when a turn token is refreshed. */
import { digest, digestOf } from '../digest.js';
import type { Unlisted } from '../gate.js';
import { intersectPatterns } from '../network/hosts.js';
import type { CommittedGate, GatePolicies } from '../policies/commitment.js';
import type { Bundle } from '../rules/bundle.js';
import type { CarriedSkill } from './agent.js';
import type { Credential } from './credentials.js';

export interface ManifestSkill extends Pick<
  CarriedSkill,
  | 'id'
  | 'hosts'
  | 'host_groups'
  | 'follows_host'
  | 'allow'
  | 'refusal'
  | 'safe_methods'
  | 'unlisted_headers'
  | 'graphql_names'
  | 'token_paths'
  | 'free'
> {
  /** Absent unless the skill is closed. */
  unlisted?: Unlisted | undefined;
  gates: CommittedGate[];
}

/** Increase this when an existing key changes its meaning. src/protocol/manifest.ts detects new keys without it. */
export const MANIFEST_VERSION = 1;

/** Everything that decides one agent's requests, as control resolved it. */
export interface Manifest {
  /** Absent from manifests that were stored under database schema 8. */
  version?: number;
  workspace: string;
  agent_id: string;
  hosts: string[];
  /** The subset of `hosts` whose traffic is not decrypted. */
  tunnel_hosts?: string[] | undefined;
  /** The subset of `hosts`, each with a port, that a CONNECT reaches with any protocol. */
  tcp_hosts?: string[] | undefined;
  credentials?: Credential[] | undefined;
  /** In seconds. */
  wait_for_approval?: number;
  approve_new_hosts: boolean;
  /** The id of a learning run's key, in that key's manifest alone. A host outside `hosts` then asks a person. */
  learning?: string | undefined;
  /** Set in what a proxy is given while the agent is suspended. No turn stores such a manifest. */
  suspended?: true;
  skills: ManifestSkill[];
  rules?: Bundle | undefined;
}

/**
 * Serialises a manifest. It is stored and sent as this text, so its root is the hash of the exact bytes that a proxy
 * receives.
 */
export function seal(manifest: Manifest): { root: string; text: string } {
  const text = JSON.stringify(manifest);
  return { root: digest(text), text };
}

export function unseal(root: string, text: string): Manifest {
  if (digest(text) !== root) throw new Error(`the manifest does not hash to its root, ${root}`);
  return JSON.parse(text) as Manifest;
}

export function committedGates(manifest: Manifest): CommittedGate[] {
  return manifest.skills.flatMap((skill) => skill.gates);
}

/**
 * The manifest that a refreshed turn gets. It has today's gates and rules, but only those hosts, credentials and
 * policies that the turn began with and that still apply today.
 */
export function narrow(turn: Manifest, today: Manifest): Manifest {
  const before = new Map(committedGates(turn).map(({ gate, coverage }) => [gate.key, coverage]));

  const narrowGate = (committed: CommittedGate): CommittedGate => {
    const { live = [], gap } = before.get(committed.gate.key) ?? {};
    const kept = committed.coverage.live.filter(({ hash }) => live.some((held) => held.hash === hash));
    const withdrawn = kept.length < live.length || gap === 'policy_withdrawn';
    const coverage: GatePolicies = { ...committed.coverage, live: kept, ...(withdrawn && { gap: 'policy_withdrawn' }) };
    return { ...committed, coverage };
  };

  return {
    ...today,
    hosts: intersectPatterns(turn.hosts, today.hosts),
    ...(today.tunnel_hosts && { tunnel_hosts: intersectPatterns(turn.tunnel_hosts ?? [], today.tunnel_hosts) }),
    ...(today.tcp_hosts && { tcp_hosts: intersectPatterns(turn.tcp_hosts ?? [], today.tcp_hosts) }),
    credentials: today.credentials?.filter((each) => turn.credentials?.map(digestOf).includes(digestOf(each))),
    skills: today.skills.map((skill) => ({ ...skill, gates: skill.gates.map(narrowGate) })),
  };
}
