import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { readFile } from '#src/control/policy-file/read.js';
import { loadSnapshot } from '#src/control/proposals/snapshot.js';
import { QUICK_STORE, startCountersign } from '../../support/countersign.js';
import { holdsForAll } from '../../support/seeded.js';
import { CHARGE, GATES } from '../../support/skills.js';

const countersign = await startCountersign(t, { store: QUICK_STORE });
const CAPS = { per_turn: 5, per_day: 5, expires_at: new Date(Date.now() + 30 * 86_400_000).toISOString() };
const fileWith = (parts) => ({ policies: [], bands: [], routes: {}, version: 1, ...parts });

/** Leaves out what only a real write gives: ids, authors and confirmations. */
function comparable({ catalog: { policies, bands, routes }, names }) {
  return {
    policies: policies.map(({ id, author_id: _author, unconfirmed: _gates, ...rest }) => [names.get(id), rest]),
    bands: bands.map(({ id: _id, ...rest }) => rest),
    routes,
  };
}

async function applyAndCompare(w, file) {
  const { after } = readFile(await loadSnapshot(countersign.sql, w.name), file);
  await w.admin.post('/v1/policy-file/apply', { file });
  assert.deepEqual(comparable(after), comparable(await loadSnapshot(countersign.sql, w.name)));
}

async function addGate(w, number) {
  const skill = countersign.files.skills[w.skillIds.payments];
  skill.gates = { ...GATES, more: { ...CHARGE, matches: `POST /more${number}` } };
  await countersign.reload();
}

await t.test('a projection is what applying the file really leaves', async (t) => {
  const w = await countersign.workspace(t, { agents: { idle: { skills: [] } } });
  const selector = fc.constantFrom(
    { selector: 'act', requires: 'charge' },
    { selector: 'act', requires: 'payout' },
    { selector: 'risk', max_risk: 'low' },
    { selector: 'risk', max_risk: 'medium' },
  );
  const agent = fc.constantFrom({}, { agent_id: 'billing' }, { agent_id: 'idle' });
  const rest = fc.constantFrom(
    { ...CAPS, mode: 'on' },
    { ...CAPS, mode: 'on', except: [{ requires: 'archive' }] },
    { ...CAPS, mode: 'trial' },
    { ...CAPS, mode: 'trial', daily_totals: ['90 EUR'] },
    { effect: 'exclude' },
  );
  const entry = (name) => fc.tuple(selector, agent, rest).map((parts) => Object.assign({ name }, ...parts));
  const operation = { skill_id: w.skillIds.payments, requires: 'charge', matches: 'POST /charges' };
  const file = fc.record({
    policies: fc.tuple(...['a', 'b', 'c'].map((name) => fc.option(entry(name), { freq: 8 }))),
    bands: fc.subarray([
      { currency: 'GBP', medium_under: '80 GBP' },
      { currency: 'EUR', low_under: '10 EUR' },
      { ...operation, low_under: '12.34 GBP' },
    ]),
    routes: fc.constantFrom({}, { high: { role_ids: ['admin'] } }, { low: { role_ids: ['admin'] } }),
  });
  let gates = 0;
  // Each case starts from what the last one left, so that policies have a history. That rules out shrinking.
  const property = fc.asyncProperty(fc.noShrink(file), fc.noShrink(fc.nat(4)), async (parts, dice) => {
    if (dice === 0) await addGate(w, ++gates);
    await applyAndCompare(w, fileWith({ ...parts, policies: parts.policies.filter(Boolean) }));
  });
  await holdsForAll(t, property, 60);
});

await t.test('a gate that waited for a policy in trial still waits after an edit away and back', async (t) => {
  const w = await countersign.workspace(t);
  const fileFor = (requires) => fileWith({ policies: [{ name: 'a', selector: 'act', requires, ...CAPS }] });
  await applyAndCompare(w, fileFor('charge'));
  await addGate(w, 1);
  await applyAndCompare(w, fileFor('payout'));
  await applyAndCompare(w, fileFor('charge'));
  t.match(await w.admin.list('/v1/approval-policies'), [{ waiting: [{ matches: 'POST /more1' }] }]);
});
