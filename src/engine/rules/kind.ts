/** The interface that each kind of spend rule implements. The kinds are in kinds/, one to a file. */
import type { z } from 'zod';
import type { Rates } from './rates.js';
import type { Spend, Sum } from './spend.js';
import type { VendorWindow } from './windows.js';

/** The data that was looked up for a spend. It is stored with the decision, so that a replay needs nothing else. */
export interface Joined {
  /** The highest OCR confidence among the spend's receipts. */
  receipt_confidence: number | null;
  /** The vendor's payments in each rule's time window, by rule id. */
  windows: Record<string, VendorWindow>;
}

export type Fact = 'sum' | 'vendor' | 'mcc' | 'country';

/** The input to a rule's `test`. Each fact that the kind `needs` is present and readable. */
export interface RuleInput extends Pick<Spend, 'kind' | 'at'>, Joined {
  sum: Sum;
  usd: bigint;
  mcc: string;
  country: string;
  rates: Rates;
}

type Terms<Shape extends z.ZodRawShape> = z.infer<z.ZodObject<Shape>> & { id: string };

export interface Kind<Shape extends z.ZodRawShape> {
  /** Describes when the rule fires, for whoever drafts one. */
  meaning: string;
  /**
   * The rule's keys, apart from `id`, `kind`, `name` and `enabled`. A rule with `mccs` applies only to those merchant
   * categories.
   */
  shape: Shape;
  /** Reports keys that are each valid but make no sense together. */
  fault?(rule: Terms<Shape>): { field: string; cause: string } | undefined;
  needs: Fact[];
  /** True if the rule cannot fire on this spend, whatever its facts are. */
  spares?(input: Pick<RuleInput, 'kind' | 'receipt_confidence'>): boolean;
  /** Returns the reason if the rule fires. The reason must not include any text that a vendor or an agent wrote. */
  test(rule: Terms<Shape>, input: RuleInput): string | undefined;
}

export function kind<Shape extends z.ZodRawShape>(definition: Kind<Shape>): Kind<Shape> {
  return definition;
}
