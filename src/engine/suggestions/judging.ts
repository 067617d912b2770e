/** Judges past requests under a set of policies, with the engine that judges real ones. */
import type { Commitment } from '../policies/commitment.js';
import type { BandedGate, Policy } from '../policies/policy.js';
import { resolveGatePolicies } from '../policies/resolve.js';
import { capObjection, verdictOf } from '../policies/verdict.js';
import type { Ceiling } from '../risk.js';
import type { Example } from './examples.js';
import { usedBefore } from './usage.js';

/** Gives the commitment under which an example would go out, caps aside. */
export type Judge = (example: Example) => Commitment | undefined;

export function judgeOf(agentId: string, gates: BandedGate[], policies: Policy[], ceiling: Ceiling, now: Date): Judge {
  const coverages = new Map(
    gates.map((each) => [each.gate.key, resolveGatePolicies(each, agentId, policies, ceiling)]),
  );
  return ({ gate, bands, facts }) => {
    const verdict = verdictOf({ gate, bands, coverage: coverages.get(gate.key)!, ...facts }, now);
    return verdict.kind === 'policy' ? verdict.commitment : undefined;
  };
}

/** The examples that would go out, within the caps. Takes them oldest first. */
export function letOut(examples: Example[], judge: Judge): Set<Example> {
  const allowed = examples.flatMap((example) => {
    const commitment = judge(example);
    return commitment ? { example, commitment } : [];
  });
  const used = usedBefore(allowed.map(({ example }) => example));
  const within = allowed.filter(
    ({ example: { gate, facts }, commitment }, index) => !capObjection(gate, facts, commitment, used[index]!),
  );
  return new Set(within.map(({ example }) => example));
}

/** A policy in trial counts as on, so that what it will do is not suggested again. */
export function withTrialOn(policy: Policy, gates: BandedGate[], now: Date): Policy {
  const { terms, lapsed } = policy;
  if (terms.effect === 'exclude' || lapsed || new Date(terms.expires_at ?? 0) <= now) return policy;
  return {
    ...policy,
    terms: { ...terms, mode: 'on' },
    was_on: true,
    accepted: new Set(gates.map(({ gate }) => gate.key)),
    unconfirmed: new Set(),
  };
}
