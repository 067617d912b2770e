/** From answering every charge to a capped policy and back, through the API and the proxy alone. */
import t from 'tap';
import { QUICK_STORE, startCountersign } from '../../support/countersign.js';

const countersign = await startCountersign(t, {
  store: QUICK_STORE,
  settings: { limits: { drain: '100ms', open_approvals_per_agent: 500 } },
});
const w = await countersign.workspace(t, { agents: { support: {} } });
const charge = (agent, pence, account = 'a') => agent.post('/charges', { account, pence });
const offers = async () => (await w.admin.get('/v1/approvals/amounts?requires=charge')).items;
const pathOf = ({ id }) => `/v1/approval-policies/${id}`;
let policy;

await t.test('twelve small charges are approved one by one, and the offer appears', async (t) => {
  const agent = await w.inTurn();
  const amounts = [1250, 900, 3999, 2400, 1800, 650, 3100, 2750, 1999, 500, 3600, 1425];
  t.strictSame(await offers(), []);
  for (const pence of amounts) {
    await w.approve(await charge(agent, pence));
    await charge(agent, pence);
  }
  t.strictSame(
    w.sent().map((body) => JSON.parse(body).pence),
    amounts,
  );
  t.match(await offers(), [
    {
      count: 12,
      all_under: { display: '£40.00' },
      suggested_low: { amount: 5000 },
      offer: /^12 charge.* all under £40\.00\. .* under £50\.00 automatically\?$/,
    },
  ]);
});

await t.test("the one line is set in trial at the offer's figure, and lets nothing out", async (t) => {
  const [{ currency, suggested_low }] = await offers();
  policy = await w.admin.post('/v1/approval-policies/one-line', {
    requires: 'charge',
    currency,
    low: suggested_low.amount,
    daily_total: 50_000,
    agent_id: 'billing',
    // Roomy counts, so that the money alone must stop a flood.
    per_turn: 1000,
    per_day: 1000,
  });
  t.hasStrict(policy, { status: 'trial', max_risk: 'low', daily_totals: { GBP: 50_000 } });
  t.strictSame(policy.warnings, []);
  const refusal = await charge(await w.inTurn(), 2000, 'stranger');
  t.equal(refusal.reason, 'in_trial');
  t.equal((await w.approvalOf(refusal)).would_auto_approve, policy.id);
  t.equal(w.sent().length, 12);
});

await t.test('its evidence puts first the one charge that a person declined', async (t) => {
  const refusal = await charge(await w.inTurn(), 2000, 'stranger');
  await w.decline(refusal, { note: 'Not a customer of ours.' });
  await charge(await w.inTurn(), 29_000);

  const { headline, trial, replay } = await w.admin.get(`${pathOf(policy)}/evidence`);
  t.match(headline, '1 that a person declined');
  t.strictSame(trial, { asked: 1, approved: 0, declined: 1 });
  t.hasStrict(replay, { declined_but_would_approve: 1, would_approve: 13, would_ask: 1 });
  t.match(replay.items.slice(0, 2), [
    { approval_id: refusal.approvalIds[0], status: 'declined', note: 'Not a customer', would_auto_approve: true },
    { would_auto_approve: false, why: "£290.00 is not under its policy's limit of £50" },
  ]);
});

await t.test('switched on, it stops 400 charges of £49.99 at the daily total', async (t) => {
  t.equal((await w.edit(policy, { mode: 'on' })).status, 'on');
  const agent = await w.inTurn();
  t.equal((await charge(agent, 2000, 'stranger')).code, 'approval_declined', 'the decline still stands');
  t.equal((await charge(agent, 5000)).reason, 'over_max_risk');
  t.equal((await charge(await w.withKey('support'), 100)).reason, 'no_policy');

  const tally = {};
  const lane = async (first) => {
    const socket = await agent.tunnel();
    for (let each = first; each < first + 50; each++) {
      const { reason = 'sent' } = await agent.post('/charges', { account: `c${each}`, pence: 4999 }, { socket });
      tally[reason] = (tally[reason] ?? 0) + 1;
    }
    socket.destroy();
  };
  await Promise.all(Array.from({ length: 8 }, (_, index) => lane(index * 50)));

  t.strictSame(tally, { sent: 10, over_daily_total: 390 });
  t.equal(w.sent().length, 12 + 10);
  const records = await w.admin.list(`/v1/records?policy_id=${policy.id}`);
  t.strictSame(
    records.map(({ via, policy_version, money }) => [via, policy_version, money.display]),
    Array.from({ length: 10 }, () => ['policy', 2, '£49.99']),
  );
  t.equal((await w.admin.get(pathOf(policy))).usage.at(-1).used_money.display, '£499.90');
});

await t.test('revoking it stops the very next request of a running turn', async (t) => {
  const agent = await w.inTurn();
  const socket = await agent.tunnel();
  t.teardown(() => socket.destroy());
  // Ten pence of the day's total are left, so a penny is stopped by nothing but the revocation.
  const penny = () => agent.post('/charges', { account: 'a', pence: 1 }, { socket });
  t.equal((await penny()).status, 200);
  t.equal((await w.revoke(policy)).status, 'revoked');
  t.match(await penny(), { code: 'approval_required', reason: /^(policy_withdrawn|no_policy)$/ });
  t.equal(w.sent().length, 12 + 10 + 1);
});
