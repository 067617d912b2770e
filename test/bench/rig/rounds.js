/** Lets contenders take turns, and prints their figures and how those stand to a target. */
const WARM_UP = 3;

export const median = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];
const shown = (value) => value.toLocaleString('en', { maximumFractionDigits: value < 100 ? 1 : 0 });

/**
 * Measures each contender in turn, round after round, so that a slow spell of the machine falls on them all. The first
 * round is longer, warms up, and is dropped. Prints each column's median with its lowest and highest, and gives the medians.
 * Beside a contender's medians, `rounds` has each round's own result.
 */
export async function compare(title, columns, contenders, measure, { rounds, seconds }) {
  const results = Object.fromEntries(Object.keys(contenders).map((name) => [name, []]));
  for (let round = 0; round <= rounds; round++) {
    for (const [name, contender] of Object.entries(contenders)) {
      const result = await measure(contender, round === 0 ? seconds * WARM_UP : seconds);
      if (round > 0) results[name].push(result);
    }
  }

  console.log(
    `\n| ${[title, ...Object.values(columns)].join(' | ')} |\n|${'---|'.repeat(Object.keys(columns).length + 1)}`,
  );
  const medians = {};
  for (const [name, all] of Object.entries(results)) {
    medians[name] = { rounds: all };
    const cells = Object.keys(columns).map((column) => {
      const values = all.map((result) => result[column]);
      medians[name][column] = median(values);
      return `${shown(median(values))} (${shown(Math.min(...values))} to ${shown(Math.max(...values))})`;
    });
    console.log(`| ${[name, ...cells].join(' | ')} |`);
  }
  return medians;
}

/** Gives, for each round, one contender's figure over another's. */
export const ratios = (one, other, column) =>
  one.rounds.map((result, round) => result[column] / other.rounds[round][column]);

/** Prints a figure beside its target. Given a figure for each round, it judges their median, and adds their range. */
export function target(what, figures, { atMost = Infinity, atLeast = -Infinity }) {
  const all = [figures].flat();
  const value = median(all);
  const exact = (each) => each.toLocaleString('en', { maximumFractionDigits: each < 10 ? 2 : 0 });
  const range = all.length > 1 ? `${exact(Math.min(...all))} to ${exact(Math.max(...all))}; ` : '';
  const goal = atMost < Infinity ? `at most ${atMost}` : `at least ${atLeast}`;
  console.log(
    `${value <= atMost && value >= atLeast ? 'met   ' : 'MISSED'}  ${what}: ${exact(value)} (${range}${goal})`,
  );
}
