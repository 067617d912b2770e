import t from 'tap';
import { startCountersign } from '../../support/countersign.js';

const countersign = await startCountersign(t);
const charge = (pence, account = 'a') => ({ account, pence });
const explain = (w, body, more = {}) =>
  w.admin.post('/v1/explain', { agent_id: 'billing', method: 'POST', url: `${w.upstream.url}/charges`, body, ...more });

await t.test('it names the gates, the policy chosen and the rest, and sends, raises and counts nothing', async (t) => {
  const w = await countersign.workspace(t);
  const broad = await w.policy({ selector: 'risk', max_risk: 'low' });
  const chosen = await w.policy({ per_day: 1 });
  await explain(w, charge(100));
  t.match(await explain(w, charge(100)), {
    decision: 'policy',
    gates: [
      {
        matches: 'POST /charges',
        policy_id: chosen.id,
        risk: 'low',
        money: { display: '£1.00' },
        bands: { low: { display: '£50.00' } },
        policies: [
          { id: broad.id, standing: 'set_aside' },
          { id: chosen.id, standing: 'chosen' },
        ],
      },
    ],
  });
  t.strictSame([w.sent(), await w.records(), await w.admin.list('/v1/approvals')], [[], [], []]);
  t.has(await explain(w, undefined, { method: 'get' }), { decision: 'ungated' });
});

await t.test('the explanation, the refusal and the approval carry the same cause', async (t) => {
  const w = await countersign.workspace(t);
  await w.policy({
    max_risk: 'low',
    conditions: [{ field: 'account', op: '=', value: 'a' }],
    daily_totals: { GBP: 6000 },
  });
  const agent = await w.withKey();
  await agent.post('/charges', charge(4000));
  for (const [body, reason, why] of [
    [charge(100, 'b'), 'conditions_not_met', 'requires that Account is "a"'],
    [charge(29_000), 'over_max_risk', '£290.00 is high risk'],
    [{ ...charge(1), to: 'x' }, 'undeclared_field', 'does not list'],
    [charge(2001), 'over_daily_total', '£60.01, and the most allowed is £60'],
  ]) {
    const explained = await explain(w, body);
    const refusal = await agent.post('/charges', body);
    t.match(explained, { decision: 'refused', code: refusal.code, reason, why });
    t.equal(refusal.reason, reason);
    t.has(await w.approvalOf(refusal), { reason, why: explained.why });
  }
});

await t.test("it sees a person's answer, and a running turn's own count", async (t) => {
  const w = await countersign.workspace(t);
  const agent = await w.inTurn();
  await w.approve(await agent.post('/charges', charge(1)));
  await w.decline(await agent.post('/charges', charge(2)));
  t.has(await explain(w, charge(1)), { decision: 'person' });
  t.has(await explain(w, charge(2)), { code: 'approval_declined' });
  t.equal((await agent.post('/charges', charge(1))).status, 200, 'the grant is still there');

  await w.policy({ per_turn: 1 });
  const next = await w.inTurn();
  await next.post('/charges', charge(3));
  t.has(await explain(w, charge(4), { turn_id: next.turnId }), { reason: 'over_per_turn' });
  t.has(await explain(w, charge(4), { turn_id: agent.turnId }), { reason: 'no_policy' });
  t.has(await explain(w, charge(4)), { decision: 'policy' });
});

await t.test("it answers for an agent key's turn without being told which that is", async (t) => {
  const w = await countersign.workspace(t);
  await w.policy({ per_turn: 1 });
  const [idle, busy] = [await w.withKey(), await w.withKey()];
  await idle.get('/balance');
  await busy.post('/charges', charge(1));
  const explained = await explain(w, charge(2));
  t.has(explained, { reason: 'over_per_turn', key_id: busy.keyId });
  t.has(await explain(w, charge(2), { key_id: idle.keyId }), { decision: 'policy' });
  t.has(await explain(w, charge(2), { turn_id: null }), { decision: 'policy' });
  await t.rejects(explain(w, charge(2), { key_id: 'nothing' }), /no such working key/);

  await countersign.shiftClock(t, '2 hours');
  t.has(await explain(w, charge(2), { turn_id: explained.turn_id }), { decision: 'policy', turn_id: null });
});

await t.test('it rejects what the proxy would', async (t) => {
  const w = await countersign.workspace(t);
  t.has(await explain(w, '{"pence":1,"pence":2}'), { code: 'request_ambiguous', reason: 'duplicate_key' });
  t.has(await explain(w, charge(1), { url: `${w.upstream.url}/x/../charges` }), { reason: 'path_form' });
  t.has(await explain(w, charge(1), { url: 'https://elsewhere.invalid/' }), { code: 'host_not_allowed' });
  await t.rejects(explain(w, charge(1), { url: '/charges' }), /url: must be a full/);
  await t.rejects(explain(w, charge(1), { agent_id: 'nobody' }), /no such agent/);
});
