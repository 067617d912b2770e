const WARM_UP = 3;

const median = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];
const shown = (value) => value.toLocaleString('en', { maximumFractionDigits: value < 100 ? 1 : 0 });

/**
 * Measures each contender in turn, round after round, so that a slow spell of the machine falls on them all. The first
 * round is longer, warms up, and is dropped. Prints each column's median with its lowest and highest, and gives the medians.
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
    medians[name] = {};
    const cells = Object.keys(columns).map((column) => {
      const values = all.map((result) => result[column]);
      medians[name][column] = median(values);
      return `${shown(median(values))} (${shown(Math.min(...values))} to ${shown(Math.max(...values))})`;
    });
    console.log(`| ${[name, ...cells].join(' | ')} |`);
  }
  return medians;
}

/** Prints a figure beside its target. */
export function target(what, value, { atMost = Infinity, atLeast = -Infinity }) {
  const goal = atMost < Infinity ? `at most ${atMost}` : `at least ${atLeast}`;
  const figure = value.toLocaleString('en', { maximumFractionDigits: value < 10 ? 2 : 0 });
  console.log(`${value <= atMost && value >= atLeast ? 'met   ' : 'MISSED'}  ${what}: ${figure} (${goal})`);
}
