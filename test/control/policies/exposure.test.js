import t from 'tap';
import { startCountersign } from '../../support/countersign.js';
import { answered, charges, outcomes } from '../../support/outcomes.js';
import { CHARGE } from '../../support/skills.js';

const countersign = await startCountersign(t);
const pence = (op, value) => ({ field: 'pence', op, value });

async function exposureOf(w, terms) {
  const policy = { selector: 'act', requires: 'charge', per_turn: 10, per_day: 10, ...terms };
  const { exposure } = await w.admin.post('/v1/approval-policies/preview', policy);
  return exposure.flatMap(({ request, day }) => [request?.display ?? null, day?.display ?? null]);
}

await t.test('the most that a policy could spend is the tightest of its bounds', async (t) => {
  const w = await countersign.workspace(t);
  for (const [terms, expected] of [
    [{}, [null, null]],
    [{ max_risk: 'low' }, ['£49.99', '£499.90']],
    [{ max_risk: 'medium', daily_totals: { GBP: 30_000 } }, ['£199.99', '£300.00']],
    [{ sum_per_day: { field: 'pence', max: 700 } }, ['£7.00', '£7.00']],
    [{ conditions: [pence('<', 1000), pence('<=', 2000)] }, ['£9.99', '£99.90']],
    [{ conditions: [pence('>', 1000)] }, [null, null]],
    [{ conditions: [pence('in', [100, -300])] }, ['£3.00', '£30.00']],
    [{ conditions: [pence('<=', 100), pence('>=', -900)] }, ['£9.00', '£90.00']],
    [{ selector: 'risk', requires: null, max_risk: 'low' }, ['€74.99', '€749.90', '£49.99', '£499.90']],
    [{ requires: 'archive' }, []],
  ]) {
    t.strictSame(await exposureOf(w, terms), expected, JSON.stringify(terms));
  }
  await w.admin.put('/v1/settings', { auto_approve_max_risk: 'low' });
  t.strictSame(await exposureOf(w, {}), ['£49.99', '£499.90'], 'the ceiling');
});

await t.test('a test of the number bounds money, unless the policy lists another currency', async (t) => {
  const w = await countersign.workspace(t);
  const amount = { ...CHARGE.amount, currency_field: 'in' };
  countersign.files.skills[w.skillIds.payments].gates = { charge: { ...CHARGE, binds: ['pence', 'in'], amount } };
  await countersign.reload();
  const conditions = [pence('<=', 100)];
  t.strictSame(await exposureOf(w, { conditions }), ['£1.00', '£10.00']);
  conditions.push({ field: 'in', op: 'in', value: ['GBP', 'KWD'] });
  t.strictSame(await exposureOf(w, { conditions }), [null, null]);
});

await t.test('what is left of a cap is never below zero', async (t) => {
  const w = await countersign.workspace(t);
  const policy = await w.policy({ daily_totals: { GBP: 1000 } });
  await outcomes(await w.withKey(), charges(700));
  const { usage } = await w.edit(policy, { daily_totals: { GBP: 500 } });
  t.strictSame(usage.at(-1).display, { max: '£5.00', used: '£7.00', left: '£0.00' });
});

await t.test('a line is previewed under the band that it would set, and nothing is written', async (t) => {
  const w = await countersign.workspace(t);
  await answered(w, 'approve', charges(7999, 8000));
  const line = { requires: 'charge', currency: 'GBP', low: 8000, daily_total: 50_000 };
  const preview = (body) => w.admin.post('/v1/approval-policies/one-line/preview', body);
  t.match((await preview(line)).replay, {
    would_approve_money: [{ display: '£79.99' }],
    would_ask_money: [{ display: '£80.00' }],
  });
  await t.rejects(preview({ ...line, low: 500_001 }), /400.*can be at most £5,000/);
  t.strictSame([await w.admin.list('/v1/approval-bands'), await w.admin.list('/v1/approval-policies')], [[], []]);
});
