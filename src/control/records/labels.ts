/** Adds to records what their skills call their fields, so that a record reads like its approval. */
import { z } from 'zod';
import type { Sql } from '../../db/database.js';
import { type Gate, gatesOf } from '../../engine/gate.js';
import { labelOf } from '../../engine/labels.js';
import { BATCH_COPY, BATCH_SIZE } from '../../engine/request/fields.js';
import { loadCatalog } from '../storage/catalog.js';
import { recordView, type RecordView } from './view.js';

export const labelledRecordView = recordView.extend({
  labels: z.record(z.string(), z.string()).describe("What to call each of its gate's bound fields."),
  amount_field: z.string().nullable().describe('Where its gate finds the amount, if it moves money.'),
});
type LabelledRecord = z.infer<typeof labelledRecordView>;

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

export async function labelled(sql: Sql, workspace: string, records: RecordView[]): Promise<LabelledRecord[]> {
  // A gate on a whole host is in no skill and binds nothing, so it is not searched for.
  const keys = records.flatMap(({ gate_key, bound }) => (bound.text === '{}' ? [] : gate_key));
  const gates = await gatesByKey(sql, workspace, keys);
  return records.map((record) => {
    const gate = gates.get(record.gate_key);
    const labels = gate
      ? [...gate.binds, BATCH_SIZE, BATCH_COPY].map((field) => [field, labelOf(gate, field)] as const)
      : [];
    return { ...record, labels: Object.fromEntries(labels), amount_field: gate?.amount?.field ?? null };
  });
}
