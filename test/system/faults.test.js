import '../support/cluster/own-namespaces.js';
import { execFileSync } from 'node:child_process';
import t from 'tap';
import { BREAKS } from '../faults/breaks.js';
import { deckFor, FAULTS } from '../faults/faults.js';
import { runFaults } from '../faults/run.js';
import { needsPostgres } from '../support/postgres.js';
import { SEED } from '../support/seeded.js';

execFileSync('ip', ['link', 'set', 'lo', 'up']);
t.setTimeout(900_000);
const options = { ...needsPostgres(), timeout: 600_000 };

for (const store of ['postgres', 'embedded']) {
  await t.test(`on ${store}, every guarantee holds through each kind of fault (SEED=${SEED})`, options, async (t) => {
    const deck = [...new Set(deckFor(store))].filter((name) => !FAULTS[name].isLengthy);
    const { struck, figures, violations } = await runFaults(t, { store, seed: SEED, deck, faults: deck.length });
    t.strictSame(violations, []);
    t.strictSame(struck, Object.fromEntries(deck.map((name) => [name, 1])));
    t.comment(JSON.stringify(figures));
  });
}

// These patch only SQL, so they need no build.
for (const name of ['skip-record', 'cap-follows-clock']) {
  const bug = BREAKS[name];
  await t.test(`with the product broken (${name}), the check reports ${bug.shows}`, options, async (t) => {
    const { figures, violations } = await runFaults(t, {
      store: 'postgres',
      seed: SEED,
      deck: [bug.by],
      faults: 200,
      bug,
    });
    t.ok(
      violations.some(({ kind }) => kind === bug.shows),
      `after ${figures.faults} faults`,
    );
  });
}
