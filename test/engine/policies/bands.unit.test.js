import t from 'tap';
import { effectiveBands } from '#src/engine/policies/bands.js';
import { bandedGate } from '../../support/policies.js';
import { ARCHIVE, CHARGE } from '../../support/skills.js';

const { gate } = bandedGate(CHARGE);
const NONE = { currency: null, skill_id: null, requires: null, matches: null, units: null, lapsed: false };
const forCurrency = (bands, currency = 'GBP') => ({ ...NONE, currency, bands });
const forOperation = (bands, more) => ({
  ...NONE,
  skill_id: gate.skill_id,
  requires: gate.requires,
  matches: gate.matches,
  units: { currency: 'GBP', minor_units: 2 },
  bands,
  ...more,
});
const bandsWith = (...settings) => effectiveBands(gate, settings).bands;

await t.test("an operation's bands replace its currency's, which replace the skill's", async (t) => {
  t.strictSame(bandsWith(), CHARGE.bands);
  t.strictSame(bandsWith(forCurrency({ low: 10 })), { low: 10 });
  t.strictSame(bandsWith(forCurrency({ low: 10 }), forOperation({ medium: 20 })), { medium: 20 });
  t.strictSame(effectiveBands(bandedGate(ARCHIVE).gate, [forCurrency({ low: 10 })]).bands, {});
});

await t.test('bands are converted between units, and never between currencies', async (t) => {
  t.strictSame(bandsWith(forOperation({ low: 7 }, { units: { currency: 'GBP', minor_units: 0 } })), { low: 700 });
  t.strictSame(bandsWith(forCurrency({ low: 10 }, 'EUR')), CHARGE.bands);
  t.strictSame(bandsWith(forOperation({ low: 10 }, { units: { currency: 'EUR', minor_units: 2 } })), CHARGE.bands);
});

await t.test("no setting passes the skill's floor", async (t) => {
  t.strictSame(effectiveBands(gate, [forCurrency({ medium: 9_000_000 })]), {
    bands: { medium: CHARGE.floor.high },
    source: 'currency',
    held_at_floor: true,
  });
});

await t.test('the setting of a skill that was removed can only make the bands stricter', async (t) => {
  t.strictSame(bandsWith(forOperation({ low: 90_000 }, { lapsed: true })), CHARGE.bands);
  t.strictSame(bandsWith(forOperation({ low: 10 }, { lapsed: true })), { low: 10 });
});
