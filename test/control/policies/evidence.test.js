import t from 'tap';
import { startCountersign } from '../../support/countersign.js';
import { answered, charges, outcomes, penceSent } from '../../support/outcomes.js';
import { CHARGE } from '../../support/skills.js';

const countersign = await startCountersign(t);
const TERMS = { selector: 'act', requires: 'charge', per_turn: 1000, per_day: 1000 };

const evidenceOf = (w, { id }) => w.admin.get(`/v1/approval-policies/${id}/evidence`);
const preview = (w, terms) => w.admin.post('/v1/approval-policies/preview', { ...TERMS, ...terms });
const reasonsIn = ({ replay }) => replay.items.map(({ reason }) => reason).toReversed();
const penceIn = ({ replay }) => replay.items.map(({ bound }) => bound.pence);

await t.test(
  "a trial is tallied against people's answers to what it marked, and never switches itself on",
  async (t) => {
    const w = await countersign.workspace(t);
    await answered(w, 'approve', charges(9));
    const policy = await w.policy({ mode: 'trial', max_risk: 'low' });
    const approvals = [
      ...(await answered(w, 'approve', [...charges(1, 2, 5000), { pence: 1, payee: 'x' }])),
      ...(await answered(w, 'decline', charges(3, 6000))),
    ];
    const marks = approvals.map(({ would_auto_approve }) => would_auto_approve);
    t.strictSame(marks, [policy.id, policy.id, null, null, policy.id, null]);
    t.strictSame(await outcomes(await w.withKey(), charges(4, 4)), ['in_trial', 'in_trial']);
    t.hasStrict(await evidenceOf(w, policy), {
      trial: { asked: 4, approved: 2, declined: 1 },
      history: { asked: 8, approved: 5, declined: 2 },
      auto_approved: 0,
    });
    t.equal((await w.admin.get(`/v1/approval-policies/${policy.id}`)).status, 'trial');
    t.strictSame(w.sent(), []);

    await w.edit(policy, { mode: 'on' });
    await outcomes(await w.withKey(), charges(1, 3, 7));
    t.strictSame(penceSent(w), [1, 7]);
    t.equal((await evidenceOf(w, policy)).auto_approved, 1, "a person's yes is not counted as the policy's");
  },
);

await t.test('a trial marks nothing that it could not let out once switched on', async (t) => {
  const w = await countersign.workspace(t);
  const policy = await w.policy({ mode: 'trial' });
  const agent = await w.withKey();
  const markOf = async (pence) => (await w.approvalOf(await agent.post('/charges', { pence }))).would_auto_approve;
  await w.admin.put('/v1/settings', { auto_approve_max_risk: 'low' });
  t.strictSame([await markOf(1), await markOf(5000)], [policy.id, null], 'above the ceiling');
  const exclusion = await w.policy({ effect: 'exclude' });
  t.equal(await markOf(2), null, 'excluded');
  await w.revoke(exclusion);
  await w.admin.post(`/v1/approval-policies/${policy.id}/expire`);
  t.equal(await markOf(3), null, 'expired');
});

await t.test('the replay is of the last fifty, with what a person declined and it would let out first', async (t) => {
  const w = await countersign.workspace(t);
  await answered(w, 'decline', charges(1, 2), { note: 'Not our customer.' });
  const later = Array.from({ length: 48 }, (_, index) => 100 + index);
  await answered(w, 'approve', charges(...later));
  await answered(w, 'decline', charges(9000));

  const evidence = await evidenceOf(w, await w.policy({ mode: 'trial', max_risk: 'low' }));
  t.strictSame(penceIn(evidence), [2, 9000, ...later.toReversed()]);
  t.hasStrict(evidence.replay, { declined_but_would_approve: 1, would_approve: 49, would_ask: 1 });
  t.hasStrict(evidence.replay.items[0], { status: 'declined', note: 'Not our customer.', would_auto_approve: true });
  t.equal(evidence.replay.would_approve_money[0].display, '£59.30');
  t.match(evidence.headline, /^It would have approved 1 that a person declined/);
  t.hasStrict(evidence.history, { asked: 51, approved: 48, declined: 3 });
});

await t.test('each request that would still ask says why, and the proxy then decides alike', async (t) => {
  const w = await countersign.workspace(t);
  const bodies = [
    { account: 'b', pence: 1 },
    { account: 'a', pence: 1, payee: 'x' },
    ...charges(29_000, '5', 4000, 4001, 1000, 0, 1),
  ];
  const agent = await w.withKey();
  await outcomes(agent, bodies);
  const conditions = [{ field: 'account', op: '=', value: 'a' }];
  const terms = { conditions, max_risk: 'low', per_day: 3, daily_totals: { GBP: 5000 } };
  const evidence = await preview(w, terms);
  t.match(evidence.replay.items.map(({ why }) => why).toReversed(), [
    /requires that Account is "a"/,
    /does not list/,
    /^£290\.00 is high risk/,
    /Amount is at least £0/,
    null,
    /to £80\.01, and the most allowed is £50$/,
    null,
    null,
    /to 4 requests, and the most allowed is 3 requests/,
  ]);
  await w.policy(terms);
  t.strictSame(
    await outcomes(agent, bodies),
    reasonsIn(evidence).map((reason) => reason ?? 'sent'),
  );
  t.strictSame(penceSent(w), [4000, 1000, 0]);
});

await t.test("the replay's day is the 24 hours before each request, and no count a turn hides a decline", async (t) => {
  const w = await countersign.workspace(t);
  await answered(w, 'approve', charges(600));
  await countersign.shiftClock(t, '23 hours');
  await answered(w, 'approve', charges(601));
  await countersign.shiftClock(t, '25 hours');
  await answered(w, 'approve', charges(602));
  t.strictSame(reasonsIn(await preview(w, { daily_totals: { GBP: 1000 } })), [null, 'over_daily_total', null]);
  await answered(w, 'decline', charges(603));
  t.equal((await preview(w, { per_turn: 1 })).replay.declined_but_would_approve, 1);
});

await t.test('a declined request that only a daily cap stopped is in the headline, and comes first', async (t) => {
  const w = await countersign.workspace(t);
  await answered(w, 'approve', charges(600));
  await answered(w, 'decline', charges(601, 9000));
  const evidence = await preview(w, { max_risk: 'low', daily_totals: { GBP: 1000 } });
  t.hasStrict(evidence.replay, { declined_but_would_approve: 0, declined_and_capped: 1 });
  t.match(evidence.headline, /Only a daily limit would have stopped 1 that a person declined\.$/);
  t.strictSame(penceIn(evidence), [601, 9000, 600]);
});

await t.test('the replay runs under the bands, the ceiling and the other policies of today', async (t) => {
  const w = await countersign.workspace(t);
  await answered(w, 'approve', charges(100, 6000));
  const reasons = async (terms) => reasonsIn(await preview(w, terms));
  t.strictSame(await reasons({ max_risk: 'low' }), [null, 'over_max_risk']);
  await w.admin.put('/v1/approval-bands', { currency: 'GBP', bands: { low: 7000 } });
  t.strictSame(await reasons({ max_risk: 'low' }), [null, null]);
  await w.admin.put('/v1/approval-bands', { currency: 'GBP', bands: { low: 200 } });
  await w.admin.put('/v1/settings', { auto_approve_max_risk: 'low' });
  t.strictSame(await reasons({ max_risk: 'high' }), [null, 'over_max_risk']);

  for (const [other, reason] of [
    [{ effect: 'exclude' }, 'excluded'],
    [{}, 'policy_tie'],
    [{ agent_id: 'billing' }, 'no_policy'],
  ]) {
    const policy = await w.policy(other);
    t.strictSame(await reasons(), [reason, reason]);
    await w.revoke(policy);
  }
});

await t.test(
  "evidence holds only the policy's own agent, gates and workspace, through an edit of a gate",
  async (t) => {
    const w = await countersign.workspace(t, { agents: { support: {} } });
    await answered(await countersign.workspace(t), 'decline', charges(1));
    await answered(w, 'approve', charges(2));
    await answered(w, 'decline', charges(3), { agentId: 'support' });
    await answered(w, 'approve', [{ invoice: 'i', cents: 4 }], { path: '/wallets/w/payouts' });
    t.strictSame(penceIn(await preview(w, { agent_id: 'billing' })), [2]);
    t.equal((await preview(w, { selector: 'risk', requires: null, max_risk: 'low' })).replay.would_approve, 3);

    countersign.files.skills[w.skillIds.payments].gates = { charge: { ...CHARGE, binds: ['pence'] } };
    await countersign.reload();
    const evidence = await preview(w);
    t.strictSame(reasonsIn(evidence), ['undeclared_field', 'undeclared_field']);
    t.match(evidence.history.gates, [{ matches: 'POST /charges', asked: 2, approved: 1, declined: 1 }]);
  },
);

await t.test('a preview writes nothing, is checked as a write is, and matches the saved policy', async (t) => {
  const w = await countersign.workspace(t);
  t.equal((await preview(w)).headline, 'There are no past requests to try it against.');
  await answered(w, 'approve', charges(1, 5000));
  const unsaved = await preview(w, { max_risk: 'low', mode: 'on' });
  await t.rejects(preview(w, { per_day: null }), /400.*per_day: is required/);
  await t.rejects(preview(w, { conditions: [{ field: 'note', op: '=', value: 'x' }] }), /400.*A policy can check/);
  t.strictSame(await w.admin.list('/v1/approval-policies'), []);
  t.strictSame(await outcomes(await w.withKey(), charges(2)), ['no_policy']);

  const policy = await w.policy({ max_risk: 'low' });
  t.strictSame((await evidenceOf(w, policy)).replay.items.slice(1), unsaved.replay.items);
  const edited = await preview(w, { ...policy, max_risk: 'medium' });
  t.strictSame([reasonsIn(edited), edited.warnings], [[null, null, null], []], 'an edit does not tie with itself');
  t.strictSame(w.sent(), []);
});
