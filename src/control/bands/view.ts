/** Converts band settings, and each operation's effective bands, to the form that the API returns. */
import { z } from 'zod';
import type { AmountDeclaration, Gate } from '../../engine/gate.js';
import { money, type Money, standardMinorUnits } from '../../engine/money.js';
import { type BandSetting, effectiveBands, isSettingOf } from '../../engine/policies/bands.js';
import { actInWords, capitalised } from '../../engine/policies/words.js';
import { type Bands, type Floor, rangesOf, RISKS } from '../../engine/risk.js';
import { titleOf } from '../policies/names.js';
import { found } from '../responses/errors.js';
import { versionOf } from '../responses/version.js';
import { moneyView } from '../responses/views.js';
import type { Catalog } from '../storage/catalog.js';
import { gateReference, reachedGates, referTo } from '../storage/gates.js';

export const levelsView = z.partialRecord(z.enum(RISKS), moneyView);

export const settingView = z.object({
  id: z.string(),
  version: z.string(),
  currency: z.string().nullable(),
  skill_id: z.string().nullable(),
  requires: z.string().nullable(),
  matches: z.string().nullable(),
  bands: z.object({ low: z.int().optional(), medium: z.int().optional() }),
  bands_money: levelsView,
  lapsed: z.boolean().describe('Its skill was removed. Until it is set again, it can only make a risk higher.'),
  reached: z.boolean().describe('Whether any agent has an operation that it is for.'),
});

export const bandsView = z.object({
  items: z.array(settingView).describe("The workspace's own settings, all on one page."),
  next: z.null(),
  operations: z.array(
    gateReference.extend({
      name: z.string().describe('Such as "Refunds in GBP". No other operation here has the same one.'),
      currency: z.string(),
      minor_units: z.int(),
      risk: z.enum(RISKS),
      defaults: levelsView,
      floor: levelsView,
      effective: levelsView,
      ranges: z
        .array(z.object({ risk: z.enum(RISKS), from: moneyView, under: moneyView.nullable() }))
        .describe(
          'Every amount, by the risk that it works out to. An amount exactly on an edge is in the range above.',
        ),
      setting_id: z.string().nullable().describe("The operation's own setting."),
      setting_version: z.string().nullable(),
      setting_lapsed: z.boolean(),
      source: z.enum(['operation', 'currency', 'skill']),
      held_at_floor: z.boolean(),
    }),
  ),
  currencies: z.array(z.object({ currency: z.string(), minor_units: z.int(), setting: settingView.nullable() })),
});

type Units = Pick<AmountDeclaration, 'currency'> & { minor_units?: number };

export function asMoney(levels: Bands | Floor | undefined, units: Units | undefined): Record<string, Money> {
  if (!units) return {};
  const entries = Object.entries(levels ?? {}).flatMap(([level, figure]): [string, Money][] =>
    figure === undefined ? [] : [[level, money(figure, units.currency, units.minor_units)]],
  );
  return Object.fromEntries(entries);
}

export function versionOfSetting(setting: BandSetting | undefined): string | null {
  return setting ? versionOf(setting) : null;
}

function viewSetting(catalog: Catalog, setting: BandSetting): z.infer<typeof settingView> {
  const { units, ...shown } = setting;
  const { currency } = setting;
  return {
    ...shown,
    version: versionOf(setting),
    bands_money: asMoney(setting.bands, currency === null ? (units ?? undefined) : { currency }),
    reached: reachedGates(catalog, null).some(
      ({ gate }) => gate.amount && (isSettingOf(setting, gate) || gate.amount.currency === currency),
    ),
  };
}

export function showSetting(catalog: Catalog, id: string): z.infer<typeof settingView> {
  const setting = catalog.bands.find((each) => each.id === id);
  return viewSetting(catalog, found(setting, 'band setting'));
}

/** The shortest name that tells an operation from the others. */
function nameAmong(catalog: Catalog, gates: Gate[], gate: Gate): string {
  const isAlike = ({ requires, amount }: Gate): boolean =>
    requires === gate.requires && amount?.currency === gate.amount?.currency;
  const kind = capitalised(actInWords(gate.requires, ` in ${gate.amount?.currency}`));
  return gates.filter(isAlike).length > 1 ? `${kind} (${titleOf(catalog, gate)})` : kind;
}

export function viewBands(catalog: Catalog): z.infer<typeof bandsView> {
  const items = catalog.bands.map((setting) => viewSetting(catalog, setting));
  const gates = reachedGates(catalog, null).map(({ gate }) => gate);
  const operations = gates.flatMap((gate) => {
    const { amount } = gate;
    if (!amount) return [];
    const { bands, ...origin } = effectiveBands(gate, catalog.bands);
    const setting = catalog.bands.find((each) => isSettingOf(each, gate));
    const show = (figure: number): Money => money(figure, amount.currency, amount.minor_units);
    return {
      ...referTo(gate),
      name: nameAmong(catalog, gates, gate),
      currency: amount.currency,
      minor_units: amount.minor_units,
      risk: gate.risk,
      defaults: asMoney(gate.bands, amount),
      floor: asMoney(gate.floor, amount),
      effective: asMoney(bands, amount),
      ranges: rangesOf(gate, bands).map(({ risk, from, under }) => ({
        risk,
        from: show(from),
        under: under === null ? null : show(under),
      })),
      setting_id: setting?.id ?? null,
      setting_version: versionOfSetting(setting),
      setting_lapsed: setting?.lapsed ?? false,
      ...origin,
    };
  });
  const codes = new Set([...operations, ...items].flatMap(({ currency }) => currency ?? []));
  const currencies = [...codes].toSorted().map((currency) => ({
    currency,
    minor_units: standardMinorUnits(currency),
    setting: items.find((setting) => setting.currency === currency) ?? null,
  }));
  return { items, next: null, operations, currencies };
}
