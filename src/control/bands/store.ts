/** Validates a workspace's band settings, and stores them. */
import { one } from '../../db/database.js';
import type { Gate } from '../../engine/gate.js';
import { newId } from '../../engine/ids.js';
import { type BandSetting, inUnitsOf } from '../../engine/policies/bands.js';
import { BAND_LEVELS, bandFault, type Bands, type Risk } from '../../engine/risk.js';
import { floorFault } from '../policies/limit.js';
import { invalid } from '../responses/errors.js';
import type { Change } from '../storage/audited.js';
import type { Catalog } from '../storage/catalog.js';
import { reachedGates } from '../storage/gates.js';

/** `bands` must be in the gate's own units. */
function requireUnderFloor(gate: Gate, bands: Bands): void {
  for (const level of BAND_LEVELS) {
    const fault = floorFault(gate, level, bands[level] ?? 0);
    if (fault) throw invalid(`bands.${level}`, fault);
  }
}

function requireSound(bands: Bands, base: Risk): void {
  const fault = bandFault(bands, base);
  if (fault) throw invalid(`bands.${fault.level}`, fault.cause);
}

export async function writeSetting(
  { sql, workspace, audit }: Change,
  setting: Omit<BandSetting, 'id' | 'lapsed'>,
): Promise<string> {
  const { currency, skill_id, requires, matches, bands, units } = setting;
  const { id } = await one(
    sql.query<{ id: string }>(
      `insert into band_settings (id, workspace, currency, skill_id, requires, matches, bands, units)
       values ($1, $2, $3, $4, $5, $6, $7, $8)
       on conflict (workspace, currency, skill_id, requires, matches)
       do update set bands = excluded.bands, units = excluded.units, lapsed = false returning id`,
      [
        newId('bnd'),
        workspace,
        currency,
        skill_id,
        requires,
        matches,
        JSON.stringify(bands),
        units && JSON.stringify(units),
      ],
    ),
  );
  await audit('bands.set', id, setting);
  return id;
}

/** Builds the setting for one operation. Throws if the bands are not valid for it. */
export function operationSetting(gate: Gate, bands: Bands): Omit<BandSetting, 'id' | 'lapsed'> {
  requireSound(bands, gate.risk);
  requireUnderFloor(gate, bands);
  return {
    currency: null,
    skill_id: gate.skill_id,
    requires: gate.requires,
    matches: gate.matches,
    bands,
    units: gate.amount ? { currency: gate.amount.currency, minor_units: gate.amount.minor_units } : null,
  };
}

export function setCurrencyBands(changing: Change, catalog: Catalog, currency: string, bands: Bands): Promise<string> {
  requireSound(bands, 'high');
  for (const { gate } of reachedGates(catalog, null)) {
    if (gate.amount?.currency === currency) requireUnderFloor(gate, inUnitsOf(gate, bands));
  }
  return writeSetting(changing, { currency, skill_id: null, requires: null, matches: null, bands, units: null });
}
