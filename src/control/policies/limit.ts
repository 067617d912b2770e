/** Checks whether an amount is valid as a policy's own limit. */
import type { Gate } from '../../engine/gate.js';
import { inUnitsOfGate, isAutomatable, type Limit } from '../../engine/policies/policy.js';
import { actInWords, sumInWords } from '../../engine/policies/words.js';
import { floorAbove, type Risk } from '../../engine/risk.js';

/** Returns the gates that a limit in this currency could apply to. */
export function limitedGates(gates: Gate[], currency: string): Gate[] {
  return gates.filter((gate) => gate.amount?.currency === currency && isAutomatable(gate));
}

/** Explains why the limit is not valid for one of those gates, or returns undefined if it is valid. */
export function limitFault(limit: Limit, gate: Gate): string | undefined {
  const what = `some ${actInWords(gate.requires)} in ${gate.skill_id}`;
  if (gate.risk === 'low') return `${what} are low risk at any amount, so add a condition on the amount instead`;
  const figure = inUnitsOfGate(limit, gate) ?? 0;
  if (figure === 0) return `${sumInWords(limit.under, limit.currency)} is less than the smallest amount of ${what}`;
  return floorFault(gate, 'low', figure);
}

/** Explains why amounts up to `figure`, in the gate's units, cannot all count as this level of risk. */
export function floorFault(gate: Gate, level: Risk, figure: number): string | undefined {
  const highest = floorAbove(level, gate.floor);
  if (!gate.amount || figure <= highest) return undefined;
  const most = sumInWords(highest, gate.amount.currency, gate.amount.minor_units);
  return `can be at most ${most}, because a fixed rule for ${gate.skill_id} counts ${actInWords(gate.requires)} from that amount as riskier`;
}
