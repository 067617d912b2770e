import { Histogram } from 'prom-client';
import type { Settings } from '../config/schema.js';
import type { Database } from '../db/database.js';
import type { Ledger } from '../protocol/ledger.js';
import type { SingleSignOn } from './auth/sso-provider.js';
import type { TokenReview } from './auth/token-review.js';
import type { Tokens } from './auth/turn-tokens.js';
import type { Manifests } from './storage/manifests.js';

/** What every part of control works with. */
export interface Context {
  database: Database;
  ledger: Ledger;
  tokens: Tokens;
  manifests: Manifests;
  metrics: ControlMetrics;
  /** Replaced at each reload. It holds a key, so it is kept here and not in the store. */
  draftingModel?: DraftingModel | undefined;
  /** Replaced when the operator's files are read again. */
  sso?: SingleSignOn | undefined;
  /** Only while the operator's files map a ServiceAccount. */
  tokenReview?: TokenReview | undefined;
  /** Where people reach control, with no trailing slash. */
  publicUrl: () => string;
  /** Tells the proxy in this process, if there is one, that what it has cached may no longer hold. */
  changed: () => void;
  /** The proxy in this process, if there is one. */
  ownProxy: () => Promise<{ port: number; ca_bundle: string } | 'starting' | undefined>;
}

export type DraftingModel = NonNullable<Settings['rule_drafts']> & { key: string | undefined };

export interface ControlMetrics {
  approvalWait: Histogram;
  ledgerBatchSize: Histogram;
}
