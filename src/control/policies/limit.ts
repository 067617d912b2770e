/** Checks whether an amount is valid as a policy's own limit. */
import type { Gate } from '../../engine/gate.js';
import { money } from '../../engine/money.js';
import { inUnitsOfGate, isAutomatable, type Limit } from '../../engine/policies/policy.js';
import { floorAbove } from '../../engine/risk.js';

/** Returns the gates that a limit in this currency could apply to. */
export function limitedGates(gates: Gate[], currency: string): Gate[] {
  return gates.filter((gate) => gate.amount?.currency === currency && isAutomatable(gate));
}

/** Explains why the limit is not valid for one of those gates, or returns undefined if it is valid. */
export function limitFault(limit: Limit, gate: Gate): string | undefined {
  const { matches, risk, floor, amount } = gate;
  if (risk === 'low') return `${matches} is low risk at any amount, so a limit cannot set its risk; use a condition`;
  const figure = inUnitsOfGate(limit, gate) ?? 0;
  if (figure === 0)
    return `${money(limit.under, limit.currency).display} is less than the unit that ${matches} counts in`;
  const highest = floorAbove('low', floor);
  const show = (each: number): string => money(each, limit.currency, amount?.minor_units).display;
  return figure > highest
    ? `${show(figure)} is past the floor of ${matches}, which the skill sets at ${show(highest)}`
    : undefined;
}
