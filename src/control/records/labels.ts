/** Adds to records what their skills call their fields, so that a record reads like its approval. */
import { z } from 'zod';
import type { Sql } from '../../db/database.js';
import { type Gate, gatesOf } from '../../engine/gate.js';
import { labelsOf } from '../../engine/labels.js';
import { labelsView } from '../responses/views.js';
import { loadCatalog } from '../storage/catalog.js';
import { recordView, type RecordView } from './view.js';

export const labelledRecordView = recordView.extend({
  labels: labelsView,
  amount_field: z.string().nullable().describe('Where its gate finds the amount, if it moves money.'),
});
type LabelledRecord = z.infer<typeof labelledRecordView>;

const NO_LABELS = { labels: {}, amount_field: null };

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

/** Returns a function that labels records. It looks each gate up once, however many batches an export has. */
export function labeller(sql: Sql, workspace: string): (records: RecordView[]) => Promise<LabelledRecord[]> {
  const known = new Map<string, Pick<LabelledRecord, 'labels' | 'amount_field'>>();
  return async (records) => {
    // A record with no values has nothing to label, and its gate may be in no skill, so that is not searched for.
    const withValues = new Set(records.filter(({ bound }) => bound.text !== '{}'));
    const keys = new Set([...withValues].map(({ gate_key }) => gate_key).filter((key) => !known.has(key)));
    const gates = keys.size > 0 ? await gatesByKey(sql, workspace, [...keys]) : undefined;
    for (const key of keys) {
      const gate = gates?.get(key);
      known.set(key, { labels: labelsOf(gate), amount_field: gate?.amount?.field ?? null });
    }
    return records.map((record) => ({
      ...record,
      ...(withValues.has(record) ? known.get(record.gate_key)! : NO_LABELS),
    }));
  };
}
