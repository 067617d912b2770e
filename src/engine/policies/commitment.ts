/** Turns a policy's terms into the commitment for one gate, with the caps and meters that the ledger counts. */
import { digestOf } from '../digest.js';
import { type Facts, totalOf } from '../facts.js';
import type { Gate } from '../gate.js';
import { inStandardUnits } from '../money.js';
import type { AskReason, CapReason } from '../refusal.js';
import { type Bands, type Ceiling, tighter } from '../risk.js';
import type { Condition } from './conditions.js';
import { asTestedBy, type BandedGate, limitAt, type Policy, type Terms } from './policy.js';

/** Totals by meter. A meter is what a policy adds up: a request count, the sum of a field, or money in one currency. */
export type Meters = Record<string, string>;

export interface Cap {
  reason: CapReason;
  meter: string;
  max: number;
}

/** One policy's terms for one gate, as written into a manifest. */
export interface Commitment {
  /**
   * A hash of the other fields, the gate, its bands and the ceiling. The ledger honours a commitment only while the
   * agent's current manifest contains this hash.
   */
  hash: string;
  policy_id: string;
  policy_version: number;
  author_id: string;
  conditions: Condition[];
  /** The lower of the policy's `max_risk` and the ceiling. */
  max_risk: Ceiling;
  /**
   * The policy's own limit, in the gate's units. The policy treats amounts under it as low risk, and approves no
   * others.
   */
  limit?: number;
  caps: Cap[];
  expires_at: string;
}

/** The policies that apply to one agent at one gate. */
export interface GatePolicies {
  /** The commitments that can approve requests. If there are several, no request satisfies more than one. */
  live: Commitment[];
  /** The commitments that approve nothing until a person switches the policy on, or accepts this gate for it. */
  trial: Commitment[];
  /** Why a policy that one might expect here is missing. */
  gap?: AskReason;
  /** The policy that keeps broader ones off this gate, where it does not cover the gate itself. */
  held_by?: string;
}

export const COUNT = 'count';
export const sumOf = (field: string): string => `sum:${field}`;
export const moneyIn = (currency: string): string => `money:${currency}`;
export const currencyOfMeter = (meter: string): string | undefined => /^money:(.*)/.exec(meter)?.[1];
export const fieldOfMeter = (meter: string): string | undefined => /^sum:(.*)/.exec(meter)?.[1];

/** A policy's caps. If `gate` is given, only the caps that its requests count towards. */
export function capsOf(terms: Terms, gate?: Gate): Cap[] {
  const { per_turn, per_day, sum_per_day, daily_totals } = terms;
  const caps: Cap[] = [
    { reason: 'over_per_turn', meter: COUNT, max: per_turn ?? 0 },
    { reason: 'over_per_day', meter: COUNT, max: per_day ?? 0 },
  ];
  if (sum_per_day) caps.push({ reason: 'over_sum_per_day', meter: sumOf(sum_per_day.field), max: sum_per_day.max });
  for (const [currency, max] of Object.entries(daily_totals)) {
    if (!gate || gate.amount?.currency === currency) {
      caps.push({ reason: 'over_daily_total', meter: moneyIn(currency), max });
    }
  }
  return caps;
}

export function commit(policy: Policy, banded: BandedGate, ceiling: Ceiling): Commitment {
  const { terms } = policy;
  const { gate, bands } = asTestedBy(terms, banded);
  const limit = limitAt(terms, gate);
  const committed = {
    policy_id: policy.id,
    policy_version: policy.version,
    author_id: policy.author_id,
    conditions: terms.conditions,
    max_risk: tighter(ceiling, terms.max_risk),
    ...(limit !== undefined && { limit }),
    caps: capsOf(terms, gate),
    expires_at: terms.expires_at ?? new Date(0).toISOString(),
  };
  return { hash: hashOf(policy, [gate.key, bands, ceiling, committed]), ...committed };
}

const hashesByPolicy = new WeakMap<Policy, Map<string, string>>();

/** Remembered, because a policy for every agent makes the same commitment in many manifests, and sorting keys is slow. */
function hashOf(policy: Policy, data: unknown): string {
  const hashes = hashesByPolicy.get(policy) ?? new Map<string, string>();
  const text = JSON.stringify(data);
  const hash = hashes.get(text) ?? digestOf(data);
  hashesByPolicy.set(policy, hashes.set(text, hash));
  return hash;
}

/**
 * Returns what a call adds to each meter. It includes meters that have no cap, so that a cap which is added later still
 * counts the earlier requests of that day.
 */
export function metersOf(gate: Gate, { tested, count, amount }: Facts): Meters {
  const meters: Meters = { [COUNT]: String(count) };
  for (const field of gate.numbers) {
    const value = totalOf(tested.get(field));
    if (value !== undefined) meters[sumOf(field)] = String(value);
  }
  if (gate.amount && amount !== undefined) {
    const { currency, minor_units } = gate.amount;
    meters[moneyIn(currency)] = String(inStandardUnits({ amount, currency, minor_units }));
  }
  return meters;
}

export function addUp(all: Meters[]): Meters {
  const totals: Meters = {};
  for (const [meter, value] of all.flatMap((meters) => Object.entries(meters))) {
    totals[meter] = String(BigInt(totals[meter] ?? 0) + BigInt(value));
  }
  return totals;
}

export interface CommittedGate {
  gate: Gate;
  /** The bands in force, in the units of the gate's amount. */
  bands: Bands;
  coverage: GatePolicies;
}
