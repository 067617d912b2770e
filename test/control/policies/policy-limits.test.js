import t from 'tap';
import { startCountersign } from '../../support/countersign.js';
import { charges, outcomes, penceSent } from '../../support/outcomes.js';
import { CHARGE } from '../../support/skills.js';

const countersign = await startCountersign(t);
const POLICIES = '/v1/approval-policies';
const LINE = { requires: 'charge', currency: 'GBP', low: 400_000, daily_total: 900_000, per_turn: 20 };
const line = (w, more) => w.admin.post(`${POLICIES}/one-line`, { ...LINE, ...more });
const under = (figure) => ({ limit: { currency: 'GBP', under: figure } });
const withGate = (t, gate) => countersign.workspace(t, { skills: { payments: { gates: { gate } } } });

await t.test("one agent's line changes nothing for another, in trial, on or revoked", async (t) => {
  const w = await countersign.workspace(t, { agents: { support: {} } });
  await w.policy({ agent_id: 'billing', max_risk: 'low' });
  const [billing, support] = [await w.withKey(), await w.withKey('support')];
  const policy = await line(w, { agent_id: 'support' });
  t.match(policy, { summary: 'under £4,000 by', limit_money: { display: '£4,000.00' } });

  for (const step of [() => undefined, () => w.edit(policy, { mode: 'on' }), () => w.revoke(policy)]) {
    await step();
    const held = await billing.post('/charges', charges(399_900)[0]);
    t.has(await w.approvalOf(held), { risk: 'high', reason: 'over_max_risk' });
    await outcomes(support, charges(399_999, 400_000));
  }
  t.strictSame(penceSent(w), [399_999]);
  t.strictSame(await w.admin.list('/v1/approval-bands'), []);
});

await t.test('a line in trial marks what it would let out, and moves no approval to other people', async (t) => {
  const w = await countersign.workspace(t);
  await w.admin.put('/v1/approval-routes/high', { role_ids: ['admin'] });
  const { id } = await line(w);
  const held = await (await w.withKey()).post('/charges', charges(399_900)[0]);
  t.hasStrict(await w.approvalOf(held), { risk: 'high', would_auto_approve: id });
  t.strictSame((await w.approvalOf(held)).asked_role_ids, ['admin']);
});

await t.test(
  'a limit holds whatever the bands or max_risk say, and only for an amount that can be trusted',
  async (t) => {
    const w = await countersign.workspace(t);
    const policy = await w.policy({ ...under(1000), max_risk: 'high' });
    await w.admin.put('/v1/approval-bands', { currency: 'GBP', bands: { low: 90_000 } });
    await outcomes(await w.withKey(), charges(1000, 999, '5', -5, 5.5, undefined));
    t.strictSame(penceSent(w), [999]);
    t.match(policy.exposure, [{ request: { amount: 999 } }]);
  },
);

await t.test('a limit passes no floor, ceiling or exclusion', async (t) => {
  const w = await withGate(t, CHARGE);
  await t.rejects(w.policy(under(500_001)), /limit.under: can be at most £5,000,/);
  const policy = await w.policy(under(400_000));
  const agent = await w.withKey();

  countersign.files.skills[w.skillIds.payments].gates = { gate: { ...CHARGE, floor: { high: 30_000 } } };
  await countersign.reload();
  t.match((await w.admin.post(`${POLICIES}/${policy.id}/accept`, {})).warnings, [/higher than a fixed rule allows/]);
  t.strictSame(await outcomes(await w.withKey(), charges(30_000, 29_999)), ['over_max_risk', 'sent']);

  await w.admin.put('/v1/settings', { auto_approve_max_risk: 'none' });
  await outcomes(agent, charges(1));
  await w.admin.put('/v1/settings', { auto_approve_max_risk: 'high' });
  await w.policy({ effect: 'exclude', selector: 'risk', max_risk: 'low' });
  t.strictSame(await outcomes(agent, charges(2)), ['excluded']);
  t.strictSame(penceSent(w), [29_999]);
});

await t.test('an edit drops a limit only by saying so', async (t) => {
  const w = await countersign.workspace(t);
  const policy = await w.policy(under(1000));
  t.has(await w.edit(policy, { limit: undefined, per_day: 5 }), under(1000));
  t.equal((await w.edit(policy, { limit: null })).limit, null);
  await t.rejects(w.policy({ selector: 'risk', max_risk: 'low', ...under(1) }), /limit: is no part/);
  await t.rejects(w.policy({ limit: { currency: 'USD', under: 1 } }), /limit.currency/);
});

const IN_ANY_CURRENCY = {
  ...CHARGE,
  binds: [...CHARGE.binds, 'currency'],
  amount: { ...CHARGE.amount, currency_field: 'currency', currency_case: 'lower' },
  floor: undefined,
};
const AT_MOST = { field: 'pence', op: '<=', value: 5000 };
const inCurrencies = (...codes) => codes.map((currency) => ({ account: 'a', pence: 4000, currency }));
const currenciesSent = (w) => w.sent().map((body) => JSON.parse(body).currency);

for (const [figure, terms] of Object.entries({
  'a test': { conditions: [AT_MOST] },
  'a listed amount': { conditions: [{ field: 'pence', op: 'in', value: [4000] }] },
  'a sum': { sum_per_day: { field: 'pence', max: 50_000 } },
  'a total': { daily_totals: { GBP: 50_000 } },
  'a limit': under(5000),
})) {
  await t.test(`${figure} that reads back in pounds lets out no other currency`, async (t) => {
    const w = await withGate(t, IN_ANY_CURRENCY);
    t.match((await w.policy(terms)).summary, '£');
    await outcomes(await w.withKey(), inCurrencies('kwd', 'GBP', undefined, null, ['gbp'], 'gbp'));
    t.strictSame(currenciesSent(w), ['gbp']);
  });
}

await t.test('a policy that names another currency lets it out, and does not read back in pounds', async (t) => {
  const w = await withGate(t, IN_ANY_CURRENCY);
  const policy = await w.policy({ conditions: [AT_MOST, { field: 'currency', op: '=', value: 'kwd' }] });
  t.notMatch(policy.summary, '£');
  await outcomes(await w.withKey(), inCurrencies('gbp', 'kwd'));
  t.strictSame(currenciesSent(w), ['kwd']);
});

await t.test("the preview and the answer say when a revoked policy's total is left behind", async (t) => {
  const w = await countersign.workspace(t, { agents: { support: {} } });
  const terms = { agent_id: 'billing', mode: 'on' };
  const old = await line(w, terms);
  await outcomes(await w.withKey(), charges(1000, 250));
  await w.revoke(old);

  const warning = new RegExp(`“${old.name}” approved 2 requests for £12.50 .* starts at zero`);
  const whole = { selector: 'act', requires: 'charge', per_turn: 1, per_day: 1 };
  t.match((await w.admin.post(`${POLICIES}/one-line/preview`, { ...LINE, ...terms })).warnings, [warning]);
  t.match((await w.admin.post(`${POLICIES}/preview`, whole)).warnings, [warning]);
  const again = await line(w, terms);
  t.match(again.warnings, [warning]);
  t.strictSame((await line(w, { agent_id: 'support' })).warnings, []);
  await countersign.shiftClock(t, '25 hours');
  t.strictSame((await w.admin.get(`${POLICIES}/${again.id}`)).warnings, []);
});
