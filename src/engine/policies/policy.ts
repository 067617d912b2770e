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

/** An act that a policy leaves out or, with `skill_id` and `matches`, one operation of that act. */
export interface Exception {
  requires: string;
  skill_id?: string | undefined;
  matches?: string | undefined;
}

/** A policy as a person wrote it. An exclusion has only a selector and an agent: its other fields are null or empty. */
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
  /** Absent if there are none. */
  except?: Exception[] | undefined;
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
  /** The keys of the gates where it reaches a risk that needs more people than have confirmed it. */
  unconfirmed: ReadonlySet<string>;
  /** The keys of every gate that its risk selector has selected since it was first on (for an exclusion, ever). */
  held: ReadonlySet<string>;
  /** The terms of its earlier versions, from the first that was on. */
  earlier: Terms[];
}

export interface BandedGate {
  gate: Gate;
  bands: Bands;
}

/** The lowest risk that a request to this gate can work out to. */
export function lowestRiskOf({ gate, bands }: BandedGate): Risk {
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

/**
 * The gate and bands as one policy sees them. The policy's own limit, if it has one, replaces the workspace's bands.
 */
export function asTestedBy(terms: Terms, { gate, bands }: BandedGate): BandedGate {
  const low = limitAt(terms, gate);
  return { gate, bands: low === undefined ? bands : { low } };
}

export function appliesTo(terms: Terms, agentId: string): boolean {
  return terms.agent_id === null || terms.agent_id === agentId;
}

/**
 * The agents that a policy is for, or has been for since it was first on. Null means every agent. The policy has no
 * effect on any other agent.
 */
export function agentsNamedBy({ terms, earlier }: Policy): Set<string | null> {
  return new Set([terms, ...earlier].map(({ agent_id }) => agent_id));
}

export function selects(terms: Terms, banded: BandedGate): boolean {
  const { gate } = banded;
  if (terms.selector === 'risk') return !exceeds(lowestRiskOf(banded), terms.max_risk ?? 'none');
  if (terms.requires !== gate.requires) return false;
  return terms.selector === 'act' || (terms.skill_id === gate.skill_id && terms.matches === gate.matches);
}

/**
 * Whether an exclusion, or a policy that has been on, keeps other policies off a gate. A stricter band can take a gate
 * out of a risk selector. The policy still holds that gate, or a more permissive policy could take over.
 */
export function holdsGate({ terms, held }: Pick<Policy, 'terms' | 'held'>, banded: BandedGate): boolean {
  return selects(terms, banded) || (terms.selector === 'risk' && held.has(banded.gate.key));
}

/**
 * The specificity with which this policy holds an agent's gate, or -1 if it does not hold it. It keeps less specific
 * policies off the gate.
 *
 * Earlier versions count too. Otherwise an edit that removed an agent or an act from the policy would hand the gate to
 * a broader policy, and narrowing a policy could approve more.
 */
export function specificityHeldAt(
  { terms, earlier, held, was_on }: Policy,
  agentId: string,
  banded: BandedGate,
): number {
  const holds = (each: Terms): boolean => appliesTo(each, agentId) && holdsGate({ terms: each, held }, banded);
  return was_on ? Math.max(-1, ...[terms, ...earlier].filter(holds).map(specificity)) : -1;
}

/** Whether the gate deletes a Git ref. Its act is `push`, but allowing pushes does not allow deleting branches. */
export function alwaysDeletesRef({ requires, matches, binds }: Gate): boolean {
  return requires === 'push' && matches.startsWith('DELETE ') && binds.includes('ref');
}

/**
 * Whether a policy may approve calls at this gate. One with no bound fields, or an opaque body, has nothing to test.
 */
export function isAutomatable(gate: Gate): boolean {
  return gate.auto === 'allowed' && gate.binds.length > 0 && !gate.body?.includes('opaque');
}

export function isExcepted({ requires, skill_id, matches }: Exception, gate: Gate): boolean {
  return (
    requires === gate.requires && (matches === undefined || (skill_id === gate.skill_id && matches === gate.matches))
  );
}

/** Whether a field is one that the gate lists in `free`, or lies inside one. */
export function isInFreeField({ free }: Gate, name: string): boolean {
  return free
    .map((each) => each.replace(/\[\*?\]$/, ''))
    .some((parent) => name === parent || name.startsWith(`${parent}.`) || name.startsWith(`${parent}[`));
}

/**
 * Inside a free field, a key that the gate does not list goes unseen. It could be another spelling of the tested field,
 * so there the field's absence proves nothing.
 */
export function canTest(gate: Gate, condition: Condition): boolean {
  const { field, if_present } = condition;
  return (
    (isComparison(condition) ? gate.numbers : gate.binds).includes(field) && !(if_present && isInFreeField(gate, field))
  );
}

/**
 * Whether a policy covers a gate. A condition, a limit or a cap is never skipped: if the gate lacks the field or the
 * currency that it needs, the policy does not cover the gate at all.
 */
export function covers(terms: Terms, banded: BandedGate): boolean {
  const { gate } = banded;
  if (terms.effect !== 'include' || !selects(terms, banded) || !isAutomatable(gate)) return false;
  if (alwaysDeletesRef(gate) && terms.selector !== 'operation') return false;
  // The policy still selects a gate that it excepts, so that no broader policy takes the gate over.
  if (terms.except?.some((each) => isExcepted(each, gate))) return false;
  const currencies = Object.keys(terms.daily_totals);
  return (
    terms.conditions.every((each) => canTest(gate, each)) &&
    (!terms.sum_per_day || gate.numbers.includes(terms.sum_per_day.field)) &&
    (!terms.limit || terms.limit.currency === gate.amount?.currency) &&
    (!gate.amount || currencies.length === 0 || currencies.includes(gate.amount.currency))
  );
}

/** Whether `first` needs no field or currency that `second` does not, and so covers every gate that `second` covers. */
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

/** Ranks policies: an operation beats an act, which beats a risk. For equal selectors, one agent beats all agents. */
export function specificity(terms: Terms): number {
  return SELECTORS.indexOf(terms.selector) * 2 + (terms.agent_id === null ? 0 : 1);
}
