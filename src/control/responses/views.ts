/** Defines the schemas that several of the API's responses share. */
import { z } from 'zod';
import { money, type Money } from '../../engine/money.js';
import { SEVERITIES } from '../../engine/rule-finding.js';
import type { RawJson } from './json.js';

export const personView = z.object({ id: z.string(), email: z.string(), name: z.string() });
export type Person = z.infer<typeof personView>;

export const actorView = z.object({
  kind: z.enum(['person', 'key', 'operator']),
  id: z.string(),
  name: z.string(),
  email: z.string().optional(),
});
export type Actor = z.infer<typeof actorView>;

/** The answer, with status 202, to a write that takes effect only once someone else confirms it. */
export const proposedView = z.object({ proposal_id: z.string(), message: z.string() });
export type Proposed = z.infer<typeof proposedView>;

export const moneyView = z.object({
  amount: z.bigint(),
  currency: z.string(),
  minor_units: z.int(),
  display: z.string(),
});

export const findingView = z.object({
  rule_id: z.string(),
  rule_name: z.string(),
  severity: z.enum(SEVERITIES),
  message: z.string(),
});

export const fieldsView = z
  .custom<RawJson>()
  .meta({ type: 'object', description: 'Values by field name, exactly as sent.' });

export const labelsView = z.record(z.string(), z.string()).describe("What to call each of its gate's bound fields.");

export const namesView = z
  .record(z.string(), z.string())
  .describe('What the IDs among its bound values stand for, by field, where that is known.');

export interface MoneyColumns {
  amount: string | null;
  currency: string | null;
  minor_units: number | null;
}

export function moneyFrom({ amount, currency, minor_units }: MoneyColumns): Money | null {
  return amount === null || currency === null ? null : money(BigInt(amount), currency, minor_units ?? undefined);
}
