/** Works out how busy an agent has been, and from that the caps of a suggestion. */
import { type Cap, COUNT, type Meters, metersOf, moneyIn } from '../policies/commitment.js';
import type { Terms } from '../policies/policy.js';
import type { CapReason } from '../refusal.js';
import { DAY_MS } from '../time.js';
import type { Example } from './examples.js';
import { roundUp } from './figures.js';

/** A cap is this many times the most that was seen. */
const ROOM = 2;

/** What had been counted before a request: in the last 24 hours, and in its turn. */
export interface Used {
  day: Meters;
  turn: number;
}

/** Takes the examples oldest first, and counts every one, as if no cap had stopped any. */
export function usedBefore(examples: Example[]): Used[] {
  const meters = examples.map(({ gate, facts }) => metersOf(gate, facts));
  const [day, turns] = [new Map<string, bigint>(), new Map<string, number>()];
  const count = (index: number, sign: bigint): void => {
    for (const [meter, value] of Object.entries(meters[index]!))
      day.set(meter, (day.get(meter) ?? 0n) + sign * BigInt(value));
  };
  let oldest = 0;
  return examples.map(({ at, turn_id, facts }, index) => {
    for (; +at - +examples[oldest]!.at >= DAY_MS; oldest++) count(oldest, -1n);
    const used = {
      day: Object.fromEntries([...day].map(([meter, total]) => [meter, String(total)])),
      turn: turns.get(turn_id) ?? 0,
    };
    count(index, 1n);
    turns.set(turn_id, used.turn + Number(facts.count));
    return used;
  });
}

export interface Busiest {
  /** The most requests in one turn, and in any 24 hours. */
  turn: number;
  day: number;
  /** The most money in any 24 hours, in the currency's ISO 4217 minor units. Zero if the requests move none. */
  money: number;
}

export function busiestOf(examples: Example[]): Busiest {
  const busiest = { turn: 0, day: 0, money: 0 };
  for (const [index, used] of usedBefore(examples).entries()) {
    const { gate, facts } = examples[index]!;
    const adds = metersOf(gate, facts);
    const total = (meter: string): number => Number(used.day[meter] ?? 0) + Number(adds[meter] ?? 0);
    busiest.turn = Math.max(busiest.turn, used.turn + Number(facts.count));
    busiest.day = Math.max(busiest.day, total(COUNT));
    if (gate.amount) busiest.money = Math.max(busiest.money, total(moneyIn(gate.amount.currency)));
  }
  return busiest;
}

type Caps = Pick<Terms, 'per_turn' | 'per_day' | 'sum_per_day' | 'daily_totals'>;

/**
 * A revision keeps the caps of the policy `before` it, except those for a turn or a day that have been too low. It never passes those in
 * `held`, each of which stopped a request that a person then declined.
 */
export function capsFor(busiest: Busiest, currency: string | undefined, before: Caps | undefined, held: Cap[]): Caps {
  const { turn, day, money } = busiest;
  const [perTurn, perDay] = [before?.per_turn ?? 0, before?.per_day ?? 0];
  const total = (currency && before?.daily_totals[currency]) || 0;
  const cap = (reason: CapReason, most: number, was: number, isTooLow: boolean): number => {
    const roomy = Math.max(was, roundUp(Math.min(ROOM * most, Number.MAX_SAFE_INTEGER)), 1);
    const highest = held.reduce((low, each) => (each.reason === reason ? Math.min(low, each.max) : low), Infinity);
    return Math.min(isTooLow || was === 0 ? roomy : was, highest);
  };
  const isDayTooLow = day > perDay || money > total;
  return {
    per_turn: cap('over_per_turn', turn, perTurn, turn > perTurn),
    per_day: cap('over_per_day', day, perDay, isDayTooLow),
    sum_per_day: before?.sum_per_day ?? null,
    daily_totals: currency ? { [currency]: cap('over_daily_total', money, total, isDayTooLow) } : {},
  };
}
