import t from 'tap';
import { startCountersign } from '../../support/countersign.js';
import { outcomes } from '../../support/outcomes.js';
import { CHARGE, GATES } from '../../support/skills.js';

const countersign = await startCountersign(t);
const CALL = { account: 'a', pence: 100 };
const test = (field, op, value) => ({ field, op, value });
const inDays = (days) => new Date(Date.now() + days * 86_400_000).toISOString();
const withPence = (...literals) => literals.map((literal) => `{"account":"a","pence":${literal}}`);

await t.test('a comparison passes only a whole JSON number within 64 bits', async (t) => {
  const w = await countersign.workspace(t);
  await w.policy({ conditions: [test('pence', '>=', 500)] });
  const agent = await w.withKey();
  const unreadable = [
    '"500"',
    '500.0',
    '5e2',
    '1e400',
    '9223372036854775808',
    '[500]',
    '{"n":500}',
    'null',
    'true',
    '499',
  ];
  t.strictSame(new Set(await outcomes(agent, withPence(...unreadable))), new Set(['conditions_not_met']));
  await outcomes(agent, withPence(500, '9223372036854775807'));
  t.strictSame(w.sent(), withPence(500, '9223372036854775807'));
});

await t.test('equality is exact too, and absent matches nothing', async (t) => {
  const w = await countersign.workspace(t);
  await w.policy({
    conditions: [test('pence', '=', 500), test('account', 'in', ['a', '7', '']), test('account', '!=', '7')],
  });
  const refused = [...withPence('"500"', '500.0', '5e2'), { pence: 500 }, { account: 'a' }];
  refused.push(...['A', 'a ', '7', 7, null, ['a']].map((account) => ({ account, pence: 500 })));
  const agent = await w.withKey();
  t.strictSame(new Set(await outcomes(agent, refused)), new Set(['conditions_not_met']));
  t.strictSame(await outcomes(agent, [{ account: '', pence: 500 }, ...withPence(500)]), ['sent', 'sent']);
});

await t.test(
  'every number is bounded below at zero, tested or not, unless the policy sets another bound',
  async (t) => {
    const w = await countersign.workspace(t);
    const policy = await w.policy();
    const agent = await w.withKey();
    const NO = 'conditions_not_met';
    t.strictSame(await outcomes(agent, withPence(-1, '-0', '"1"', 0)), [NO, NO, NO, 'sent']);
    await w.edit(policy, { conditions: [test('pence', '<=', 5000)] });
    t.strictSame(await outcomes(agent, withPence(-500_000, 5000, 5001)), [NO, 'sent', NO]);
    await w.edit(policy, { conditions: [test('pence', '<', 5000), test('pence', '>', -10)] });
    t.strictSame(await outcomes(agent, withPence(-9, -10, 5000)), ['sent', NO, NO]);
  },
);

await t.test('a path parameter is a number only if it is listed in numbers and written as plain digits', async (t) => {
  const book = {
    requires: 'book',
    matches: 'POST /rooms/{room}/nights/{nights}',
    binds: ['room', 'nights'],
    numbers: ['nights'],
  };
  const w = await countersign.workspace(t, { skills: { hotel: { gates: { book } } } });
  await w.policy({ requires: 'book', conditions: [test('room', '=', '7'), test('nights', '<=', 42)] });
  const agent = await w.withKey();
  for (const nights of ['42', '042', '+42', '43', '4.0', '-1']) await agent.post(`/rooms/7/nights/${nights}`);
  t.strictSame(
    w.upstream.received.map(({ url }) => url),
    ['/rooms/7/nights/42'],
  );
});

await t.test('a free value passes untested, and an undeclared one takes a person', async (t) => {
  const w = await countersign.workspace(t, { skills: { payments: { free: ['trace', 'header:X-Trace'] } } });
  await w.policy();
  const agent = await w.withKey();
  const headers = { 'X-Trace': '1', Authorization: 'Bearer x', 'X-Stainless-Lang': 'js' };
  t.equal((await agent.post('/charges', { ...CALL, note: { any: 'thing' }, trace: 1 }, { headers })).status, 200);
  t.equal((await agent.post('/charges', { ...CALL, destination: 'b' })).reason, 'undeclared_field');
  t.equal((await agent.post('/charges', CALL, { headers: { 'Stripe-Account': 'b' } })).reason, 'undeclared_field');
  t.equal(w.sent().length, 1);
});

await t.test('auto: never, and a gate that binds nothing, always take a person, and the author is told', async (t) => {
  const purge = { requires: 'purge', matches: 'POST /purge', binds: [], risk: 'low' };
  const w = await countersign.workspace(t, { skills: { payments: { gates: { ...GATES, purge } } } });
  t.match((await w.policy({ requires: 'refund' })).warnings, [
    'It does not cover refunds, which always need a person.',
  ]);
  await w.policy({ requires: 'purge' });
  const agent = await w.withKey();
  t.equal((await agent.post('/charges/ch_1/refunds', { pence: 1 })).reason, 'never_automatic');
  t.equal((await agent.post('/purge')).reason, 'never_automatic');
  t.strictSame(w.sent(), []);
});

await t.test('an act covers its gates across skills, and an operation only its own', async (t) => {
  const other = { gates: { charge: { ...CHARGE, matches: 'POST /v2/charges' } } };
  const w = await countersign.workspace(t, { skills: { payments: {}, other } });
  const agent = await w.withKey();
  const both = async () => [...(await outcomes(agent, [CALL])), ...(await outcomes(agent, [CALL], '/v2/charges'))];
  const policy = await w.policy({ selector: 'operation', skill_id: w.skillIds.payments, matches: 'POST /charges' });
  t.strictSame(await both(), ['sent', 'no_policy']);
  await w.revoke(policy);
  await w.policy();
  t.strictSame(await both(), ['sent', 'sent']);
  t.equal((await agent.send('DELETE', '/messages/1')).reason, 'no_policy');
});

await t.test('a policy starts in trial, where it lets nothing out and marks what it would have', async (t) => {
  const w = await countersign.workspace(t);
  const policy = await w.policy({ mode: undefined, conditions: [test('pence', '<=', 100)] });
  t.has(policy, { status: 'trial', version: 1, warnings: [] });
  t.match(policy.summary, /^In trial: charges of up to £1 by any agent would go out by themselves/);
  const agent = await w.withKey();
  t.has(await w.approvalOf(await agent.post('/charges', CALL)), { reason: 'in_trial', would_auto_approve: policy.id });
  t.has(await w.approvalOf(await agent.post('/charges', { ...CALL, pence: 101 })), { would_auto_approve: null });
  t.strictSame(w.sent(), []);

  t.has(await w.edit(policy, { mode: 'on' }), { status: 'on', version: 2 });
  t.equal((await agent.post('/charges', CALL)).status, 200);
  t.equal(
    (await w.admin.call('PUT', `/v1/approval-policies/${policy.id}`, policy)).status,
    409,
    'an edit of an old version',
  );
});

await t.test("an agent learns the reason, never a policy's figures", async (t) => {
  const w = await countersign.workspace(t);
  await w.policy({ conditions: [test('pence', '<=', 987_654)] });
  const held = await (await w.withKey()).post('/charges', { ...CALL, pence: 999_999 });
  t.notMatch(held.text.replaceAll(held.approvalIds[0], ''), /987654|9,876/);
  t.match((await w.approvalOf(held)).why, '£9,876.54');
});

await t.test(
  'the ceiling is none by default, applies to computed risk, and a workspace can only lower it',
  async (t) => {
    const w = await countersign.workspace(t);
    const { settings } = countersign.files;
    t.teardown(() => (settings.auto_approve_max_risk = 'high'));
    delete settings.auto_approve_max_risk;
    await countersign.reload();
    t.match((await w.policy()).warnings, [/whoever runs Countersign has switched auto-approval off/]);
    const sample = async () => outcomes(await w.inTurn(), withPence(4999, 5000, 20_000));
    t.strictSame(await sample(), ['over_max_risk', 'over_max_risk', 'over_max_risk']);

    settings.auto_approve_max_risk = 'medium';
    await countersign.reload();
    t.strictSame(await sample(), ['sent', 'sent', 'over_max_risk']);
    t.equal((await w.admin.call('PUT', '/v1/settings', { auto_approve_max_risk: 'high' })).status, 400);
    await w.admin.put('/v1/settings', { auto_approve_max_risk: 'low' });
    t.strictSame(await sample(), ['sent', 'over_max_risk', 'over_max_risk']);

    await w.admin.put('/v1/settings', { auto_approve_max_risk: 'medium' });
    w.settings.auto_approve_max_risk = 'low';
    await countersign.reload();
    t.strictSame(
      await sample(),
      ['sent', 'over_max_risk', 'over_max_risk'],
      'the operator can lower it under a workspace',
    );
  },
);

await t.test('a policy expires after 90 days by default, by the clock alone, and an edit renews it', async (t) => {
  const w = await countersign.workspace(t);
  const policy = await w.policy();
  t.equal(Math.round((Date.parse(policy.expires_at) - Date.now()) / 86_400_000), 90);
  const agent = await w.withKey();
  await countersign.shiftClock(t, '89 days');
  t.equal((await agent.post('/charges', CALL)).status, 200);
  await countersign.shiftClock(t, '91 days');
  t.equal((await agent.post('/charges', CALL)).reason, 'policy_withdrawn');
  t.equal((await w.admin.get(`/v1/approval-policies/${policy.id}`)).status, 'expired');
  t.equal((await w.edit(policy, { expires_at: undefined })).status, 'on');
  t.equal((await agent.post('/charges', CALL)).status, 200);
});

await t.test(
  'a policy that cannot mean what it seems to is refused, naming the field, and nothing is written',
  async (t) => {
    const w = await countersign.workspace(t);
    const base = { selector: 'act', requires: 'charge', per_turn: 1, per_day: 1 };
    for (const [terms, message] of [
      [{ conditions: [test('account', '!=', 'x')] }, /conditions\[0\]: only says what the value must not be/],
      [
        { conditions: [test('pence', '=', 1), test('account', 'not_in', ['x'])] },
        /conditions\[1\]: only says what the value must not be/,
      ],
      [{ conditions: [test('account', '<', 5)] }, /is not a number .* compare or add up: Amount$/],
      [{ conditions: [test('note', '=', 'spam')] }, /cannot be checked .* can check: Account and Amount$/],
      [{ conditions: [test('pence', '<', '5')] }, /conditions\[0\]\.value/],
      [{ conditions: [test('pence', '<', 5.5)] }, /conditions\[0\]\.value/],
      [{ conditions: [test('pence', '<', 1e19)] }, /conditions\[0\]\.value/],
      [{ conditions: [test('pence', '=', '5')] }, /Amount is a number/],
      [{ conditions: [test('account', 'in', [])] }, /conditions\[0\]\.value/],
      [{ conditions: [test('account', '~', 'x')] }, /conditions\[0\]\.op/],
      [{ requires: 'archive', conditions: [test('id', '=', 5)] }, /Id is always text/],
      [{ per_turn: undefined }, /per_turn: is required/],
      [{ per_day: null }, /per_day: is required/],
      [{ per_day: 0 }, /per_day: must be above zero/],
      [{ sum_per_day: { field: 'account', max: 1 } }, /sum_per_day\.field/],
      [{ expires_at: inDays(370) }, /expires_at: may be at most a year/],
      [{ expires_at: inDays(-1) }, /expires_at: must be in the future/],
      [{ agent_id: 'nobody' }, /agent_id/],
      [{ per_dya: 5 }, /unknown key "per_dya"; the nearest known one is "per_day"/],
      [{ matches: 'POST /charges' }, /matches: is no part of the act selector/],
      [{ selector: 'operation', skill_id: w.skillIds.payments, matches: 'POST /charge' }, /matches: the service/],
      [{ selector: 'risk', requires: undefined }, /max_risk: is required/],
      [{ effect: 'exclude' }, /per_turn: an exclusion takes only/],
    ]) {
      const answer = await w.admin.call('POST', '/v1/approval-policies', Object.assign({}, base, terms));
      t.match(answer, { status: 400, json: { message } }, JSON.stringify(terms));
    }
    t.strictSame(await w.admin.list('/v1/approval-policies'), []);
  },
);
