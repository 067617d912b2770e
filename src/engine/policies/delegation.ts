/** The settings of a workspace that decide what may go out without a person. */
import type { Ceiling } from '../risk.js';
import type { Bundle } from '../rules/bundle.js';
import type { BandSetting } from './bands.js';
import type { Policy } from './policy.js';

/** What a workspace has delegated. */
export interface Delegation {
  workspace: string;
  ceiling: Ceiling;
  bands: BandSetting[];
  policies: Policy[];
  rules: Bundle | undefined;
}
