/** Says which amounts a change of bands gives another risk, and how that moves the exposure of policies. */
import { z } from 'zod';
import { money } from '../../engine/money.js';
import { effectiveBands } from '../../engine/policies/bands.js';
import { covers } from '../../engine/policies/policy.js';
import { rangesOf } from '../../engine/risk.js';
import type { Gate } from '../../engine/gate.js';
import { exposureView, viewExposure } from '../policies/exposure.js';
import { titleOf } from '../policies/names.js';
import { stringify } from '../responses/json.js';
import type { Catalog } from '../storage/catalog.js';
import { reachedGates, withBands } from '../storage/gates.js';
import { bandsKey } from './differences.js';
import type { Snapshot } from './snapshot.js';

export const exposureMove = z.object({ before: exposureView, after: exposureView });

export const bandMovesView = z.object({
  amounts: z.array(z.string()).describe('For bands: the amounts whose risk changes, at each operation.'),
  policies: z
    .array(exposureMove.extend({ name: z.string() }))
    .describe('For bands: the policies whose exposure moves.'),
});

function movesAt(gate: Gate, before: Catalog, after: Catalog): string[] {
  const { currency, minor_units } = gate.amount!;
  const show = (figure: number): string => money(figure, currency, minor_units).display;
  const rangesIn = ({ bands }: Catalog): ReturnType<typeof rangesOf> =>
    rangesOf(gate, effectiveBands(gate, bands).bands);
  return rangesIn(before).flatMap((was) =>
    rangesIn(after).flatMap((is) => {
      const [from, under] = [Math.max(was.from, is.from), Math.min(was.under ?? Infinity, is.under ?? Infinity)];
      if (was.risk === is.risk || from >= under) return [];
      const range = under === Infinity ? `${show(from)} or more` : `from ${show(from)} to under ${show(under)}`;
      return `${titleOf(after, gate)}, ${range}: was ${was.risk} risk, becomes ${is.risk}.`;
    }),
  );
}

/** `key` is that of the difference. */
export function bandMoves(before: Snapshot, after: Snapshot, key: string): z.infer<typeof bandMovesView> {
  const moved = reachedGates(after.catalog, null)
    .map(({ gate }) => gate)
    .filter((gate) => gate.amount && [gate.amount.currency, bandsKey({ ...gate, currency: null })].includes(key))
    .map((gate) => ({ gate, moves: movesAt(gate, before.catalog, after.catalog) }))
    .filter(({ moves }) => moves.length > 0);
  const gates = moved.map(({ gate }) => gate);
  const banded = [...withBands(before.catalog, gates), ...withBands(after.catalog, gates)];
  const policies = after.catalog.policies
    .filter(({ terms }) => banded.some((each) => covers(terms, each)))
    .map(({ id, terms }) => {
      const old = before.catalog.policies.find((each) => each.id === id);
      const exposure = old ? viewExposure(before.catalog, old.terms) : [];
      return { name: after.nameOf(id), before: exposure, after: viewExposure(after.catalog, terms) };
    })
    .filter((each) => stringify(each.before) !== stringify(each.after));
  return { amounts: moved.flatMap(({ moves }) => moves), policies };
}
