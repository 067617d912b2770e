import t from 'tap';
import { startCountersign } from '../../support/countersign.js';
import { answered, charges, outcomes, penceSent } from '../../support/outcomes.js';
import { CHARGE, GATES } from '../../support/skills.js';

const countersign = await startCountersign(t);
const ONE_LINE = '/v1/approval-policies/one-line';
const LINE = { requires: 'charge', currency: 'GBP', low: 3000, daily_total: 5000 };

const chargeAt = (name, amount, more) => ({
  ...CHARGE,
  matches: `POST /${name}`,
  amount: { ...CHARGE.amount, ...amount },
  ...more,
});
const withGates = (t, gates) => countersign.workspace(t, { skills: { payments: { gates } } });
const bandsSet = async (w) =>
  Object.fromEntries((await w.admin.list('/v1/approval-bands')).map(({ matches, bands }) => [matches, bands]));
const amounts = (w, query = '') => w.admin.list(`/v1/approvals/amounts?requires=charge${query}`);

await t.test('the one line lets charges under its figure through, up to its total, once it is on', async (t) => {
  const w = await countersign.workspace(t, { agents: { support: {} } });
  const policy = await w.admin.post(ONE_LINE, { ...LINE, agent_id: 'billing' });
  t.hasStrict(policy, {
    status: 'trial',
    selector: 'act',
    max_risk: 'low',
    per_turn: 1,
    per_day: 20,
    daily_totals: { GBP: 5000 },
  });
  const inNewTurn = async (pence, turn) => (await outcomes(await w.inTurn(turn), charges(pence)))[0];
  t.equal(await inNewTurn(1), 'in_trial');

  await w.edit(policy, { mode: 'on' });
  t.strictSame(await outcomes(await w.inTurn(), charges(3000, 2999, 2)), ['over_max_risk', 'sent', 'over_per_turn']);
  t.equal(await inNewTurn(3, { agent_id: 'support' }), 'no_policy');
  t.strictSame([await inNewTurn(2002), await inNewTurn(2001)], ['over_daily_total', 'sent']);
  t.strictSame(penceSent(w), [2999, 2001]);
});

await t.test(
  "it moves no band, and covers that act's operations in that currency, each in its own units",
  async (t) => {
    const w = await withGates(t, {
      charge: CHARGE,
      pounds: chargeAt('pounds', { minor_units: 0 }, { bands: { low: 5, medium: 30 } }),
      already: chargeAt('already', {}, { bands: { low: 3050 } }),
      euros: chargeAt('euros', { currency: 'EUR' }),
      never: chargeAt('never', {}, { auto: 'never' }),
      tips: chargeAt('tips', {}, { requires: 'tip' }),
    });
    await w.admin.post(ONE_LINE, { ...LINE, low: 3050, mode: 'on', per_turn: 5 });
    t.strictSame(await bandsSet(w), {});
    const agent = await w.withKey();
    t.strictSame(await outcomes(agent, charges(30, 29), '/pounds'), ['over_max_risk', 'sent']);
    for (const path of ['/euros', '/never', '/tips']) await outcomes(agent, charges(1), path);
    t.strictSame(penceSent(w), [29]);
  },
);

await t.test('a refused line leaves no band, no policy and no entry in the audit log', async (t) => {
  const w = await withGates(t, {
    charge: CHARGE,
    pounds: chargeAt('pounds', { minor_units: 0 }, { bands: undefined, floor: { high: 100 } }),
    tips: chargeAt('tips', {}, { requires: 'tip', risk: 'low', bands: undefined }),
  });
  const audited = await w.admin.list('/v1/audit-log');
  for (const [changes, message] of [
    [{ low: 10_100 }, /low: can be at most £100,/],
    [{ low: 99 }, /low: £0\.99 is less than the smallest amount/],
    [{ expires_at: '2001-01-01T00:00:00Z' }, /expires_at/],
    [{ agent_id: 'nobody' }, /agent_id/],
    [{ daily_total: undefined }, /daily_total/],
    [{ currency: 'EUR' }, /requires: no agent can make charges in EUR/],
    [{ requires: 'tip' }, /low risk at any amount/],
  ]) {
    const answer = await w.admin.call('POST', ONE_LINE, Object.assign({ ...LINE, mode: 'on' }, changes));
    t.match(answer, { status: 400, json: { message } }, JSON.stringify(changes));
  }
  t.equal((await (await w.person('approver')).call('POST', ONE_LINE, LINE)).status, 403);
  t.strictSame([await bandsSet(w), await w.admin.list('/v1/approval-policies')], [{}, []]);
  const ofDelegation = (log) => log.filter(({ action }) => /^(bands|policy)\./.test(action));
  t.strictSame(ofDelegation(await w.admin.list('/v1/audit-log')), ofDelegation(audited));
  t.strictSame(await outcomes(await w.withKey(), charges(1)), ['no_policy']);
});

await t.test('the offer comes with the third approval, and counts only what people approved here', async (t) => {
  const w = await countersign.workspace(t);
  const count = () => w.admin.get('/v1/approvals/answered?requires=charge');
  await answered(await countersign.workspace(t), 'approve', charges(70_000));
  await answered(w, 'approve', charges(1200, 3850));
  await answered(w, 'decline', charges(90_000));
  await outcomes(await w.withKey(), charges(80_000));
  t.hasStrict(await amounts(w), [{ count: 2, offer: null }]);
  t.hasStrict(await count(), { count: 2, declined: 1, offer: false });

  await answered(w, 'approve', charges(50, '99999', -99_999));
  t.hasStrict(await count(), { count: 5, offer: true });
  const [offered] = await amounts(w);
  t.hasStrict(offered, {
    count: 3,
    largest: { display: '£38.50' },
    total: { display: '£51.00' },
    offer:
      '3 charge requests approved in the last 30 days, all under £40.00. Approve those under £50.00 automatically?',
  });
  await w.admin.post(ONE_LINE, { ...LINE, low: offered.suggested_low.amount, mode: 'on' });
  t.strictSame(await outcomes(await w.withKey(), charges(5000, 4999)), ['over_max_risk', 'sent']);

  await countersign.shiftClock(t, '31 days');
  t.strictSame(await amounts(w), []);
  t.match(await amounts(w, '&days=32'), [{ count: 3 }]);
});

await t.test('both figures of the offer are round, and strictly above the largest amount', async (t) => {
  const w = await countersign.workspace(t);
  for (const [largest, ...figures] of [
    [0, 1, 1],
    [999, 1000, 1000],
    [1000, 2000, 2000],
    [3999, 4000, 5000],
    [4000, 5000, 5000],
    [5000, 6000, 10_000],
  ]) {
    await answered(w, 'approve', charges(largest));
    const [{ all_under, suggested_low }] = await amounts(w);
    t.strictSame([all_under.amount, suggested_low.amount], figures, String(largest));
  }
});

await t.test("amounts are kept apart by currency, the most approved first, in the currency's own units", async (t) => {
  const w = await withGates(t, {
    pounds: chargeAt('pounds', { minor_units: 0 }),
    fine: chargeAt('fine', { minor_units: 4 }),
    yen: chargeAt('yen', { currency: 'JPY', minor_units: 0 }),
  });
  await answered(w, 'approve', charges(700), { path: '/yen' });
  await answered(w, 'approve', charges(12), { path: '/pounds' });
  await answered(w, 'approve', charges(199_901), { path: '/fine' });
  t.hasStrict(await amounts(w), [
    { currency: 'GBP', count: 2, largest: { amount: 2000 }, total: { display: '£32.00' } },
    { currency: 'JPY', count: 1, all_under: { display: '¥800' }, suggested_low: { display: '¥1,000' } },
  ]);
});

await t.test('no line is offered that would then be refused', async (t) => {
  const w = await withGates(t, {
    ...GATES,
    euros: chargeAt('euros', { currency: 'EUR' }, { auto: 'never' }),
    dollars: chargeAt('dollars', { currency: 'USD' }, { risk: 'low', bands: undefined }),
  });
  await answered(w, 'approve', charges(1, 2, 500_000));
  for (const path of ['/euros', '/dollars']) await answered(w, 'approve', charges(1, 2, 3), { path });
  const all = await amounts(w);
  t.equal(all.length, 3);
  for (const { currency, suggested_low, offer } of all) {
    t.equal((await w.admin.call('POST', ONE_LINE, { ...LINE, currency, low: suggested_low.amount })).status, 400);
    t.equal(offer, null, currency);
  }
  await answered(w, 'approve', [{ pence: 1 }, { pence: 2 }, { pence: 3 }], { path: '/charges/ch_1/refunds' });
  t.hasStrict(await w.admin.get('/v1/approvals/answered?requires=refund'), { count: 3, offer: false });
});
