/** `npm run faults`. docs/faults.md says what it does. */
import { Command, InvalidArgumentError, Option } from 'commander';
import { run, tearDown } from '../support/script.js';
import { SEED } from '../support/seeded.js';
import { BREAKS } from './breaks.js';
import { deckFor } from './faults.js';
import { RIGS } from './rigs.js';
import { runFaults } from './run.js';

const MOST_SHOWN = 20;

function wholeNumber(text) {
  if (!/^\d{1,15}$/.test(text)) throw new InvalidArgumentError('It must be a whole number.');
  return Number(text);
}

const command = new Command('npm run faults --')
  .description('Inflicts faults on a running Countersign, and compares what upstream received with the record.')
  .option('--seed <number>', 'chooses the traffic and the faults', wholeNumber, SEED)
  .option('--faults <number>', 'how many to inflict on each store', wholeNumber, 200)
  .addOption(new Option('--store <name>', 'one store, in place of both').choices(Object.keys(RIGS)))
  .addOption(
    new Option('--break <name>', 'spoil the product first, and stop when the check notices')
      .choices(Object.keys(BREAKS))
      .implies({ store: 'postgres' }),
  );
const { seed, faults, store: chosen, break: broken } = command.parse().opts();
if (broken && chosen !== 'postgres') command.error('error: --break works only with --store postgres');

for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => void tearDown().then(() => process.exit(130)));

let isClean = true;
for (const store of chosen ? [chosen] : Object.keys(RIGS)) {
  console.log(`${store}: ${faults} faults, seed ${seed}`);
  const startedAt = performance.now();
  const seconds = () => Math.round((performance.now() - startedAt) / 1000);
  const { figures, violations } = await runFaults(run, {
    store,
    seed,
    faults,
    deck: deckFor(store, { lengthy: true }),
    sabotage: BREAKS[broken],
    onRound: (names, before) => console.log(`${String(seconds()).padStart(5)} s  #${before + 1} ${names.join('; ')}`),
  }).finally(tearDown);

  console.table({ ...figures, seconds: seconds(), violations: violations.length });
  for (const { kind, detail } of violations.slice(0, MOST_SHOWN)) console.log(`${kind}: ${detail}`);
  isClean &&= violations.length === 0;
}
process.exit(isClean ? 0 : 1);
