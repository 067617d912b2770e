/** Compares a workspace's policies, bands and routes before and after some edits. */
import { z } from 'zod';
import { gatesOf } from '../../engine/gate.js';
import { type BandSetting, effectiveBands } from '../../engine/policies/bands.js';
import { risksMoved } from '../../engine/policies/reach.js';
import { type Bands, exceeds, type Risk, RISKS } from '../../engine/risk.js';
import { routeInWords } from '../approvals/approval-routes.js';
import { bandsFor, bandsInWords } from '../bands/words.js';
import { versionOf } from '../responses/version.js';
import type { Catalog } from '../storage/catalog.js';
import { isAsStrict, peopleNeeded } from '../storage/routing.js';
import type { Snapshot } from './snapshot.js';

export const changeView = z.object({
  kind: z.enum(['policy', 'bands', 'route']),
  key: z.string().describe("The policy's name in a policies file, the risk, or what the bands are for."),
  subject: z.string().describe('What changes, in words.'),
  before: z.string().nullable().describe('Null if it is new.'),
  after: z.string().nullable().describe('Null if it is removed.'),
  version: z.string().nullable().describe('The version that it replaces.'),
});
export type Difference = z.infer<typeof changeView>;

type State = Pick<Difference, 'kind' | 'key' | 'subject'> & { words: () => string; version: string };

export function bandsKey(setting: Pick<BandSetting, 'currency' | 'skill_id' | 'requires' | 'matches'>): string {
  return setting.currency ?? `${setting.skill_id} ${setting.requires} ${setting.matches}`;
}

/** By kind and key. A policy's key is its name, so that adding one twice shows as a conflict. */
function statesOf({ catalog, names, summarise }: Snapshot): Map<string, State> {
  const states = new Map<string, State>();
  for (const risk of RISKS) {
    const route = catalog.routes[risk];
    const subject = `who answers ${risk}-risk requests`;
    states.set(`route ${risk}`, {
      kind: 'route',
      key: risk,
      subject,
      words: () => routeInWords(route),
      version: versionOf(route),
    });
  }
  for (const { id: _id, ...setting } of catalog.bands) {
    const key = bandsKey(setting);
    const state = { subject: bandsFor(setting), words: () => bandsInWords(setting), version: versionOf(setting) };
    states.set(`bands ${key}`, { kind: 'bands', key, ...state });
  }
  for (const { id, terms, version } of catalog.policies) {
    const words = (): string => summarise(terms);
    const key = names.get(id)!;
    const subject = `the ${terms.effect === 'exclude' ? 'exclusion' : 'policy'} “${key}”`;
    states.set(`policy ${key}`, { kind: 'policy', key, subject, words, version: `${id} ${version}` });
  }
  return states;
}

export function differencesBetween(before: Snapshot, after: Snapshot): Difference[] {
  const [was, is] = [statesOf(before), statesOf(after)];
  return [...new Set([...was.keys(), ...is.keys()])].flatMap((each) => {
    const [old, fresh] = [was.get(each), is.get(each)];
    if (old?.version === fresh?.version) return [];
    const { kind, key, subject } = (old ?? fresh)!;
    const version = old?.version ?? null;
    return { kind, key, subject, before: old?.words() ?? null, after: fresh?.words() ?? null, version };
  });
}

/** The differences whose subjects have been changed by something else since. */
export function outdatedAmong(differences: Difference[], context: Snapshot): Difference[] {
  const states = statesOf(context);
  return differences.filter(({ kind, key, version }) => (states.get(`${kind} ${key}`)?.version ?? null) !== version);
}

/** How amounts move between risks, at every gate. */
function movesBetween(before: Catalog, after: Catalog): [from: Risk, to: Risk][] {
  const gates = after.skills.flatMap(gatesOf).filter(({ amount }) => amount);
  const moves = gates.flatMap((gate) =>
    risksMoved(gate, effectiveBands(gate, before.bands).bands, effectiveBands(gate, after.bands).bands),
  );
  // A currency's bands also apply to gates that come later. If no high-risk gate shows their effect now, assume one.
  const shown = gates.filter((gate) => gate.risk === 'high' && effectiveBands(gate, after.bands).source === 'currency');
  for (const { currency, bands } of after.bands) {
    if (currency === null || shown.some(({ amount }) => amount?.currency === currency)) continue;
    const earlier: Bands = before.bands.find((each) => each.currency === currency)?.bands ?? {};
    moves.push(...risksMoved({ risk: 'high' }, earlier, bands));
  }
  return moves;
}

/**
 * The risks that need more than one person, and whose route or bands differ. Raising an amount's risk is left out,
 * unless its new route is less strict. Policies are left out too, since each waits for its own confirmations.
 */
export function guardedRisks(before: Catalog, after: Catalog): Risk[] {
  const needed = (risk: Risk): number => peopleNeeded(before.routes[risk]);
  const rerouted = RISKS.filter((risk) => versionOf(before.routes[risk]) !== versionOf(after.routes[risk]));
  const moved = movesBetween(before, after).flatMap(([from, to]) => {
    if (exceeds(from, to)) return [from, to];
    return isAsStrict(before.routes[to], before.routes[from]) ? [] : [from];
  });
  return RISKS.filter((risk) => needed(risk) > 1 && [...rerouted, ...moved].includes(risk));
}
