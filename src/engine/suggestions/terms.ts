/** Converts between a policy's terms and the plain list of conditions that is learnt. */
import type { Gate } from '../gate.js';
import { rescale, standardMinorUnits } from '../money.js';
import type { Condition } from '../policies/conditions.js';
import { limitAt, type Terms } from '../policies/policy.js';
import { isList } from '../request/fields.js';
import { floorAbove, type Risk } from '../risk.js';

/** A policy's conditions, with its own limit written as one. */
export function conditionsOf(terms: Terms, gate: Gate): Condition[] {
  const limit = limitAt(terms, gate);
  return limit === undefined
    ? terms.conditions
    : [{ field: gate.amount!.field, op: '<', value: limit }, ...terms.conditions];
}

/**
 * The ways to write these conditions as terms, with the caps still to be set. The bound on the amount can be the policy's
 * own limit, which needs only a ceiling of `low` but stops at the skill's floor. That way comes first.
 */
export function waysToWrite(agent_id: string, gate: Gate, conditions: Condition[], max_risk: Risk): Terms[] {
  const { skill_id, requires, matches, amount } = gate;
  const plain: Terms = {
    selector: 'operation',
    effect: 'include',
    agent_id,
    requires,
    skill_id,
    matches,
    // Without an amount, every request to a gate has the same risk.
    max_risk: amount ? max_risk : null,
    limit: null,
    conditions,
    per_turn: 1,
    per_day: 1,
    sum_per_day: null,
    daily_totals: {},
    mode: 'trial',
    expires_at: null,
  };
  const bound = conditions.find(({ field, op }) => field === amount?.field && op === '<');
  if (!amount || !bound || gate.risk === 'low') return [plain];

  const { currency, minor_units } = amount;
  const figure = BigInt(Math.min(Number(bound.value), floorAbove('low', gate.floor)));
  const limit = { currency, under: Number(rescale(figure, minor_units, standardMinorUnits(currency), 'down')) };
  const limited: Terms = { ...plain, max_risk: 'low', limit, conditions: conditions.filter((each) => each !== bound) };
  // A condition would bound each amount in a list, and not their total.
  return isList(amount.field) ? [limited] : [limited, plain];
}
