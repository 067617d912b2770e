/** Compares a workspace's policies, bands and routes before and after some edits. */
import { z } from 'zod';
import { gatesOf } from '../../engine/gate.js';
import { effectiveBands } from '../../engine/policies/bands.js';
import type { Terms } from '../../engine/policies/policy.js';
import { risksMoved } from '../../engine/policies/reach.js';
import { dateInWords } from '../../engine/policies/words.js';
import { type Bands, exceeds, type Risk, RISKS } from '../../engine/risk.js';
import { routeInWords } from '../approvals/approval-routes.js';
import { bandsFor, bandsInWords } from '../bands/words.js';
import type { PolicyContext } from '../policies/context.js';
import { versionOf } from '../responses/version.js';
import type { Catalog } from '../storage/catalog.js';
import { peopleNeeded } from '../storage/routing.js';

export const changeView = z.object({
  kind: z.enum(['policy', 'bands', 'route']),
  key: z.string().describe("The policy's id, the risk, or what the bands are for."),
  subject: z.string().describe('What changes, in words.'),
  before: z.string().nullable().describe('Null if it is new.'),
  after: z.string().nullable().describe('Null if it is removed.'),
  version: z.string().nullable().describe('The version that it replaces.'),
});
export type Difference = z.infer<typeof changeView>;

type State = Pick<Difference, 'kind' | 'subject'> & { words: () => string; version: string };

function modeInWords({ mode, expires_at }: Terms): string {
  return expires_at === null ? '' : ` It is ${mode === 'on' ? 'on' : 'in trial'} until ${dateInWords(expires_at)}.`;
}

function statesOf({ catalog, nameOf, summarise }: PolicyContext): Map<string, State> {
  const states = new Map<string, State>();
  for (const risk of RISKS) {
    const route = catalog.routes[risk];
    const subject = `who answers ${risk}-risk requests`;
    states.set(risk, { kind: 'route', subject, words: () => routeInWords(route), version: versionOf(route) });
  }
  for (const { id: _id, ...setting } of catalog.bands) {
    const { currency, skill_id, requires, matches } = setting;
    const state = { subject: bandsFor(setting), words: () => bandsInWords(setting), version: versionOf(setting) };
    states.set(currency ?? `${skill_id} ${requires} ${matches}`, { kind: 'bands', ...state });
  }
  for (const { id, terms, version } of catalog.policies) {
    const words = (): string => summarise(terms) + modeInWords(terms);
    states.set(id, { kind: 'policy', subject: `the policy “${nameOf(id)}”`, words, version: String(version) });
  }
  return states;
}

export function differencesBetween(before: PolicyContext, after: PolicyContext): Difference[] {
  const [was, is] = [statesOf(before), statesOf(after)];
  return [...new Set([...was.keys(), ...is.keys()])].flatMap((key) => {
    const [old, fresh] = [was.get(key), is.get(key)];
    if (old?.version === fresh?.version) return [];
    const { kind, subject } = (old ?? fresh)!;
    const version = old?.version ?? null;
    return { kind, key, subject, before: old?.words() ?? null, after: fresh?.words() ?? null, version };
  });
}

/** The differences whose subjects have been changed by something else since. */
export function outdatedAmong(differences: Difference[], context: PolicyContext): Difference[] {
  const states = statesOf(context);
  return differences.filter(({ key, version }) => (states.get(key)?.version ?? null) !== version);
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
 * unless it would then need fewer people. Policies are left out too, since each waits for its own confirmations.
 */
export function guardedRisks(before: Catalog, after: Catalog): Risk[] {
  const needed = (risk: Risk): number => peopleNeeded(before.routes[risk]);
  const rerouted = RISKS.filter((risk) => versionOf(before.routes[risk]) !== versionOf(after.routes[risk]));
  const moved = movesBetween(before, after).flatMap(([from, to]) => {
    if (exceeds(from, to)) return [from, to];
    return needed(to) < needed(from) ? [from] : [];
  });
  return RISKS.filter((risk) => needed(risk) > 1 && [...rerouted, ...moved].includes(risk));
}
