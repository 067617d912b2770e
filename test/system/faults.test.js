import t from 'tap';
import { BREAKS } from '../faults/breaks.js';
import { deckFor } from '../faults/faults.js';
import { runFaults } from '../faults/run.js';
import { needsPostgres } from '../support/postgres.js';
import { SEED } from '../support/seeded.js';

t.setTimeout(900_000);
const options = { ...needsPostgres(), timeout: 600_000 };

for (const store of ['postgres', 'embedded']) {
  await t.test(`on ${store}, every guarantee holds through each kind of fault (SEED=${SEED})`, options, async (t) => {
    const deck = [...new Set(deckFor(store, { lengthy: false }))];
    const { figures, violations } = await runFaults(t, { store, seed: SEED, deck, faults: deck.length });
    t.strictSame(violations, []);
    t.equal(figures.faults, deck.length);
    t.comment(JSON.stringify(figures));
  });
}

for (const [name, sabotage] of Object.entries(BREAKS)) {
  await t.test(`with the product broken (${name}), the check reports ${sabotage.shows}`, options, async (t) => {
    const deck = [sabotage.soonestBy];
    const { figures, violations } = await runFaults(t, { store: 'postgres', seed: SEED, deck, faults: 200, sabotage });
    t.ok(
      violations.some(({ kind }) => kind === sabotage.shows),
      `after ${figures.faults} faults`,
    );
  });
}
