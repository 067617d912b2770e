/** Works out which amounts count as low or medium risk at a gate, from the skill's bands and the workspace's. */
import type { AmountDeclaration, Gate } from '../gate.js';
import { rescale, standardMinorUnits } from '../money.js';
import { BAND_LEVELS, type Bands, exceeds, floorAbove } from '../risk.js';

/**
 * Bands that a workspace has set. Bands for a currency are in its ISO 4217 minor units. Bands for one operation are in
 * the units of that operation's amount.
 */
export interface BandSetting {
  id: string;
  currency: string | null;
  skill_id: string | null;
  requires: string | null;
  matches: string | null;
  bands: Bands;
  /** The operation's currency and units when its bands were set. The skill may have changed them since. */
  units: Pick<AmountDeclaration, 'currency' | 'minor_units'> | null;
  /** True if the skill that it was set for was removed. A skill that has the same name now may be a different one. */
  lapsed: boolean;
}

export interface EffectiveBands {
  bands: Bands;
  source: 'operation' | 'currency' | 'skill';
  held_at_floor: boolean;
}

export function isForOperation(setting: Pick<BandSetting, 'skill_id' | 'requires' | 'matches'>, gate: Gate): boolean {
  return setting.skill_id === gate.skill_id && setting.requires === gate.requires && setting.matches === gate.matches;
}

/** Bands are never converted between currencies, so an operation's setting stops applying if its currency changes. */
export function isSettingOf(setting: BandSetting, gate: Gate): boolean {
  return isForOperation(setting, gate) && setting.units?.currency === gate.amount?.currency;
}

/**
 * Converts bands to a gate's units, and keeps only the levels below the gate's base risk. `from` is the input's number
 * of decimal places, and defaults to the currency's in ISO 4217.
 */
export function inUnitsOf(gate: Gate, bands: Bands, from?: number): Bands {
  if (!gate.amount) return {};
  const { currency, minor_units } = gate.amount;
  const convert = (band: number): number =>
    Math.min(
      Number(rescale(BigInt(band), from ?? standardMinorUnits(currency), minor_units, 'down')),
      Number.MAX_SAFE_INTEGER,
    );
  return mapBands(gate, bands, convert);
}

/**
 * Uses the operation's setting, or else the currency's, or else the skill's own bands. It does not merge them, except
 * that a lapsed setting can only make the currency's bands stricter.
 */
export function effectiveBands(gate: Gate, settings: BandSetting[]): EffectiveBands {
  if (!gate.amount) return { bands: {}, source: 'skill', held_at_floor: false };
  const forOperation = settings.find((setting) => isSettingOf(setting, gate));
  const forCurrency = settings.find((setting) => setting.currency === gate.amount?.currency);
  const setting = forOperation ?? forCurrency;
  const bandsOf = (each?: BandSetting): Bands =>
    each ? inUnitsOf(gate, each.bands, each.units?.minor_units) : (gate.bands ?? {});
  const wanted = setting?.lapsed ? stricter(bandsOf(setting), bandsOf(forCurrency)) : bandsOf(setting);

  // A setting was checked against the floor when it was written, but the skill's floor may have moved since.
  const bands = mapBands(gate, wanted, (band, level) => Math.min(band, floorAbove(level, gate.floor)));
  return {
    bands,
    source: forOperation ? 'operation' : forCurrency ? 'currency' : 'skill',
    held_at_floor: BAND_LEVELS.some((level) => (bands[level] ?? Infinity) < (wanted[level] ?? 0)),
  };
}

/** Combines two sets of bands, so that each amount gets the higher of its two risks. */
function stricter(first: Bands, second: Bands): Bands {
  const low = Math.min(first.low ?? 0, second.low ?? 0);
  const medium = Math.min(first.medium ?? first.low ?? 0, second.medium ?? second.low ?? 0);
  return { ...(low > 0 && { low }), ...(medium > low && { medium }) };
}

function mapBands(gate: Gate, bands: Bands, change: (band: number, level: keyof Bands) => number): Bands {
  const changed: Bands = {};
  for (const level of BAND_LEVELS) {
    const band = bands[level];
    if (band !== undefined && exceeds(gate.risk, level)) changed[level] = change(band, level);
  }
  return changed;
}
