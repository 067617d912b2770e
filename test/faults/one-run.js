/** Makes one run in namespaces of its own, where it can mount a disk to fill. `main.js` gives it its options as JSON. */
import '../support/cluster/own-namespaces.js';
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { run, tearDown } from '../support/script.js';
import { BREAKS } from './breaks.js';
import { deckFor } from './faults.js';
import { runFaults } from './run.js';

execFileSync('ip', ['link', 'set', 'lo', 'up']);
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => void tearDown().then(() => process.exit(130)));

const { store, seed, faults, only, broken, resultFile } = JSON.parse(process.argv[2]);
const bug = BREAKS[broken];
const deck = bug ? [bug.by] : deckFor(store).filter((name) => name.includes(only ?? ''));
const inSeconds = (ms) => `${(ms / 1000).toFixed(1)} s`;

const result = await runFaults(run, {
  store,
  seed,
  faults,
  deck,
  bug,
  onStruck: ({ name, count, ms }) =>
    console.log(`seed ${seed}  ${inSeconds(performance.now()).padStart(8)}  #${count} ${name} (${inSeconds(ms)})`),
}).finally(tearDown);
writeFileSync(resultFile, JSON.stringify(result, undefined, 2));
process.exit(0);
