/** The settings of a workspace that decide which requests may be approved without a person. */
import type { Ceiling } from '../risk.js';
import type { Bundle } from '../rules/bundle.js';
import type { BandSetting } from './bands.js';
import type { Policy } from './policy.js';

/** A workspace's settings for automatic approval. */
export interface Delegation {
  workspace: string;
  ceiling: Ceiling;
  bands: BandSetting[];
  policies: Policy[];
  rules: Bundle | undefined;
}
