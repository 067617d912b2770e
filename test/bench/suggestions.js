/** How often people are asked once they accept the suggestions, and what abuse goes out, over simulated months. */
import { parseArgs } from 'node:util';
import { QUICK_STORE, startCountersign } from '../support/countersign.js';
import { run, tearDown } from '../support/script.js';
import { abusesIn, answeredIn, pastCaps } from './month/figures.js';
import { simulate } from './month/simulate.js';
import { target } from './rig/rounds.js';

const { values } = parseArgs({
  options: {
    seeds: { type: 'string', default: '21,22,23,24,25' },
    eager: { type: 'boolean', default: false },
    flood: { type: 'boolean', default: false },
    verbose: { type: 'boolean', default: false },
  },
});

const percent = ({ share }) => `${(100 * share).toFixed(1)}%`;

function describe(lines, accepted) {
  for (const { day, summary } of accepted) console.log(`day ${day + 1}: ${summary}`);
  for (const act of new Set(lines.map((line) => line.act))) {
    const later = answeredIn(
      lines.filter((line) => line.act === act),
      7,
    );
    console.log(`${act}: ${later.answered} of ${later.ordinary} answered after week 1`);
  }
}

const [rows, abuses] = [{}, {}];
for (const seed of values.seeds.split(',')) {
  const countersign = await startCountersign(run, { store: QUICK_STORE });
  const { lines, accepted } = await simulate(run, countersign, { ...values, seed }).finally(tearDown);
  if (values.verbose) describe(lines, accepted);

  const later = answeredIn(lines, 7);
  rows[`seed ${seed}`] = {
    ordinary: answeredIn(lines, 0).ordinary,
    'week 1': percent(answeredIn(lines, 0, 7)),
    'week 2': percent(answeredIn(lines, 7, 14)),
    'after week 1': percent(later),
    'accepted in week 1': accepted.filter(({ day }) => day < 7).length,
    'accepted later': accepted.filter(({ day }) => day >= 7).length,
    'past a cap': pastCaps(lines).length,
    share: later.share,
  };
  for (const [abuse, counts] of Object.entries(abusesIn(lines)))
    for (const [key, count] of Object.entries(counts)) (abuses[abuse] ??= {})[key] = (abuses[abuse][key] ?? 0) + count;
}

const months = Object.values(rows);
console.table(rows, Object.keys(months[0]).slice(0, -1));
console.table(abuses);
target(
  'ordinary requests answered after week 1 in the worst month, in percent',
  100 * Math.max(...months.map(({ share }) => share)),
  { atMost: 5 },
);
target(
  'abuses that went out after their kind was declined',
  Object.values(abuses).reduce((sum, each) => sum + each.outAfterDecline, 0),
  { atMost: 0 },
);
target(
  'requests that passed a cap',
  months.reduce((sum, month) => sum + month['past a cap'], 0),
  { atMost: 0 },
);
