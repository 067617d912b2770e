/** The types and data hooks that the spend rule pages share. */
import type { bundleView, ruleSettingsView } from '../../control/rules/bundles.js';
import type { decisionView } from '../../control/rules/decision.js';
import type { previewView, replayView } from '../../control/rules/replay.js';
import type { Rule } from '../../engine/rules/bundle.js';
import { at } from '../api/client.js';
import { type Loading, useGet } from '../api/hooks.js';
import type { View } from '../api/wire.js';

export type { Rule };
export type Bundle = Omit<View<typeof bundleView>, 'rules'> & { rules: Rule[] };
export type Settings = View<typeof ruleSettingsView>;
export type Decision = View<typeof decisionView>;
export type Replay = View<typeof replayView>;
export type Preview = View<typeof previewView>;

export function useSettings(): Loading<Settings> {
  return useGet('/v1/rule-settings', { live: true, fresh: true });
}

export function useBundle(version: string | null): Loading<Bundle> {
  return useGet(version === null ? null : at`/v1/rule-bundles/${version}`);
}
