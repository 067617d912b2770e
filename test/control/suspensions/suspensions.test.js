import t from 'tap';
import { withKey } from '../../support/api.js';
import { onEachStore } from '../../support/countersign.js';

const CHARGE = { account: 'a', pence: 100 };
const SUSPENDED = { status: 403, code: 'agent_suspended' };
const [AGENT, WORKSPACE] = ['/v1/agents/billing', '/v1/workspace'];

await onEachStore(t, async (t, countersign) => {
  const twoAgents = (t) => countersign.workspace(t, { agents: { support: {} } });
  const statusOf = async (agent) => (await agent.get('/balance')).status;

  await t.test('a suspension stops every credential of one agent, old or new, until it is resumed', async (t) => {
    const w = await twoAgents(t);
    await w.policy();
    const credentials = async () => [
      await w.withKey(),
      await w.inTurn(),
      w.client((await w.admin.post(`${AGENT}/runs`)).key),
    ];
    const before = await credentials();
    for (const agent of before) t.equal(await statusOf(agent), 200);
    w.upstream.received.length = 0;

    await w.admin.post(`${AGENT}/suspend`, { reason: 'It loops on invoice 7' });
    await countersign.reload();
    const all = [...before, ...(await credentials())];
    for (const agent of all) {
      for (const reply of [await agent.get('/balance'), await agent.post('/charges', CHARGE)]) {
        t.match(reply, { ...SUSPENDED, json: { message: /^Not sent: .* Do not retry/ } });
        t.notMatch(reply.text, 'invoice');
      }
    }
    t.strictSame([w.sent(), await w.records(), await w.admin.list('/v1/approvals')], [[], [], []]);
    t.equal(await statusOf(await w.withKey('support')), 200);

    t.has(await w.admin.post(`${AGENT}/resume`), { resumed: true, message: 'The agent billing is resumed.' });
    for (const agent of all) t.equal((await agent.post('/charges', CHARGE)).status, 200, 'with its policy too');
  });

  await t.test("a workspace's suspension covers agents that are added later, and no other workspace", async (t) => {
    const [w, other] = [await twoAgents(t), await twoAgents(t)];
    await w.admin.post(`${WORKSPACE}/suspend`);
    await w.admin.post('/v1/agents', { id: 'from-api', hosts: [w.upstream.host] });
    w.settings.agents['from-file'] = { hosts: [w.upstream.host] };
    await countersign.reload();
    const agents = await Promise.all(['billing', 'support', 'from-api', 'from-file'].map((id) => w.withKey(id)));
    for (const agent of agents) t.match(await agent.get('/balance'), SUSPENDED);
    t.equal(await statusOf(await other.withKey()), 200);
    await w.admin.post(`${WORKSPACE}/resume`);
    for (const agent of agents) t.equal(await statusOf(agent), 200);
  });

  await t.test("an agent's suspension and the workspace's are lifted separately, and the answer says so", async (t) => {
    const w = await twoAgents(t);
    const [billing, support] = [await w.withKey(), await w.withKey('support')];
    for (const path of [AGENT, '/v1/agents/support', WORKSPACE]) await w.admin.post(`${path}/suspend`);
    t.match(await w.admin.post(`${AGENT}/resume`), {
      resumed: true,
      still_suspended: [{ agent_id: null }],
      message: 'The agent billing is still stopped, because the whole workspace is suspended.',
    });
    t.match(await billing.get('/balance'), SUSPENDED);
    t.match(await w.admin.post(`${WORKSPACE}/resume`), {
      still_suspended: [{ agent_id: 'support' }],
      message: 'The workspace is resumed. Still stopped, by a suspension of its own: support.',
    });
    t.strictSame([await statusOf(billing), await statusOf(support)], [200, 403]);
    t.has(await w.admin.post(`${AGENT}/resume`), { resumed: false, message: 'The agent billing was not suspended.' });
  });

  await t.test('an agent that is deleted and made again is still suspended', async (t) => {
    const w = await countersign.workspace(t);
    const make = () => w.admin.post('/v1/agents', { id: 'own', hosts: [w.upstream.host] });
    await make();
    await w.admin.post('/v1/agents/own/suspend');
    await w.admin.delete('/v1/agents/own');
    await make();
    t.match(await (await w.withKey('own')).get('/balance'), SUSPENDED);

    await w.admin.delete('/v1/agents/own');
    t.has(await w.admin.post('/v1/agents/own/resume'), { resumed: true }, 'it can be lifted with the agent gone');
    for (const verb of ['suspend', 'resume'])
      t.equal((await w.admin.call('POST', `/v1/agents/own/${verb}`, {})).status, 404);
  });

  await t.test('suspending ends open approvals and unused grants, so resuming sends no old yes', async (t) => {
    const w = await twoAgents(t);
    const [billing, support] = [await w.withKey(), await w.withKey('support')];
    const [granted, open, declined] = [
      await billing.post('/charges', CHARGE),
      await billing.post('/charges', { ...CHARGE, pence: 2 }),
      await billing.post('/charges', { ...CHARGE, pence: 3 }),
    ];
    await w.approve(granted);
    await w.decline(declined);
    await w.approve(await support.post('/charges', CHARGE));
    await w.admin.post(`${AGENT}/suspend`, { reason: 'A loop' });
    t.has(await w.approvalOf(granted), { grant: 'expired' });
    t.has(await w.approvalOf(open), { status: 'expired' });

    await w.admin.post(`${AGENT}/resume`);
    t.equal((await billing.post('/charges', CHARGE)).code, 'approval_required');
    t.equal((await billing.post('/charges', { ...CHARGE, pence: 3 })).code, 'approval_declined');
    t.equal((await support.post('/charges', CHARGE)).status, 200);
    t.match(await w.admin.list('/v1/audit-log?action=agent'), [
      { action: 'agent.resumed', sentence: 'lifted the suspension of the agent billing.' },
      {
        action: 'agent.suspended',
        sentence:
          'suspended the agent billing, which ended 1 waiting request and 1 unused approval. The reason given was “A loop”.',
      },
    ]);
  });

  await t.test('a suspension that races with answers to several approvals always takes effect', async (t) => {
    const w = await countersign.workspace(t);
    const agent = await w.withKey();
    const statuses = new Set();
    for (let round = 0; round < 12; round++) {
      const held = await Promise.all(
        [1, 2, 3, 4].map((each) => agent.post('/charges', { account: 'a', pence: round * 4 + each })),
      );
      const ids = held.flatMap(({ approvalIds }) => approvalIds).toSorted((a, b) => a.localeCompare(b));
      await w.admin.post(`/v1/approvals/${ids[0]}/answer`, { decision: 'approve' });
      const decline = (some) => w.admin.call('POST', '/v1/approvals/answer', { ids: some, decision: 'decline' });
      const [first, stop, last] = await Promise.all([
        decline(ids),
        w.admin.call('POST', '/v1/agents/billing/suspend', {}),
        decline(ids.slice(1)),
      ]);
      statuses.add(stop.status).add(first.status).add(last.status);
      t.ok((await w.admin.post('/v1/agents/billing/resume')).resumed);
    }
    t.strictSame(statuses, new Set([200, 409]));
  });

  await t.test('suspending twice keeps the first suspension, and is audited once', async (t) => {
    const w = await countersign.workspace(t);
    const approver = await w.person('approver');
    const first = await approver.post(`${WORKSPACE}/suspend`, { reason: ' Drill ' });
    t.match(first, { agent_id: null, reason: 'Drill', by: { id: approver.id }, at: String });
    t.strictSame(await w.admin.post(`${WORKSPACE}/suspend`, { reason: '' }), first);
    t.strictSame(await approver.list('/v1/suspensions'), [first]);
    const entries = await w.admin.list('/v1/audit-log?action=workspace');
    t.strictSame(
      entries.map(({ sentence }) => sentence),
      [`${first.by.name} suspended every agent of the workspace. The reason given was “Drill”.`],
    );
  });

  await t.test('approvers, operators and a watchdog may suspend, and only a delegator may resume', async (t) => {
    const w = await countersign.workspace(t);
    const keyWith = async (authority) =>
      withKey(countersign.control, (await w.admin.post('/v1/keys', { name: 'k', authorities: [authority] })).key);
    const listing = async (authority) => (await (await keyWith(authority)).call('GET', '/v1/suspensions')).status;
    t.strictSame([await listing('turns:open'), await listing('policies:propose')], [200, 403]);
    for (const [name, who, statuses] of [
      ['auditor', await w.person('auditor'), [403, 403]],
      ['reading key', await keyWith('read'), [403, 403]],
      ['approver', await w.person('approver'), [200, 403]],
      ['operator', await w.person('operator'), [200, 403]],
      ['watchdog', await keyWith('turns:open'), [200, 403]],
      ['admin', w.admin, [200, 200]],
    ]) {
      for (const path of [AGENT, WORKSPACE]) {
        const answers = [await who.call('POST', `${path}/suspend`), await who.call('POST', `${path}/resume`)];
        t.strictSame(
          answers.map(({ status }) => status),
          statuses,
          `${name} at ${path}`,
        );
      }
    }
  });

  await t.test("explain gives the proxy's answer", async (t) => {
    const w = await countersign.workspace(t);
    await w.admin.post(`${AGENT}/suspend`);
    const { json } = await (await w.withKey()).get('/balance');
    for (const request of [
      { method: 'GET', url: `${w.upstream.url}/balance` },
      { method: 'POST', url: `${w.upstream.url}/charges`, body: JSON.stringify(CHARGE) },
    ]) {
      t.has(await w.admin.post('/v1/explain', { agent_id: 'billing', ...request }), {
        decision: 'refused',
        code: 'agent_suspended',
        why: json.message,
      });
    }
  });

  await t.test('a suspended agent can keep its token from expiring, and the new token is stopped too', async (t) => {
    const w = await countersign.workspace(t);
    const internal = (await w.inTurn()).with({ url: 'http://countersign.internal' });
    await w.admin.post(`${AGENT}/suspend`);
    const renewed = w.client((await internal.post('/token')).json.token);
    t.match(await renewed.get('/balance'), SUSPENDED);
    t.match(await internal.get('/approvals/apr_1'), SUSPENDED);
    await w.admin.post(`${AGENT}/resume`);
    t.equal(await statusOf(renewed), 200);
  });

  await t.test('the gauges, the counter and the access log show it', async (t) => {
    const w = await twoAgents(t);
    const scrape = async () => (await fetch(`${countersign.metrics}/metrics`)).text();
    const gauges = async () => {
      const lines = (await scrape()).matchAll(new RegExp(`_suspended\\{workspace="${w.name}"\\} (\\d+)`, 'g'));
      return [...lines].map(([, value]) => Number(value));
    };
    const refused = async () => Number(/decision="refused",code="agent_suspended"\} (\d+)/.exec(await scrape())[1]);
    t.strictSame(await gauges(), [0, 0]);
    await w.admin.post(`${AGENT}/suspend`);
    t.strictSame(await gauges(), [1, 0]);
    await w.admin.post(`${WORKSPACE}/suspend`);
    t.strictSame(await gauges(), [2, 1]);

    const before = await refused();
    await (await w.withKey()).get('/balance');
    t.equal(await refused(), before + 1);
    t.has(
      countersign.logs.findLast(({ msg }) => msg === 'decision'),
      { workspace: w.name, agent_id: 'billing', code: 'agent_suspended', path: '/balance', status: 403 },
    );
  });
});
