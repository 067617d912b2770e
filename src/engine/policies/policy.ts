/** A policy's terms, and the tests for which gates it selects, covers and keeps other policies off. */
import type { Gate } from '../gate.js';
import { rescale, standardMinorUnits } from '../money.js';
import { type Bands, exceeds, floorAbove, type Risk, riskOf } from '../risk.js';
import { type Condition, isComparison } from './conditions.js';

export const SELECTORS = ['risk', 'act', 'operation'] as const;

/** The figure in "refunds under £50", in the currency's ISO 4217 minor units. */
export interface Limit {
  currency: string;
  under: number;
}

/** What a person wrote. An exclusion has a selector and an agent, and null or nothing for the rest. */
export interface Terms {
  selector: (typeof SELECTORS)[number];
  effect: 'include' | 'exclude';
  agent_id: string | null;
  requires: string | null;
  skill_id: string | null;
  matches: string | null;
  max_risk: Risk | null;
  /** Absent from terms that version 0.1.0 stored. */
  limit?: Limit | null | undefined;
  conditions: Condition[];
  per_turn: number | null;
  per_day: number | null;
  sum_per_day: { field: string; max: number } | null;
  /** By currency, in its ISO 4217 minor units. */
  daily_totals: Record<string, number>;
  mode: 'trial' | 'on' | null;
  expires_at: string | null;
}

/** A policy that has not been revoked. */
export interface Policy {
  id: string;
  version: number;
  terms: Terms;
  author_id: string;
  /** Its author lost the authority to write a policy, or its agent was removed, and nobody has taken it over. */
  lapsed: boolean;
  was_on: boolean;
  /** The keys of the gates that a person has accepted it for. It covers any other in trial. */
  accepted: ReadonlySet<string>;
  /** The keys of the gates that its risk selector has ever selected while it had a place. */
  held: ReadonlySet<string>;
  /** The terms of its earlier versions, from the first that was on. */
  earlier: Terms[];
}

export interface BandedGate {
  gate: Gate;
  bands: Bands;
}

/** The lowest risk that a request to this gate can work out to. */
export function reachOf({ gate, bands }: BandedGate): Risk {
  return riskOf(gate, bands, gate.amount && 0n);
}

/** A limit in a gate's own units, rounded down. Undefined unless the gate moves money in that currency. */
export function inUnitsOfGate({ currency, under }: Limit, { amount }: Gate): number | undefined {
  if (amount?.currency !== currency) return undefined;
  const figure = rescale(BigInt(under), standardMinorUnits(currency), amount.minor_units, 'down');
  return Math.min(Number(figure), Number.MAX_SAFE_INTEGER);
}

/** A policy's own limit at a gate. The floor may have moved since the policy was written, and the floor wins. */
export function limitAt({ limit }: Terms, gate: Gate): number | undefined {
  const figure = limit ? inUnitsOfGate(limit, gate) : undefined;
  return figure === undefined ? undefined : Math.min(figure, floorAbove('low', gate.floor));
}

/** The gate as one policy tests it. Its own limit, if it has one, stands in for the workspace's bands. */
export function asTestedBy(terms: Terms, { gate, bands }: BandedGate): BandedGate {
  const low = limitAt(terms, gate);
  return { gate, bands: low === undefined ? bands : { low } };
}

export function appliesTo(terms: Terms, agentId: string): boolean {
  return terms.agent_id === null || terms.agent_id === agentId;
}

/** Whom a policy is for, or was for while it was on. Null is every agent. It has no effect on anyone else. */
export function agentsNamedBy({ terms, earlier }: Policy): Set<string | null> {
  return new Set([terms, ...earlier].map(({ agent_id }) => agent_id));
}

export function selects(terms: Terms, banded: BandedGate): boolean {
  const { gate } = banded;
  if (terms.selector === 'risk') return !exceeds(reachOf(banded), terms.max_risk ?? 'none');
  if (terms.requires !== gate.requires) return false;
  return terms.selector === 'act' || (terms.skill_id === gate.skill_id && terms.matches === gate.matches);
}

/**
 * Whether an exclusion, or a policy that has been on, keeps other policies off a gate. A stricter band can take a gate
 * out of a risk selector, and that must not hand the gate to a policy that allows more.
 */
export function holdsGate({ terms, held }: Pick<Policy, 'terms' | 'held'>, banded: BandedGate): boolean {
  return selects(terms, banded) || (terms.selector === 'risk' && held.has(banded.gate.key));
}

/**
 * How specific a policy must be to get past this one at an agent's gate, or -1 if this one has no place there. An edit
 * that takes a policy away from an agent or an act leaves its place behind, or narrowing it could let more out.
 */
export function placeOf({ terms, earlier, held, was_on }: Policy, agentId: string, banded: BandedGate): number {
  const holds = (each: Terms): boolean => appliesTo(each, agentId) && holdsGate({ terms: each, held }, banded);
  return was_on ? Math.max(-1, ...[terms, ...earlier].filter(holds).map(specificity)) : -1;
}

/** Such a gate belongs to the act of pushing, but someone who lets pushes through has not let branches be deleted. */
export function alwaysDeletesRef({ requires, matches, binds }: Gate): boolean {
  return requires === 'push' && matches.startsWith('DELETE ') && binds.includes('ref');
}

/** A gate that binds nothing, or cannot read its body, gives a policy nothing to hold on to. */
export function isAutomatable(gate: Gate): boolean {
  return gate.auto === 'allowed' && gate.binds.length > 0 && !gate.body?.includes('opaque');
}

/** A test, a limit or a cap is never skipped: a gate that lacks its field, or its currency, is not covered at all. */
export function covers(terms: Terms, banded: BandedGate): boolean {
  const { gate } = banded;
  if (terms.effect !== 'include' || !selects(terms, banded) || !isAutomatable(gate)) return false;
  if (alwaysDeletesRef(gate) && terms.selector !== 'operation') return false;
  const currencies = Object.keys(terms.daily_totals);
  return (
    terms.conditions.every((each) => (isComparison(each) ? gate.numbers : gate.binds).includes(each.field)) &&
    (!terms.sum_per_day || gate.numbers.includes(terms.sum_per_day.field)) &&
    (!terms.limit || terms.limit.currency === gate.amount?.currency) &&
    (!gate.amount || currencies.length === 0 || currencies.includes(gate.amount.currency))
  );
}

/** Whether the first asks nothing of a gate that the second does not, and so covers every gate that the second does. */
export function isBroader(first: Terms, second: Terms): boolean {
  const fieldsOf = ({ conditions, sum_per_day }: Terms): string[] =>
    [...conditions, ...(sum_per_day ? [sum_per_day] : [])].map(({ field }) => field);
  const currenciesOf = ({ limit, daily_totals }: Terms): string[] =>
    limit ? [limit.currency] : Object.keys(daily_totals);
  const [wide, narrow] = [currenciesOf(first), currenciesOf(second)];
  return (
    fieldsOf(first).every((field) => fieldsOf(second).includes(field)) &&
    (wide.length === 0 || (narrow.length > 0 && narrow.every((currency) => wide.includes(currency))))
  );
}

/** An operation over an act over a risk; then one agent over all. */
export function specificity(terms: Terms): number {
  return SELECTORS.indexOf(terms.selector) * 2 + (terms.agent_id === null ? 0 : 1);
}
