import type { z } from 'zod';
import type { Rates } from './rates.js';
import type { Spend, Sum } from './spend.js';
import type { VendorWindow } from './windows.js';

/** What was looked up for a spend. It is stored with the decision, so that a replay needs nothing else. */
export interface Joined {
  /** The best OCR confidence among its receipts. */
  receipt_confidence: number | null;
  /** By the id of the rule that asked for it. */
  windows: Record<string, VendorWindow>;
}

export type Fact = 'sum' | 'vendor' | 'mcc' | 'country';

/** What a rule's test sees. Each fact that its kind `needs` is there, and readable. */
export interface RuleInput extends Pick<Spend, 'kind' | 'at'>, Joined {
  sum: Sum;
  usd: bigint;
  mcc: string;
  country: string;
  rates: Rates;
}

type Terms<Shape extends z.ZodRawShape> = z.infer<z.ZodObject<Shape>> & { id: string };

export interface Kind<Shape extends z.ZodRawShape> {
  /** When it fires, for whoever drafts a rule. */
  meaning: string;
  /** Its keys, beside `id`, `kind`, `name` and `enabled`. Any kind with `mccs` applies to those categories alone. */
  shape: Shape;
  /** Keys that are each valid and make no sense together. */
  fault?(rule: Terms<Shape>): { field: string; cause: string } | undefined;
  needs: Fact[];
  /** True if the rule cannot fire on this spend, whatever its facts are. */
  spares?(input: Pick<RuleInput, 'kind' | 'receipt_confidence'>): boolean;
  /** Why it fires, if it does. The words hold nothing that a vendor or an agent wrote. */
  test(rule: Terms<Shape>, input: RuleInput): string | undefined;
}

export function kind<Shape extends z.ZodRawShape>(definition: Kind<Shape>): Kind<Shape> {
  return definition;
}
