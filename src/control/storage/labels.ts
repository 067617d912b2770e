/** Adds to records and past approvals how their skills present their fields, so that they read like the queue. */
import { z } from 'zod';
import type { Sql } from '../../db/database.js';
import { decidingFieldsOf } from '../../engine/deciding-fields.js';
import type { Gate } from '../../engine/gate.js';
import { labelsOf } from '../../engine/labels.js';
import type { RawJson } from '../responses/json.js';
import { labelsView } from '../responses/views.js';
import { operationsByKey } from './operations.js';

export const labelledView = z.object({
  labels: labelsView,
  deciding_fields: z.array(z.string()).describe('The bound fields that a list shows, in order.'),
  amount_field: z.string().nullable().describe('Where its gate finds the amount, if it moves money.'),
});
type Labelled = z.infer<typeof labelledView>;

type Labeller = <Request extends { gate_key: string; bound: RawJson }>(
  requests: Request[],
) => Promise<(Request & Labelled)[]>;

function describe(gate?: Gate | null): Labelled {
  return {
    labels: labelsOf(gate),
    deciding_fields: gate ? decidingFieldsOf(gate) : [],
    amount_field: gate?.amount?.field ?? null,
  };
}

/** Returns a function that labels requests. It looks each gate up once, however many batches an export has. */
export function labeller(sql: Sql, workspace: string): Labeller {
  const known = new Map<string, Labelled>();
  return async (requests) => {
    // A request with no values has nothing to label, and its gate may be in no skill, so that is not searched for.
    const withValues = new Set(requests.filter(({ bound }) => bound.text !== '{}'));
    const keys = new Set([...withValues].map(({ gate_key }) => gate_key).filter((key) => !known.has(key)));
    const operations = await operationsByKey(sql, workspace, [...keys]);
    for (const key of keys) known.set(key, describe(operations.get(key)?.gate));
    return requests.map((each) => ({
      ...each,
      ...(withValues.has(each) ? known.get(each.gate_key)! : describe()),
    }));
  };
}
