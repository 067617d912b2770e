/** Defines the past requests that a suggestion is learnt from. */
import type { Facts } from '../facts.js';
import type { Cap } from '../policies/commitment.js';
import { type Condition, holds } from '../policies/conditions.js';
import type { BandedGate } from '../policies/policy.js';

/** A past request, read by the current version of its gate. */
export interface Example extends BandedGate {
  /** The approval's, or the record's. */
  id: string;
  facts: Facts;
  at: Date;
  turn_id: string;
  /** `automatic` if a policy approved it. One that was sent and then disputed counts as `declined`. */
  answer: 'approved' | 'declined' | 'automatic';
  /** For a declined request that reached a person only because it was past a cap: that cap, as it was then. */
  capped?: Capped | undefined;
}

export interface Capped extends Cap {
  why: string;
}

/** The values that an example has for a field, each as JSON text. Undefined if it lacks the field. */
export function valuesIn({ gate, facts }: Example, field: string): string[] | undefined {
  // A limit applies to the total of a list of amounts.
  const values = facts.tested.get(field);
  const isTotalled = values && values.length > 1 && field === gate.amount?.field && facts.amount !== undefined;
  return isTotalled ? [String(facts.amount)] : values;
}

export function meets(example: Example, conditions: Condition[]): boolean {
  return conditions.every((condition) => holds(condition, valuesIn(example, condition.field)));
}

export const declinedIn = (examples: Example[]): Example[] => examples.filter(({ answer }) => answer === 'declined');

/** Leaves out what a policy let out in a turn in which a person declined something, because it may be more of the same. */
export function approvedIn(examples: Example[]): Example[] {
  const suspect = new Set(declinedIn(examples).map(({ turn_id }) => turn_id));
  return examples.filter(
    ({ answer, turn_id }) => answer === 'approved' || (answer === 'automatic' && !suspect.has(turn_id)),
  );
}
