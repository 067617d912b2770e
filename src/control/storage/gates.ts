/** Finds the gates of a workspace that an agent has, or that a policy selects or covers. */
import { z } from 'zod';
import { type Gate, gatesOf, operationOf } from '../../engine/gate.js';
import { effectiveBands } from '../../engine/policies/bands.js';
import { type BandedGate, covers, type Policy, selects, type Terms } from '../../engine/policies/policy.js';
import type { Catalog } from './catalog.js';

export const gateReference = z.object({
  gate_key: z.string(),
  skill_id: z.string().nullable(),
  requires: z.string(),
  matches: z.string(),
  operation: z.string().describe('`matches`, and in words any `when` that tells it from other operations there.'),
});

export function referTo(gate: Gate): z.infer<typeof gateReference> {
  const { key, skill_id, requires, matches } = gate;
  return { gate_key: key, skill_id, requires, matches, operation: operationOf(gate) };
}

export function withBands(catalog: Catalog, gates: Gate[]): BandedGate[] {
  return gates.map((gate) => ({ gate, bands: effectiveBands(gate, catalog.bands).bands }));
}

/** The gates that one agent has or, if `agentId` is null, that any agent has. */
export function reachedGates(catalog: Catalog, agentId: string | null): BandedGate[] {
  const agents = catalog.agents.filter(({ id }) => id === (agentId ?? id));
  // Each agent has its own copy of a skill, but the copies share one `operations` array, so a Set removes duplicates.
  const lists = new Set(agents.flatMap(({ skills }) => skills.map(({ operations }) => operations)));
  return withBands(catalog, gatesOf({ operations: [...lists].flat() }));
}

export function selectedGates(catalog: Catalog, terms: Terms): BandedGate[] {
  return reachedGates(catalog, terms.agent_id).filter((banded) => selects(terms, banded));
}

export function coveredGates(catalog: Catalog, terms: Terms): BandedGate[] {
  return reachedGates(catalog, terms.agent_id).filter((banded) => covers(terms, banded));
}

/** The gates that were added or changed since a person last accepted the policy. It covers them only in trial. */
export function waitingGates(catalog: Catalog, policy: Pick<Policy, 'terms' | 'accepted'>): BandedGate[] {
  return coveredGates(catalog, policy.terms).filter(({ gate }) => !policy.accepted.has(gate.key));
}
