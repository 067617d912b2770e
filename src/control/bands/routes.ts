/** Defines the routes that read, set and remove a workspace's bands. */
import type { z } from 'zod';
import { name, strict } from '../../config/value-schemas.js';
import { template } from '../../config/skills/approval-block.js';
import type { Sql } from '../../db/database.js';
import { gatesOf } from '../../engine/gate.js';
import { currencyCode } from '../../engine/money.js';
import { isForOperation, isSettingOf } from '../../engine/policies/bands.js';
import { DELEGATE, READ_TO_DECIDE } from '../auth/authorities.js';
import { route, type Route } from '../http/route.js';
import { aboveZero } from '../policies/terms.js';
import { requireCurrency } from '../policies/validation.js';
import { found, invalid } from '../responses/errors.js';
import { paging } from '../responses/page.js';
import { requireCurrent, versionRead } from '../responses/version.js';
import type { Change } from '../storage/audited.js';
import { loadCatalog } from '../storage/catalog.js';
import { change } from '../storage/change.js';
import { operationSetting, setCurrencyBands, writeSetting } from './store.js';
import { bandsView, settingView, versionOfSetting, viewBands, viewSetting } from './view.js';

const written = strict({
  currency: currencyCode.nullish(),
  skill_id: name.nullish(),
  requires: name.nullish(),
  matches: template.nullish(),
  bands: strict({ low: aboveZero.optional(), medium: aboveZero.optional() }),
  version: versionRead.nullable().describe('The version of the setting that was read, or null if there was none.'),
});

async function setBands(changing: Change, body: z.infer<typeof written>): Promise<string> {
  const { currency, skill_id = null, requires = null, matches = null, bands, version } = body;
  const catalog = await loadCatalog(changing.sql, changing.workspace);
  const operation = { skill_id, requires, matches };
  const parts = Object.values(operation).filter((part) => part !== null).length;
  if (parts !== (currency ? 0 : 3))
    throw invalid('currency', 'give either a currency, or skill_id, requires and matches');
  if (currency) {
    requireCurrency(catalog, 'currency', currency);
    requireCurrent('setting', versionOfSetting(catalog.bands.find((each) => each.currency === currency)), version);
    return setCurrencyBands(changing, catalog, currency, bands);
  }
  const gate = catalog.skills.flatMap(gatesOf).find((each) => isForOperation(operation, each));
  if (!gate?.amount)
    throw invalid(
      'matches',
      `the skill "${skill_id}" has no gate ${matches} that requires ${requires} and has an amount`,
    );
  requireCurrent('setting', versionOfSetting(catalog.bands.find((each) => isSettingOf(each, gate))), version);
  return writeSetting(changing, operationSetting(gate, bands));
}

async function showSetting(sql: Sql, workspace: string, id: string): Promise<z.infer<typeof settingView>> {
  const catalog = await loadCatalog(sql, workspace);
  const setting = catalog.bands.find((each) => each.id === id);
  return viewSetting(catalog, found(setting, 'band setting'));
}

export const bandRoutes: Route[] = [
  route(
    {
      at: 'GET /v1/approval-bands',
      summary: 'The bands in force for every money operation, where they come from, and where a floor holds them',
      ...READ_TO_DECIDE,
      query: strict(paging),
      answer: bandsView,
    },
    async ({ context, caller }) => viewBands(await loadCatalog(context.database, caller.workspace)),
  ),

  route(
    {
      at: 'PUT /v1/approval-bands',
      summary: "Set bands for a currency, in its ISO 4217 minor units, or for one operation, in its amount's",
      needs: DELEGATE,
      body: written,
      answer: settingView,
    },
    ({ context, caller, body }) =>
      change(context, caller, async (changing) =>
        showSetting(changing.sql, changing.workspace, await setBands(changing, body)),
      ),
  ),

  route(
    {
      at: 'DELETE /v1/approval-bands/{id}',
      summary: 'Go back to the bands that stood beneath a setting',
      needs: DELEGATE,
      query: strict({ version: versionRead }),
      answer: settingView,
    },
    ({ context, caller, id, query }) =>
      change(context, caller, async ({ sql, workspace, audit }) => {
        const setting = await showSetting(sql, workspace, id);
        requireCurrent('setting', setting.version, query.version);
        await sql.query('delete from band_settings where id = $1', [id]);
        await audit('bands.deleted', id, setting);
        return setting;
      }),
  ),
];
