/** Finds the declined requests that were part of a flood. A cap can stop those, where no condition could. */
import { COUNT } from '../policies/commitment.js';
import { type Capped, declinedIn, type Example } from './examples.js';
import { busiestOf } from './usage.js';

/**
 * The highest cap that stops each such request. Either that cap really did stop it, or more had gone out in its turn
 * than in any turn without a decline. Any other decline must fail a condition, because on a quieter day a cap would
 * have had room for it.
 *
 * Takes the examples that a policy would count, oldest first.
 */
export function floodsIn(examples: Example[]): Map<Example, Capped> {
  const suspect = new Set(declinedIn(examples).map(({ turn_id }) => turn_id));
  const usual = busiestOf(examples.filter(({ turn_id }) => !suspect.has(turn_id))).turn;
  const [floods, counts] = [new Map<Example, Capped>(), new Map<string, number>()];
  for (const example of examples) {
    const { answer, turn_id, facts, capped } = example;
    const max = counts.get(turn_id) ?? 0;
    if (answer !== 'declined') counts.set(turn_id, max + Number(facts.count));
    else if (capped) floods.set(example, capped);
    else if (usual > 0 && max > usual)
      floods.set(example, {
        reason: 'over_per_turn',
        meter: COUNT,
        max,
        why: `it came after ${max} others in one run of the agent`,
      });
  }
  return floods;
}
