import type { Gate } from '../gate.js';
import { type Bands, exceeds, type Risk, riskOf } from '../risk.js';
import { type Condition, isComparison } from './conditions.js';

export const SELECTORS = ['risk', 'act', 'operation'] as const;

/** What a person wrote. An exclusion has a selector and an agent, and null or nothing for the rest. */
export interface Terms {
  selector: (typeof SELECTORS)[number];
  effect: 'include' | 'exclude';
  agent_id: string | null;
  requires: string | null;
  skill_id: string | null;
  matches: string | null;
  max_risk: Risk | null;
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
  /** Its author no longer holds a role in the workspace. */
  lapsed: boolean;
  was_on: boolean;
  /** The keys of the gates that a person has accepted it for. It covers any other in trial. */
  accepted: ReadonlySet<string>;
}

export interface BandedGate {
  gate: Gate;
  bands: Bands;
}

/** The lowest risk that a request to this gate can work out to. */
export function reachOf({ gate, bands }: BandedGate): Risk {
  return riskOf(gate, bands, gate.amount && 0n);
}

export function appliesTo(terms: Terms, agentId: string): boolean {
  return terms.agent_id === null || terms.agent_id === agentId;
}

export function selects(terms: Terms, banded: BandedGate): boolean {
  const { gate } = banded;
  if (terms.selector === 'risk') return !exceeds(reachOf(banded), terms.max_risk ?? 'none');
  if (terms.requires !== gate.requires) return false;
  return terms.selector === 'act' || (terms.skill_id === gate.skill_id && terms.matches === gate.matches);
}

/** A gate that binds nothing, or cannot read its body, gives a policy nothing to hold on to. */
export function isAutomatable(gate: Gate): boolean {
  return gate.auto === 'allowed' && gate.binds.length > 0 && !gate.body?.includes('opaque');
}

/** A test or a cap is never skipped: a gate that lacks its field, or its currency, is not covered at all. */
export function covers(terms: Terms, banded: BandedGate): boolean {
  const { gate } = banded;
  if (terms.effect !== 'include' || !selects(terms, banded) || !isAutomatable(gate)) return false;
  const currencies = Object.keys(terms.daily_totals);
  return (
    terms.conditions.every((each) => (isComparison(each) ? gate.numbers : gate.binds).includes(each.field)) &&
    (!terms.sum_per_day || gate.numbers.includes(terms.sum_per_day.field)) &&
    (!gate.amount || currencies.length === 0 || currencies.includes(gate.amount.currency))
  );
}

/** An operation over an act over a risk; then one agent over all. */
export function specificity(terms: Terms): number {
  return SELECTORS.indexOf(terms.selector) * 2 + (terms.agent_id === null ? 0 : 1);
}
