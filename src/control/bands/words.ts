/** Puts a band setting into words. */
import { money } from '../../engine/money.js';
import type { BandSetting } from '../../engine/policies/bands.js';
import { actInWords, allOf } from '../../engine/policies/words.js';
import { BAND_LEVELS } from '../../engine/risk.js';

export function bandsFor({
  currency,
  requires,
  matches,
  skill_id,
}: Pick<BandSetting, 'currency' | 'requires' | 'matches' | 'skill_id'>): string {
  return `the risk bands for ${currency ?? `${actInWords(requires)} (${matches} in ${skill_id})`}`;
}

export function bandsInWords({ currency, units, bands }: Pick<BandSetting, 'currency' | 'units' | 'bands'>): string {
  const levels = BAND_LEVELS.flatMap((level) => {
    const [edge, code] = [bands[level], currency ?? units?.currency];
    return edge === undefined || !code ? [] : `${level} risk under ${money(edge, code, units?.minor_units).display}`;
  });
  return allOf(levels) || 'no amount lowers the risk';
}
