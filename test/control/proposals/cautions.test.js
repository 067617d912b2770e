import t from 'tap';
import { QUICK_STORE, startCountersign } from '../../support/countersign.js';
import { charges, outcomes } from '../../support/outcomes.js';
import { CHARGE, GATES } from '../../support/skills.js';

const countersign = await startCountersign(t, { store: QUICK_STORE });
const SMALL = { name: 'small', selector: 'act', requires: 'charge', per_turn: 9, per_day: 9, mode: 'on' };

const bodyOf = (policy) => ({ file: { policies: [policy], bands: [], routes: {}, version: 1 } });
const apply = (w, policy) => w.admin.post('/v1/policy-file/apply', bodyOf(policy));
const changeTo = async (w, policy) =>
  (await w.admin.post('/v1/policy-file/plan', bodyOf(policy))).changes.find(({ key }) => key === policy.name);

await t.test('a new policy gets a caution only if it is on', async (t) => {
  const w = await countersign.workspace(t);
  t.match((await changeTo(w, SMALL)).cautions, [/new policy is on/]);
  t.strictSame((await changeTo(w, { ...SMALL, mode: 'trial' })).cautions, []);
});

await t.test('an edit that widens a policy gets a caution, and the opposite edit gets none', async (t) => {
  const w = await countersign.workspace(t);
  const accounts = (op, ...value) => ({ conditions: [{ field: 'account', op, value }] });
  const under = (value) => ({ conditions: [{ field: 'pence', op: '<', value }] });
  const inDays = (days) => ({ expires_at: new Date(Date.now() + days * 86_400_000).toISOString() });
  const byRisk = { selector: 'risk', requires: undefined, max_risk: 'low' };
  async function check(narrow, wide, caution) {
    await apply(w, { ...SMALL, ...narrow });
    t.match((await changeTo(w, { ...SMALL, ...wide })).cautions, [caution]);
    t.strictSame((await changeTo(w, { ...SMALL, ...wide, mode: 'trial' })).cautions, []);
    await apply(w, { ...SMALL, ...wide });
    t.strictSame((await changeTo(w, { ...SMALL, ...narrow })).cautions, [], `narrowing again, after ${caution}`);
  }
  await check({ per_turn: 2 }, {}, /raises or drops per_turn/);
  await check({ per_day: 2 }, {}, /raises or drops per_day/);
  await check(
    { limit: { under: '5 GBP' } },
    { limit: { under: '6 GBP' } },
    /could spend more; it raises or drops limit/,
  );
  await check({ daily_totals: ['5 GBP'] }, {}, /daily_totals/);
  await check({ sum_per_day: { field: 'pence', max: 5 } }, {}, /sum_per_day/);
  await check({ max_risk: 'low' }, { max_risk: 'medium' }, /max_risk/);
  await check({ agent_id: 'billing' }, {}, /every agent/);
  await check(accounts('in', 'a'), {}, /a condition/);
  await check(accounts('in', 'a'), accounts('in', 'a', 'b'), /a condition/);
  await check(accounts('starts_with', 'a'), accounts('starts_with', 'a', 'b'), /a condition/);
  await check(under(5), under(6), /a condition/);
  await check({ ...byRisk, except: [{ requires: 'payout' }] }, byRisk, /drops an exception; it now covers payouts/);
  await check(inDays(5), inDays(6), /expires later/);
});

await t.test('a new name gets cautions for its fresh count and for the waiting gate that it accepts', async (t) => {
  const w = await countersign.workspace(t);
  await apply(w, SMALL);
  await outcomes(await w.inTurn(), charges(100));
  countersign.files.skills[w.skillIds.payments].gates = { ...GATES, more: { ...CHARGE, matches: 'POST /more' } };
  await countersign.reload();
  t.strictSame((await changeTo(w, { ...SMALL, per_day: 5 })).cautions, []);

  const { cautions, evidence } = await changeTo(w, { ...SMALL, name: 'renamed' });
  t.match(cautions, [/is on/, /waited for review: POST \/more\.$/, /“small” approved .*£1.00.*starts at zero/]);
  t.strictSame(evidence.warnings, []);
});
