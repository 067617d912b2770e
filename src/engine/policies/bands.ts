/** Works out which amounts count as low or medium risk at a gate, from the skill's bands and the workspace's. */
import type { AmountDeclaration, Gate } from '../gate.js';
import { rescale, standardMinorUnits } from '../money.js';
import { BAND_LEVELS, type Bands, exceeds, floorAbove } from '../risk.js';

/** A workspace's own bands: for a currency, in its ISO 4217 minor units, or for one operation, in its amount's. */
export interface BandSetting {
  id: string;
  currency: string | null;
  skill_id: string | null;
  requires: string | null;
  matches: string | null;
  bands: Bands;
  /** What an operation counted in when its bands were set. Its skill may have changed that since. */
  units: Pick<AmountDeclaration, 'currency' | 'minor_units'> | null;
  /** The skill that it was set for was removed, so the one that has that name now may be another. */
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

/** Bands are never converted, so an operation's say nothing once it has moved to another currency. */
export function isSettingOf(setting: BandSetting, gate: Gate): boolean {
  return isForOperation(setting, gate) && setting.units?.currency === gate.amount?.currency;
}

/** Bands in a gate's own units, for the levels below its base risk. They come in ISO 4217 units unless `from` says. */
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

/** The operation's setting, else its currency's, else the skill's own. Each replaces the bands whole. */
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

/** Bands that give each amount the higher of its two risks. */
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
