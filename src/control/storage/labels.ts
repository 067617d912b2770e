/** Adds to records and past approvals how their skills present their fields, so that they read like the queue. */
import { z } from 'zod';
import type { Sql } from '../../db/database.js';
import { decidingFieldsOf } from '../../engine/deciding-fields.js';
import { type Gate, gatesOf } from '../../engine/gate.js';
import { labelsOf } from '../../engine/labels.js';
import { loadCatalog } from './catalog.js';
import type { RawJson } from '../responses/json.js';
import { labelsView } from '../responses/views.js';

export const labelledView = z.object({
  labels: labelsView,
  deciding_fields: z.array(z.string()).describe('The bound fields that a list shows, in order.'),
  amount_field: z.string().nullable().describe('Where its gate finds the amount, if it moves money.'),
});
type Labelled = z.infer<typeof labelledView>;

type Labeller = <Request extends { gate_key: string; bound: RawJson }>(
  requests: Request[],
) => Promise<(Request & Labelled)[]>;

function describe(gate: Gate | undefined): Labelled {
  return {
    labels: labelsOf(gate),
    deciding_fields: gate ? decidingFieldsOf(gate) : [],
    amount_field: gate?.amount?.field ?? null,
  };
}

/** A record outlives its gate. Earlier versions of the skills are read only for a gate that has changed or gone. */
async function gatesByKey(sql: Sql, workspace: string, keys: string[]): Promise<Map<string, Gate>> {
  const { skills } = await loadCatalog(sql, workspace);
  const current = new Map(skills.flatMap(gatesOf).map((gate) => [gate.key, gate]));
  const gone = keys.filter((key) => !current.has(key));
  if (gone.length === 0) return current;
  const earlier = await sql.query<{ key: string; gate: Gate }>(
    `select distinct on (key) operation->'gate'->>'key' as key, operation->'gate' as gate
     from skill_versions, json_array_elements(content->'operations') as operation
     where owner in ('', $1) and operation->'gate'->>'key' = any ($2) order by key, seq desc`,
    [workspace, gone],
  );
  return new Map([...current, ...earlier.map(({ key, gate }) => [key, gate] as const)]);
}

/** Returns a function that labels requests. It looks each gate up once, however many batches an export has. */
export function labeller(sql: Sql, workspace: string): Labeller {
  const known = new Map<string, Labelled>();
  return async (requests) => {
    // A request with no values has nothing to label, and its gate may be in no skill, so that is not searched for.
    const withValues = new Set(requests.filter(({ bound }) => bound.text !== '{}'));
    const keys = new Set([...withValues].map(({ gate_key }) => gate_key).filter((key) => !known.has(key)));
    const gates = keys.size > 0 ? await gatesByKey(sql, workspace, [...keys]) : undefined;
    for (const key of keys) known.set(key, describe(gates?.get(key)));
    return requests.map((each) => ({
      ...each,
      ...(withValues.has(each) ? known.get(each.gate_key)! : describe(undefined)),
    }));
  };
}
