/**
 * Resolves a workspace's manifests, and does the work only for inputs that it has not seen before.
 *
 * Each result is cached under the hash of the very arguments that it was computed from. So nothing is ever invalidated,
 * and no write has to say what it touched. The cache is in memory, so it never outlives the code that filled it.
 */
import { createHash } from 'node:crypto';
import { setImmediate } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { digest } from '../../engine/digest.js';
import type { Agent } from '../../engine/manifest/agent.js';
import { resolveHead, resolveTail } from '../../engine/manifest/resolve.js';
import type { CommittedGate } from '../../engine/policies/commitment.js';
import type { Delegation } from '../../engine/policies/delegation.js';
import { agentsNamedBy, type Policy, reachOf } from '../../engine/policies/policy.js';
import { exceeds } from '../../engine/risk.js';

/** How long resolving may keep the event loop from other requests. */
const SLICE_MS = 5;

/** No agent has this name, so only the policies for every agent apply to it. */
const ANY_AGENT = '';

/** A manifest's skills, gates and rules. Agents that are alike get the same object. */
export interface Tail {
  /** The hash of its text. */
  id: string;
  /** Each gate that a policy has in trial, and could let a request through once it was on and accepted. */
  inTrial: { policy_id: string; gate_key: string }[];
  /** Resolves it, unless that has been done. Only a tail that must be stored needs this. */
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
const roots = new LRUCache<string, string>({ max: 50_000 });

export async function resolveAll(agents: Agent[], delegation: Delegation): Promise<Resolved[]> {
  const { workspace, ceiling, bands, rules } = delegation;
  const policiesFor = policiesByAgent(delegation.policies);
  const keyOf = inputHasher();
  const alike = new Map<string, Tail>();
  const resolved: Resolved[] = [];

  let sliceStart = performance.now();
  for (const agent of agents) {
    const name = policiesFor.has(agent.id) ? agent.id : ANY_AGENT;
    const inputs: TailInputs = [agent.skills, name, { ceiling, bands, rules, policies: policiesFor.get(name)! }];
    const key = keyOf(inputs);
    const tail = alike.get(key) ?? tailOf(key, inputs);
    alike.set(key, tail);

    const head = `${JSON.stringify(resolveHead(agent, workspace)).slice(0, -1)},`;
    resolved.push({ agent_id: agent.id, root: rootOf(head, tail), head, tail });
    if (performance.now() - sliceStart > SLICE_MS) sliceStart = await setImmediate().then(() => performance.now());
  }
  return resolved;
}

/** The policies that can bear on each agent that a policy names, and on any other, in their own order. */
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

/** Hashes plain data, sets and maps. An array or an object that it meets again costs it nothing, so none may change meanwhile. */
function inputHasher(): (value: object) => string {
  const seen = new Map<object, string>();
  const hashOf = (value: object, depth: number): string => {
    let hash = seen.get(value);
    if (hash === undefined) {
      const replace = (key: string, part: unknown): unknown => {
        if (part instanceof Set || part instanceof Map) return [...part];
        // Agents share whole skills, policies and bundles, which are all near the top. Deeper parts are written out.
        return depth < 3 && key !== '' && typeof part === 'object' && part !== null ? [hashOf(part, depth + 1)] : part;
      };
      hash = digest(JSON.stringify(value, replace));
      seen.set(value, hash);
    }
    return hash;
  };
  return (value) => hashOf(value, 0);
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
    .filter(({ max_risk, limit }) => !exceeds(limit === undefined ? reachOf({ gate, bands }) : 'low', max_risk))
    .map(({ policy_id }) => ({ policy_id, gate_key: gate.key }));
}

function rootOf(head: string, tail: Tail): string {
  const key = digest(head + tail.id);
  const root = roots.get(key) ?? createHash('sha256').update(head).update(tail.contents().bytes).digest('base64url');
  roots.set(key, root);
  return root;
}
