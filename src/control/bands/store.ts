/** Validates a workspace's band settings, and stores them. */
import type { z } from 'zod';
import { template } from '../../config/skills/approval-block.js';
import { name, strict } from '../../config/value-schemas.js';
import { one } from '../../db/database.js';
import { type Gate, gatesOf } from '../../engine/gate.js';
import { newId } from '../../engine/ids.js';
import { currencyCode } from '../../engine/money.js';
import { type BandSetting, inUnitsOf, isForOperation, isSettingOf } from '../../engine/policies/bands.js';
import { BAND_LEVELS, bandFault, type Bands, type Risk } from '../../engine/risk.js';
import { floorFault } from '../policies/limit.js';
import { aboveZero } from '../policies/terms.js';
import { requireCurrency } from '../policies/validation.js';
import { invalid } from '../responses/errors.js';
import { requireCurrent, versionRead } from '../responses/version.js';
import type { Change } from '../storage/audited.js';
import { type Catalog, loadCatalog } from '../storage/catalog.js';
import { reachedGates } from '../storage/gates.js';
import { showSetting, versionOfSetting } from './view.js';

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

async function writeSetting(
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
function operationSetting(gate: Gate, bands: Bands): Omit<BandSetting, 'id' | 'lapsed'> {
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

function currencySetting(catalog: Catalog, currency: string, bands: Bands): Omit<BandSetting, 'id' | 'lapsed'> {
  requireSound(bands, 'high');
  for (const { gate } of reachedGates(catalog, null)) {
    if (gate.amount?.currency === currency) requireUnderFloor(gate, inUnitsOf(gate, bands));
  }
  return { currency, skill_id: null, requires: null, matches: null, bands, units: null };
}

export const writtenBands = strict({
  currency: currencyCode.nullish(),
  skill_id: name.nullish(),
  requires: name.nullish(),
  matches: template.nullish(),
  bands: strict({ low: aboveZero.optional(), medium: aboveZero.optional() }),
  version: versionRead.nullable().describe('The version of the setting that was read, or null if there was none.'),
});
export type WrittenBands = z.infer<typeof writtenBands>;

/** Returns the setting's id. */
export async function setBands(changing: Change, body: WrittenBands): Promise<string> {
  return writeSetting(changing, settingFrom(await loadCatalog(changing.sql, changing.workspace), body));
}

/** Builds the setting that would be stored. Throws if it is not valid. */
export function settingFrom(catalog: Catalog, body: WrittenBands): Omit<BandSetting, 'id' | 'lapsed'> {
  const { currency, skill_id = null, requires = null, matches = null, bands, version } = body;
  const operation = { skill_id, requires, matches };
  const parts = Object.values(operation).filter((part) => part !== null).length;
  if (parts !== (currency ? 0 : 3))
    throw invalid('currency', 'give either a currency, or skill_id, requires and matches');
  if (currency) {
    requireCurrency(catalog, 'currency', currency);
    requireCurrent('setting', versionOfSetting(catalog.bands.find((each) => each.currency === currency)), version);
    return currencySetting(catalog, currency, bands);
  }
  const gate = catalog.skills.flatMap(gatesOf).find((each) => isForOperation(operation, each));
  if (!gate?.amount)
    throw invalid(
      'matches',
      `the skill "${skill_id}" has no gate ${matches} that requires ${requires} and has an amount`,
    );
  requireCurrent('setting', versionOfSetting(catalog.bands.find((each) => isSettingOf(each, gate))), version);
  return operationSetting(gate, bands);
}

export async function deleteBands(changing: Change, id: string, version: WrittenBands['version']): Promise<void> {
  const { sql, workspace, audit } = changing;
  const setting = showSetting(await loadCatalog(sql, workspace), id);
  requireCurrent('setting', setting.version, version);
  await sql.query('delete from band_settings where id = $1', [id]);
  await audit('bands.deleted', id, setting);
}
