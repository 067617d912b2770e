/** `npm run faults`. docs/faults.md says what it does. */
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Command, InvalidArgumentError, Option } from 'commander';
import { folderWith } from '../support/folders.js';
import { SEED } from '../support/seeded.js';
import { BREAKS } from './breaks.js';
import { deckFor, FAULTS } from './faults.js';

const ONE_RUN = fileURLToPath(new URL('one-run.js', import.meta.url));
const MOST_SHOWN = 10;
/** A planted bug that has not shown after this many of its faults was missed. */
const FAULTS_FOR_A_BUG = 100;

function wholeNumber(text) {
  if (!/^\d{1,15}$/.test(text)) throw new InvalidArgumentError('It must be a whole number.');
  return Number(text);
}

const command = new Command('npm run faults --')
  .description('Inflicts faults on a running Countersign, and compares what upstream received with the record.')
  .option('--runs <number>', 'how many runs to make, each on a new store', wholeNumber, 1)
  .option('--faults <number>', 'how many to inflict in each run', wholeNumber, 500)
  .option('--seed <number>', "chooses the first run's traffic and faults. Each later run adds one", wholeNumber, SEED)
  .addOption(
    new Option('--store <name>', 'a fleet, or one serve').choices(['postgres', 'embedded']).default('postgres'),
  )
  .option('--only <words>', 'only the kinds of fault that have these words in their names')
  .option('--keep <folder>', "keep each run's result there, and add up all that it holds")
  .addOption(
    new Option('--break <name>', 'plant a bug, and stop when the check catches it')
      .choices([...Object.keys(BREAKS), 'all'])
      .conflicts(['runs', 'faults', 'store', 'only', 'keep']),
  );
const { runs, faults, seed, store, only, keep, break: broken } = command.parse().opts();
if (only && !deckFor(store).some((name) => name.includes(only)))
  command.error(`error: no fault has "${only}" in its name`);

const folder = resolve(keep ?? folderWith());
mkdirSync(folder, { recursive: true });
const read = (file) => JSON.parse(readFileSync(file, 'utf8'));

/** A run that ends without a result has failed too. */
function runAlone(name, options) {
  const resultFile = join(folder, `${name}.json`);
  rmSync(resultFile, { force: true });
  const { status } = spawnSync(process.execPath, [ONE_RUN, JSON.stringify({ ...options, resultFile })], {
    stdio: 'inherit',
  });
  if (status === 130) process.exit(status);
  const violations = [{ kind: 'no_result', detail: `the run itself ended with status ${status}` }];
  if (!existsSync(resultFile))
    writeFileSync(resultFile, JSON.stringify({ ...options, struck: {}, figures: {}, violations }));
  return read(resultFile);
}

function catchBugs(names) {
  const rows = names.map((name) => {
    const { shows, by } = BREAKS[name];
    const { figures, violations } = runAlone(name, { store, seed, faults: FAULTS_FOR_A_BUG, broken: name });
    const found = violations.find(({ kind }) => kind === shows);
    console.log(
      `${name}: ${found ? `${shows}: ${found.detail}` : `missed, with ${JSON.stringify(violations.slice(0, 3))}`}`,
    );
    return [name, { fault: by, 'caught as': found?.kind ?? 'MISSED', 'after faults': figures.faults }];
  });
  console.table(Object.fromEntries(rows));
  return rows.every(([, row]) => row['caught as'] !== 'MISSED');
}

function addUp(counts, names = []) {
  const totals = Object.fromEntries(names.map((name) => [name, 0]));
  for (const [name, count] of counts.flatMap(Object.entries)) totals[name] = (totals[name] ?? 0) + count;
  return totals;
}

function inflictFaults() {
  for (let own = seed; own < seed + runs; own++) {
    const { figures, violations } = runAlone(`${store}-${own}`, { store, seed: own, faults, only });
    console.log(`seed ${own}: ${figures.faults} faults in ${figures.seconds} s, ${violations.length} violations`);
  }
  const files = readdirSync(folder).filter((file) => new RegExp(`^${store}-\\d+\\.json$`).test(file));
  const results = files.map((file) => read(join(folder, file)));
  const kinds = Object.keys(FAULTS).filter((name) => deckFor(store).includes(name) && name.includes(only ?? ''));
  console.table(
    addUp(
      results.map(({ struck }) => struck),
      kinds,
    ),
  );
  console.table(
    addUp(results.map(({ figures, violations }) => ({ runs: 1, ...figures, violations: violations.length }))),
  );
  const failed = results.filter(({ violations }) => violations.length > 0);
  for (const { seed, violations } of failed) {
    console.log(`The run with --seed ${seed} failed:`);
    for (const { kind, detail } of violations.slice(0, MOST_SHOWN)) console.log(`  ${kind}: ${detail}`);
  }
  return results.length > 0 && failed.length === 0;
}

const isGood = broken ? catchBugs(broken === 'all' ? Object.keys(BREAKS) : [broken]) : inflictFaults();
process.exitCode = isGood ? 0 : 1;
