import t from 'tap';
import { QUICK_STORE, startCountersign } from '../../support/countersign.js';
import { charges, outcomeOf, outcomes, penceSent } from '../../support/outcomes.js';
import { ARCHIVE, CHARGE, GATES } from '../../support/skills.js';

const countersign = await startCountersign(t, { store: QUICK_STORE });

const upTo = (max_risk) => ({ selector: 'risk', max_risk });
const operation = (w) => ({ selector: 'operation', skill_id: w.skillIds.payments, matches: 'POST /charges' });
const where = (field, op, value) => ({ conditions: [{ field, op, value }] });
const forAccounts = (...accounts) => accounts.map((account) => ({ account, pence: 100 }));
const act = (requires, more) => ({ requires, matches: `POST /${requires}`, binds: ['id'], risk: 'low', ...more });
const withGates = (gates, more) => ({ skills: { payments: { gates } }, ...more });

const charge = async (agent) => (await outcomes(agent, charges(100)))[0];
const pathsSent = (w) => w.upstream.received.map(({ url }) => url);
async function tryActs(agent, ...acts) {
  const results = [];
  for (const each of acts) results.push(outcomeOf(await agent.post(`/${each}`, { id: 1 })));
  return results;
}

function publish(w, changes) {
  Object.assign(countersign.files.skills[w.skillIds.payments], changes);
  return countersign.reload();
}
const waitingItems = async (w) => (await w.admin.list('/v1/queue')).filter(({ kind }) => kind === 'waiting_gates');
const actsOf = (gates) => gates.map(({ requires }) => requires).toSorted();
const accept = (w, { id }, body = {}) => w.admin.call('POST', `/v1/approval-policies/${id}/accept`, body);

await t.test('a risk selector covers its level and those below, and a gate with no risk is high', async (t) => {
  const gates = { tag: act('tag'), move: act('move', { risk: 'medium' }), wipe: act('wipe', { risk: undefined }) };
  const w = await countersign.workspace(t, withGates(gates));
  const agent = await w.withKey();
  t.strictSame(await tryActs(agent, 'tag'), ['no_policy'], 'low risk grants nothing by itself');
  const policy = await w.policy(upTo('low'));
  t.strictSame(await tryActs(agent, 'tag', 'move', 'wipe'), ['sent', 'no_policy', 'no_policy']);
  await w.edit(policy, { max_risk: 'medium' });
  t.strictSame(await tryActs(agent, 'tag', 'move', 'wipe'), ['sent', 'sent', 'no_policy']);
  t.strictSame(pathsSent(w), ['/tag', '/tag', '/move']);
});

await t.test('the widest selector never reaches auto: never, a host gate, or another workspace', async (t) => {
  const w = await countersign.workspace(t);
  const other = await countersign.workspace(t);
  const hosts = await countersign.workspace(t, {
    skills: {},
    upstream: w.upstream,
    agent: { hosts: [w.upstream.host], approve_new_hosts: true },
  });
  await w.policy(upTo('high'));
  await hosts.policy(upTo('high'));
  await hosts.policy({ requires: 'reach' });
  t.equal((await (await w.withKey()).post('/charges/ch_1/refunds', { pence: 1 })).reason, 'never_automatic');
  t.equal((await (await hosts.withKey()).get('/')).reason, 'never_automatic');
  t.equal(await charge(await other.withKey()), 'no_policy');
  t.strictSame([...w.sent(), ...other.sent()], []);
});

await t.test('a policy that names an agent is for that agent alone, and one that names none is for all', async (t) => {
  const w = await countersign.workspace(t, { agents: { support: {} } });
  const [billing, support] = [await w.withKey(), await w.withKey('support')];
  const policy = await w.policy({ agent_id: 'billing' });
  t.strictSame([await charge(billing), await charge(support)], ['sent', 'no_policy']);
  await w.edit(policy, { agent_id: null });
  t.strictSame([await charge(billing), await charge(support)], ['sent', 'sent']);
  t.equal(w.sent().length, 3);
});

await t.test('an exclusion wins however broad it is, and ends only when it is revoked', async (t) => {
  const w = await countersign.workspace(t);
  const policy = await w.policy({ ...operation(w), agent_id: 'billing' });
  const agent = await w.withKey();
  for (const selector of [upTo('low'), {}, operation(w)]) {
    const exclusion = await w.policy({ ...selector, effect: 'exclude' });
    t.equal(await charge(agent), 'excluded', exclusion.summary);
    t.match((await w.admin.get(`/v1/approval-policies/${policy.id}`)).warnings, [`The exclusion “${exclusion.name}”`]);
    await w.revoke(exclusion);
  }
  t.strictSame(w.sent(), []);
  t.equal(await charge(agent), 'sent');
});

await t.test('an exclusion cannot be expired or edited, and outlasts its author and the clock', async (t) => {
  const w = await countersign.workspace(t);
  const author = await w.person('admin');
  const { id } = await w.policy({ effect: 'exclude' }, author);
  t.equal((await w.admin.call('POST', `/v1/approval-policies/${id}/expire`)).status, 409);
  const inclusion = { selector: 'act', requires: 'charge', per_turn: 1, per_day: 1 };
  t.equal((await w.admin.call('PUT', `/v1/approval-policies/${id}`, inclusion)).status, 409);
  await w.admin.delete(`/v1/people/${author.id}`);
  await countersign.shiftClock(t, '400 days');
  await w.policy();
  t.equal(await charge(await w.withKey()), 'excluded');
  t.strictSame(w.sent(), []);
});

await t.test('an exclusion holds only for its agent and its act, and for a later gate at once', async (t) => {
  const w = await countersign.workspace(t, withGates({ tag: act('tag') }, { agents: { support: {} } }));
  await w.policy({ effect: 'exclude', requires: 'move', agent_id: 'billing' });
  await publish(w, { gates: { tag: act('tag'), move: act('move') } });
  await w.policy(upTo('low'));
  t.strictSame(await tryActs(await w.withKey(), 'tag', 'move'), ['sent', 'excluded']);
  t.strictSame(await tryActs(await w.withKey('support'), 'move'), ['sent']);
  t.strictSame(pathsSent(w), ['/tag', '/move']);
});

await t.test('an operation is chosen over an act over a risk, and only then one agent over all', async (t) => {
  const w = await countersign.workspace(t);
  const mostSpecificFirst = [operation(w), {}, upTo('high')].flatMap((selector) => [
    { ...selector, agent_id: 'billing' },
    selector,
  ]);
  const policies = [];
  // Written out of order, so that neither the oldest nor the newest is always the one chosen.
  for (const index of [2, 0, 5, 3, 1, 4]) policies[index] = await w.policy(mostSpecificFirst[index]);
  const agent = await w.withKey();
  for (const policy of policies) {
    await charge(agent);
    await w.revoke(policy);
  }
  const used = (await w.records()).map(({ policy_id }) => policy_id).toReversed();
  t.strictSame(
    used,
    policies.map(({ id }) => id),
  );
  t.equal(w.sent().length, 6);
});

await t.test('when the most specific policy does not admit a request, no broader one is tried', async (t) => {
  const w = await countersign.workspace(t);
  await w.policy(upTo('high'));
  await w.policy({ ...where('account', '=', 'a'), max_risk: 'low', per_day: 1 });
  const bodies = [...forAccounts('b'), ...charges(5000, 1, 2)];
  t.strictSame(await outcomes(await w.withKey(), bodies), [
    'conditions_not_met',
    'over_max_risk',
    'sent',
    'over_per_day',
  ]);
  t.strictSame(penceSent(w), [1]);
});

await t.test('of two equally specific policies neither applies, and the second author is warned', async (t) => {
  const w = await countersign.workspace(t);
  await w.policy(upTo('high'));
  const agent = await w.withKey();
  for (const [one, two] of [
    [{}, {}],
    [where('account', 'in', ['a', 'b']), where('account', 'in', ['b', 'c'])],
    [where('account', '=', 'a'), where('pence', '=', 1)],
    [where('pence', '<', 500), where('pence', '>', 500)],
  ]) {
    const [first, second] = [await w.policy(one), await w.policy(two)];
    t.strictSame(first.warnings, []);
    t.match(second.warnings, [`It ties with “${first.name}”`]);
    t.equal(await charge(agent), 'policy_tie', second.summary);
    await w.revoke(first);
    await w.revoke(second);
  }
  t.strictSame(w.sent(), []);
});

await t.test('policies that list different values of one field stand together, each with its own caps', async (t) => {
  const w = await countersign.workspace(t);
  const first = await w.policy({ ...where('account', '=', 'a'), per_day: 1 });
  const second = await w.policy(where('account', 'in', ['b', 'c']));
  t.strictSame(second.warnings, []);
  const agent = await w.withKey();
  t.strictSame(await outcomes(agent, forAccounts('a', 'a', 'b', 'd')), [
    'sent',
    'over_per_day',
    'sent',
    'conditions_not_met',
  ]);
  t.match(await w.records(), [{ policy_id: second.id }, { policy_id: first.id }]);

  await w.edit(first, { per_day: 5 });
  await w.policy(where('account', '=', 'c'));
  t.strictSame(await outcomes(agent, forAccounts('a', 'b', 'c')), ['sent', 'policy_tie', 'policy_tie']);
  t.equal(w.sent().length, 3);
});

const STOOD_DOWN = {
  'back in trial': ['in_trial', ({ w, policy }) => w.edit(policy, { mode: 'trial' })],
  'expired by the clock': ['policy_withdrawn', ({ t }) => countersign.shiftClock(t, '2 days')],
  'expired by a person': [
    'policy_withdrawn',
    ({ w, policy }) => w.admin.post(`/v1/approval-policies/${policy.id}/expire`),
  ],
  lapsed: ['policy_withdrawn', ({ w, author }) => w.admin.delete(`/v1/people/${author.id}`)],
};
for (const [state, [reason, standDown]] of Object.entries(STOOD_DOWN)) {
  await t.test(`a policy that was on and is ${state} keeps broader and equal ones off until revoked`, async (t) => {
    const w = await countersign.workspace(t);
    const author = state === 'lapsed' ? await w.person('admin') : w.admin;
    await w.policy(upTo('high'));
    const policy = await w.policy({ expires_at: new Date(Date.now() + 86_400_000).toISOString() }, author);
    await standDown({ t, w, policy, author });
    const agent = await w.withKey();
    t.equal(await charge(agent), reason);
    const equal = await w.policy();
    t.equal(await charge(agent), 'policy_tie');
    t.strictSame(w.sent(), []);

    await w.revoke(equal);
    await w.revoke(policy);
    t.equal(await charge(agent), 'sent');
  });
}

await t.test('a policy that has only ever been in trial shadows nothing and ties with nothing', async (t) => {
  const w = await countersign.workspace(t);
  const on = await w.policy();
  await w.policy({ mode: 'trial' });
  await w.policy({ ...operation(w), ...where('account', '=', 'b'), mode: 'trial' });
  t.equal(await charge(await w.withKey()), 'sent');
  t.match(await w.records(), [{ policy_id: on.id }]);
});

await t.test('a test or a sum is never skipped for a gate that lacks its field', async (t) => {
  const gates = {
    count: act('count', { numbers: ['id'] }),
    text: act('text'),
    free: act('free', { binds: ['key'], free: ['id'] }),
  };
  const w = await countersign.workspace(t, withGates(gates));
  const agent = await w.withKey();
  for (const [terms, expected] of [
    [where('id', '=', 1), ['sent', 'sent', 'no_policy']],
    [where('id', '<=', 5), ['sent', 'no_policy', 'no_policy']],
    [{ sum_per_day: { field: 'id', max: 5 } }, ['sent', 'no_policy', 'no_policy']],
  ]) {
    const policy = await w.policy(Object.assign(upTo('low'), terms));
    t.match(policy.warnings, [/does not cover requests to free/]);
    t.strictSame(await tryActs(agent, 'count', 'text', 'free'), expected, policy.summary);
    await w.revoke(policy);
  }
  t.strictSame(pathsSent(w), ['/count', '/text', '/count', '/count']);
});

await t.test('later gates are in trial until accepted, with one queue item that names them', async (t) => {
  const w = await countersign.workspace(t, withGates({ tag: act('tag') }, { agents: { support: {} } }));
  const policy = await w.policy(upTo('low'));
  t.strictSame(await waitingItems(w), []);
  await publish(w, { gates: { tag: act('tag'), move: act('move') } });
  await publish(w, { gates: { tag: act('tag'), move: act('move'), pin: act('pin') } });

  const agent = await w.withKey();
  t.strictSame(await tryActs(agent, 'tag', 'move', 'pin'), ['sent', 'in_trial', 'in_trial']);
  t.match(await w.admin.list('/v1/approvals'), [{ would_auto_approve: policy.id }, { would_auto_approve: policy.id }]);
  const items = await waitingItems(w);
  t.equal(items.length, 1);
  t.hasStrict(items[0], { id: policy.id, href: `/v1/approval-policies/${policy.id}`, asked_role_ids: ['admin'] });
  t.strictSame(actsOf(items[0].gates), ['move', 'pin']);

  await w.edit(policy, { per_day: 2000, expires_at: undefined });
  t.strictSame(await tryActs(agent, 'move'), ['in_trial'], 'a renewal accepts nothing');
  t.equal((await (await w.person('approver')).call('POST', `${items[0].href}/accept`, {})).status, 403);
  t.strictSame((await accept(w, policy)).json.waiting, []);
  t.strictSame(await tryActs(agent, 'move', 'pin'), ['sent', 'sent']);
  t.strictSame(await waitingItems(w), []);
  t.strictSame(pathsSent(w), ['/tag', '/move', '/pin']);
});

await t.test('accept takes only the gates that the person saw, and none if one has changed since', async (t) => {
  const w = await countersign.workspace(t, withGates({ tag: act('tag') }));
  const policy = await w.policy(upTo('low'));
  await publish(w, { gates: { move: act('move'), pin: act('pin') } });
  const [{ gates }] = await waitingItems(w);
  const seen = Object.fromEntries(gates.map(({ requires, gate_key }) => [requires, gate_key]));
  await publish(w, { gates: { move: act('move'), pin: act('pin', { free: ['bcc'] }), mute: act('mute') } });

  const agent = await w.withKey();
  t.equal((await accept(w, policy, { gate_keys: [seen.move, seen.pin] })).status, 409);
  t.equal((await accept(w, policy, { gate_keys: [] })).status, 200);
  t.strictSame(await tryActs(agent, 'move'), ['in_trial']);
  t.equal((await accept(w, policy, { gate_keys: [seen.move] })).status, 200);
  t.strictSame(await tryActs(agent, 'move', 'pin', 'mute'), ['sent', 'in_trial', 'in_trial']);
  t.strictSame(actsOf((await waitingItems(w))[0].gates), ['mute', 'pin']);
  t.strictSame(pathsSent(w), ['/move']);
});

await t.test('a gate that an agent is newly given waits too, however old its skill', async (t) => {
  const w = await countersign.workspace(t, { agent: { skills: [] }, agents: { support: {} } });
  const policy = await w.policy({ agent_id: 'billing' });
  t.match(policy.warnings, [/covers nothing yet/]);
  w.settings.agents.billing.skills = [w.skillIds.payments];
  await countersign.reload();
  t.equal(await charge(await w.withKey()), 'in_trial');
  t.match(await waitingItems(w), [{ id: policy.id }]);
  t.strictSame(w.sent(), []);
});

await t.test(
  'under an operation selector too, changed prose needs no acceptance and a changed gate does',
  async (t) => {
    const w = await countersign.workspace(t);
    const policy = await w.policy(operation(w));
    const agent = await w.withKey();
    await publish(w, { prose: 'Reworded.' });
    t.strictSame([await charge(agent), await waitingItems(w)], ['sent', []]);
    await publish(w, { gates: { ...GATES, charge: { ...CHARGE, bands: { low: 400_000 } } } });
    t.equal(await charge(agent), 'in_trial');
    t.match(await waitingItems(w), [{ id: policy.id }]);
    t.equal(w.sent().length, 1);
  },
);

await t.test('nothing waits in the queue for a policy that is not on', async (t) => {
  const w = await countersign.workspace(t, withGates({ archive: ARCHIVE }));
  const policy = await w.policy({ ...upTo('low'), mode: 'trial' });
  await publish(w, { gates: { tag: act('tag') } });
  t.strictSame(await waitingItems(w), []);
  await w.edit(policy, { mode: 'on' });
  t.equal((await waitingItems(w)).length, 1);
  await w.admin.post(`/v1/approval-policies/${policy.id}/expire`);
  t.strictSame(await waitingItems(w), []);
  await w.edit(policy, { expires_at: undefined });
  await w.revoke(policy);
  t.strictSame(await waitingItems(w), []);
});

await t.test('the queue names only the gates that accepting would give to the policy', async (t) => {
  const w = await countersign.workspace(t, withGates({ archive: ARCHIVE }, { auto_approve_max_risk: 'medium' }));
  await w.policy(upTo('high'));
  await w.policy({ effect: 'exclude', requires: 'move' });
  const unreachable = { move: act('move'), wipe: act('wipe', { risk: 'high' }), pay: act('pay', { auto: 'never' }) };
  await publish(w, { gates: unreachable });
  t.strictSame(await waitingItems(w), []);
  await publish(w, { gates: { ...unreachable, tag: act('tag') } });
  t.strictSame(actsOf((await waitingItems(w))[0].gates), ['tag']);
});

await t.test('the ceiling holds each request by its own risk, and the warning names whose it is', async (t) => {
  const w = await countersign.workspace(t, withGates({ charge: CHARGE, move: act('move', { risk: 'medium' }) }));
  await w.admin.put('/v1/settings', { auto_approve_max_risk: 'low' });
  const policy = await w.policy(upTo('high'));
  t.strictSame(policy.warnings, [
    'It does not approve requests to move: this workspace lets policies approve only low risk.',
  ]);
  const agent = await w.withKey();
  t.strictSame(await outcomes(agent, charges(4999, 5000)), ['sent', 'over_max_risk']);
  t.strictSame(await tryActs(agent, 'move'), ['over_max_risk']);

  await w.admin.put('/v1/approval-bands', { currency: 'GBP', bands: { medium: 20_000 } });
  t.match((await w.admin.get(`/v1/approval-policies/${policy.id}`)).warnings, [
    /does not approve charges and requests to move: this workspace/,
  ]);
  t.equal(await charge(agent), 'over_max_risk');
  t.strictSame(penceSent(w), [4999]);
});
