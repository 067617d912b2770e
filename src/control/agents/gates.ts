import { z } from 'zod';
import { type Gate, gatesOf } from '../../engine/gate.js';
import { effectiveBands } from '../../engine/policies/bands.js';
import type { BandedGate } from '../../engine/policies/policy.js';
import type { Catalog } from '../workspace/catalog.js';

export const gateReference = z.object({
  gate_key: z.string(),
  skill_id: z.string().nullable(),
  requires: z.string(),
  matches: z.string(),
});

export function referTo({ key, skill_id, requires, matches }: Gate): z.infer<typeof gateReference> {
  return { gate_key: key, skill_id, requires, matches };
}

export function withBands(catalog: Catalog, gates: Gate[]): BandedGate[] {
  return gates.map((gate) => ({ gate, bands: effectiveBands(gate, catalog.bands).bands }));
}

/** The gates that one agent has, or with null that any agent has. */
export function reachedGates(catalog: Catalog, agentId: string | null): BandedGate[] {
  const agents = catalog.agents.filter(({ id }) => id === (agentId ?? id));
  return withBands(catalog, [...new Set(agents.flatMap(({ skills }) => skills))].flatMap(gatesOf));
}
