/** Reports the most money that a policy could approve in one request and in one day. */
import { z } from 'zod';
import { money } from '../../engine/money.js';
import { exposureOf } from '../../engine/policies/exposure.js';
import type { Terms } from '../../engine/policies/policy.js';
import { moneyView } from '../responses/views.js';
import type { Catalog } from '../storage/catalog.js';
import { coveredGates } from '../storage/gates.js';

export const exposureView = z
  .array(z.object({ currency: z.string(), request: moneyView.nullable(), day: moneyView.nullable() }))
  .describe(
    "The most it could let out in one request and in a day, under today's bands and ceiling. Null is no limit.",
  );

export function viewExposure(catalog: Catalog, terms: Terms): z.infer<typeof exposureView> {
  return exposureOf(terms, coveredGates(catalog, terms), catalog.ceiling).map(({ currency, request, day }) => ({
    currency,
    request: request === null ? null : money(request, currency),
    day: day === null ? null : money(day, currency),
  }));
}
