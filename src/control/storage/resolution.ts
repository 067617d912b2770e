/**
 * Resolves a workspace's manifests, and reuses earlier results when the inputs are the same.
 *
 * Each result is cached under the hash of the arguments that it was computed from. So the cache never needs
 * invalidating, and a write need not say what it changed. The cache is in memory, so a new version of the code never
 * sees an old version's results.
 */
import { createHash } from 'node:crypto';
import { setImmediate } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { digest } from '../../engine/digest.js';
import type { Agent } from '../../engine/manifest/agent.js';
import { resolveHead, resolveTail } from '../../engine/manifest/resolve.js';
import type { CommittedGate } from '../../engine/policies/commitment.js';
import type { Delegation } from '../../engine/policies/delegation.js';
import { agentsNamedBy, type Policy, lowestRiskOf } from '../../engine/policies/policy.js';
import { exceeds } from '../../engine/risk.js';

/** How long resolving may block the event loop before it yields to other requests. */
const SLICE_MS = 5;

/** No agent has this name, so only the policies for every agent apply to it. */
const ANY_AGENT = '';

/** The shareable part of a manifest: its skills, gates and rules. Agents with the same inputs get the same object. */
export interface Tail {
  /** The hash of its text. */
  id: string;
  /** Each policy and gate where the policy is in trial, but could approve a request once it was on and accepted. */
  inTrial: { policy_id: string; gate_key: string }[];
  /** Computes the contents on first use. They are needed only to store the tail, or to compute an uncached hash. */
  contents: () => TailContents;
}

interface TailContents {
  bytes: Buffer;
  gates: CommittedGate[];
}

/** An agent's manifest. Its text is `head` followed by the tail's, and `root` is the hash of that text. */
export interface Resolved {
  agent_id: string;
  root: string;
  head: string;
  tail: Tail;
}

type TailInputs = Parameters<typeof resolveTail>;

const tails = new LRUCache<string, Omit<Tail, 'contents'>>({
  maxSize: 200_000,
  sizeCalculation: ({ inTrial }) => 4 + inTrial.length,
});
const hashes = new WeakMap<object, string>();
const roots = new LRUCache<string, string>({ max: 50_000 });

export async function resolveAll(agents: Agent[], delegation: Delegation): Promise<Resolved[]> {
  const { workspace, ceiling, bands, rules } = delegation;
  const policiesFor = policiesByAgent(delegation.policies);
  const tailsByInputs = new Map<string, Tail>();
  const resolved: Resolved[] = [];

  let sliceStart = performance.now();
  for (const agent of agents) {
    const name = policiesFor.has(agent.id) ? agent.id : ANY_AGENT;
    const inputs: TailInputs = [agent.skills, name, { ceiling, bands, rules, policies: policiesFor.get(name)! }];
    const key = hashOf(inputs);
    const tail = tailsByInputs.get(key) ?? tailOf(key, inputs);
    tailsByInputs.set(key, tail);

    const head = `${JSON.stringify(resolveHead(agent, workspace)).slice(0, -1)},`;
    resolved.push({ agent_id: agent.id, root: rootOf(head, tail), head, tail });
    if (performance.now() - sliceStart > SLICE_MS) sliceStart = await setImmediate().then(() => performance.now());
  }
  return resolved;
}

/**
 * Groups the policies by the agent that they can affect, keeping their order. An agent that no policy names uses the
 * entry for `ANY_AGENT`.
 */
function policiesByAgent(policies: Policy[]): Map<string, Policy[]> {
  const forAll: Policy[] = [];
  const byAgent = new Map([[ANY_AGENT, forAll]]);
  for (const policy of policies) {
    const named = agentsNamedBy(policy);
    for (const id of named) if (id !== null && !byAgent.has(id)) byAgent.set(id, [...forAll]);
    for (const id of named.has(null) ? byAgent.keys() : named) byAgent.get(id!)?.push(policy);
  }
  return byAgent;
}

/** Hashes plain data, sets and maps. Each object's hash is remembered by identity, so a catalog must never be changed. */
function hashOf(value: object, depth = 0): string {
  const replace = (key: string, part: unknown): unknown => {
    if (part instanceof Set || part instanceof Map) return [...part];
    // Hash the top levels separately, since agents share whole skills, policies and bundles. Inline deeper parts.
    return depth < 3 && key !== '' && typeof part === 'object' && part !== null ? [hashOf(part, depth + 1)] : part;
  };
  const hash = hashes.get(value) ?? digest(JSON.stringify(value, replace));
  hashes.set(value, hash);
  return hash;
}

function tailOf(key: string, inputs: TailInputs): Tail {
  let computed: TailContents | undefined;
  const contents = (): TailContents => {
    if (computed) return computed;
    const tail = resolveTail(...inputs);
    const bytes = Buffer.from(JSON.stringify(tail).slice(1));
    return (computed = { bytes, gates: tail.skills.flatMap(({ gates }) => gates) });
  };
  const known = tails.get(key) ?? { id: digest(contents().bytes), inTrial: contents().gates.flatMap(inTrialAt) };
  tails.set(key, known);
  return { ...known, contents };
}

function inTrialAt({ gate, bands, coverage }: CommittedGate): Tail['inTrial'] {
  return coverage.trial
    .filter(({ max_risk, limit }) => !exceeds(limit === undefined ? lowestRiskOf({ gate, bands }) : 'low', max_risk))
    .map(({ policy_id }) => ({ policy_id, gate_key: gate.key }));
}

function rootOf(head: string, tail: Tail): string {
  const key = digest(head + tail.id);
  const root = roots.get(key) ?? createHash('sha256').update(head).update(tail.contents().bytes).digest('base64url');
  roots.set(key, root);
  return root;
}
