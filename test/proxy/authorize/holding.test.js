import t from 'tap';
import { startCountersign } from '../../support/countersign.js';
import { startFleet } from '../../support/fleet.js';
import { needsPostgres } from '../../support/postgres.js';
import { SAMPLE } from '../../support/rules.js';
import { CHARGE } from '../../support/skills.js';
import { startUpstream } from '../../support/upstream.js';
import { eventually } from '../../support/waiting.js';

const CALL = { account: 'a', pence: 100 };
const WAIT = { headers: { 'Countersign-Wait': '120' } };
const TOOL = { requires: 'refund', matches: 'POST /mcp', binds: ['method'], free: ['jsonrpc', 'id', 'params'] };

const held = (metrics, count) =>
  eventually(`${count} are held`, async () =>
    (await (await fetch(`${metrics}/metrics`)).text()).includes(`\ncountersign_requests_held ${count}\n`),
  );

async function answerNext(w, decision, more) {
  const { id } = await eventually('it is asked', async () => (await w.admin.list('/v1/approvals?status=open'))[0]);
  return w.admin.post(`/v1/approvals/${id}/answer`, { decision, ...more });
}

const rpc = (id) => ({ jsonrpc: '2.0', id, method: 'tools/call' });
const cancel = (requestId) => ({ jsonrpc: '2.0', method: 'notifications/cancelled', params: { requestId } });

await t.test('on one server', async (t) => {
  const limits = {
    drain: '100ms',
    held_requests: 3,
    held_requests_per_agent: 2,
    gated_body: 1000,
    gated_bodies_total: 1500,
  };
  const countersign = await startCountersign(t, { settings: { limits } });
  const { metrics } = countersign;
  async function setUp(t, options) {
    const w = await countersign.workspace(t, options);
    return { w, agent: await w.withKey() };
  }

  await t.test('an approval releases the request, and a decline ends it with the note', async (t) => {
    const { w, agent } = await setUp(t, { agent: { wait_for_approval: '2m' } });
    const approved = agent.post('/charges', CALL);
    await held(metrics, 1);
    t.strictSame(w.sent(), []);
    await answerNext(w, 'approve');
    t.equal((await approved).status, 200);
    t.match(await w.records(), [{ via: 'person' }]);

    const now = await agent.post('/charges', CALL, { headers: { 'Countersign-Wait': '0' } });
    t.equal(now.code, 'approval_required', "the header overrides the agent's setting");
    const declined = agent.post('/charges', CALL);
    await held(metrics, 1);
    await answerNext(w, 'decline', { note: 'Twice?' });
    t.match((await declined).json.error, { code: 'approval_declined', note: 'Twice?' });
    t.equal(w.sent().length, 1);
  });

  await t.test('when time runs out, the refusal names the approval, which still serves', async (t) => {
    const { w, agent } = await setUp(t);
    await w.approve(await agent.post('/charges', CALL, { headers: { 'Countersign-Wait': '1' } }));
    t.equal((await agent.post('/charges', CALL, WAIT)).status, 200);
    t.equal(w.upstream.received[0].headers['countersign-wait'], undefined);
    for (const value of ['soon', '-1', '1.5', '3601', '']) {
      const reply = await agent.post('/charges', CALL, { headers: { 'Countersign-Wait': value } });
      t.has(reply, { status: 400, reason: 'malformed_wait' }, value);
    }
  });

  await t.test('one approval releases one of two identical requests', async (t) => {
    const { w, agent } = await setUp(t);
    const both = [agent.post('/charges', CALL, WAIT), agent.post('/charges', CALL, WAIT)];
    await held(metrics, 2);
    await answerNext(w, 'approve');
    t.equal((await Promise.race(both)).status, 200);
    await answerNext(w, 'decline');
    t.strictSame(
      (await Promise.all(both)).map(({ status }) => status).toSorted((a, b) => a - b),
      [200, 403],
    );
    t.equal(w.sent().length, 1);
  });

  await t.test('the decision is a fresh one', async (t) => {
    const { w, agent } = await setUp(t);
    const ruled = agent.post('/charges', CALL, WAIT);
    await held(metrics, 1);
    const rules = [{ id: 'none', kind: 'amount_cap', amount: 1, currency: 'USD', severity: 'deny' }];
    await w.admin.post('/v1/rule-bundles', { ...SAMPLE, rules });
    await answerNext(w, 'approve');
    t.equal((await ruled).code, 'rule_denied');

    const revoked = agent.send('DELETE', '/messages/1', WAIT);
    await held(metrics, 1);
    await w.admin.delete(`/v1/agents/billing/keys/${agent.keyId}`);
    await answerNext(w, 'approve');
    t.equal((await revoked).code, 'proxy_auth_required');
    t.strictSame(w.sent(), []);
  });

  await t.test('if the client has gone, nothing is sent, and its grant is kept', async (t) => {
    const { w, agent } = await setUp(t);
    const upstream = await startUpstream(t);
    const hostGated = await setUp(t, {
      upstream,
      skills: {},
      agent: { hosts: [upstream.host], approve_new_hosts: true },
    });
    for (const [workspace, client] of [
      [w, agent],
      [hostGated.w, hostGated.agent],
    ]) {
      const socket = await client.tunnel();
      const gone = client.post('/charges', CALL, { ...WAIT, socket }).catch(() => {});
      await held(metrics, 1);
      socket.end();
      await Promise.all([gone, held(metrics, 0)]);
      await answerNext(workspace, 'approve');
      t.strictSame(await workspace.records(), []);
      t.equal((await client.post('/charges', CALL)).status, 200);
      t.equal(workspace.sent().length, 1);
    }
  });

  await t.test(
    'a call that waits at a host gate can be cancelled, whether or not its cancellation waits',
    async (t) => {
      for (const options of [{}, WAIT]) {
        const upstream = await startUpstream(t);
        const settings = { hosts: [upstream.host], approve_new_hosts: true };
        const { w, agent } = await setUp(t, { upstream, skills: {}, agent: settings });
        const call = agent.post('/mcp', rpc(1), WAIT);
        await held(metrics, 1);
        const notice = agent.post('/mcp', cancel(1), options);
        await w.approve(await call);
        await notice;
        t.notOk(w.sent().includes(JSON.stringify(rpc(1))));
      }
    },
  );

  await t.test('past a bound, a request is refused at once, with its approval raised', async (t) => {
    const { w, agent } = await setUp(t, { agents: { other: {} } });
    const other = await w.withKey('other');
    const send = (client, note) => client.post('/charges', { ...CALL, note }, WAIT);
    t.equal((await send(agent, 'x'.repeat(800))).code, 'approval_required', 'half the budget for bodies');
    const waiting = [send(agent), send(agent)];
    await held(metrics, 2);
    t.equal((await send(agent)).code, 'approval_required', "one agent's share");
    waiting.push(send(other));
    await held(metrics, 3);
    t.equal((await send(other)).code, 'approval_required', "the proxy's");
    await answerNext(w, 'decline');
    await answerNext(w, 'decline');
    t.strictSame(new Set((await Promise.all(waiting)).map(({ code }) => code)), new Set(['approval_declined']));
  });

  await t.test("an agent can wait for its own approvals, and for no one else's", async (t) => {
    const { w, agent } = await setUp(t, { agents: { other: {} } });
    const [id] = (await agent.post('/charges', CALL)).approvalIds;
    const ask = (client, path) => client.with({ url: 'http://countersign.internal' }).get(`/approvals/${path}`);
    t.strictSame((await ask(agent, id)).json, { id, status: 'open', requires: 'charge', note: null });
    t.equal((await ask(agent, `${id}?wait=1`)).json.status, 'open');
    t.equal((await ask(agent, `${id}?wait=ages`)).reason, 'malformed_wait');

    const missing = await ask(agent, 'apr_none?wait=120');
    t.equal(missing.status, 404);
    for (const stranger of [await w.withKey('other'), (await setUp(t)).agent]) {
      t.equal((await ask(stranger, `${id}?wait=120`)).text, missing.text);
    }

    const waiting = ask(agent, `${id}?wait=120`);
    await held(metrics, 1);
    await answerNext(w, 'approve', { note: 'for the record alone' });
    t.has((await waiting).json, { status: 'approved', note: null });
  });
});

await t.test('in a fleet', needsPostgres(), async (t) => {
  const fleet = await startFleet(t, ['release', 'cancel', 'restart', 'drain'], { charge: CHARGE, tool: TOOL });
  const [first, second] = fleet.proxies;

  await t.test('an approval releases a request at any proxy', async (t) => {
    const w = fleet.workspace('release');
    const replies = fleet
      .atEach(await w.withKey())
      .map((agent, pence) => agent.post('/charges', { ...CALL, pence }, WAIT));
    await Promise.all([held(first.urls.metrics, 1), held(second.urls.metrics, 1)]);
    await answerNext(w, 'approve');
    await answerNext(w, 'approve');
    t.match(await Promise.all(replies), [{ status: 200 }, { status: 200 }]);
  });

  await t.test("an MCP client's cancellation ends its call's wait, wherever it arrives", async (t) => {
    const w = fleet.workspace('cancel');
    const [here, there] = fleet.atEach(await w.withKey());
    const calls = [1, 2].map((id) => here.post('/mcp', rpc(id), WAIT));
    await held(first.urls.metrics, 2);
    await there.post('/mcp', cancel(2), { headers: { 'Mcp-Session-Id': 'another' } });
    await there.post('/mcp', cancel(1));
    t.equal((await calls[0]).code, 'approval_required');
    await held(first.urls.metrics, 1);
    await here.post('/mcp', cancel(2));
    const refusal = await calls[1];

    const again = here.post('/mcp', rpc(1), WAIT);
    await held(first.urls.metrics, 1);
    await w.approve(refusal);
    t.equal((await again).status, 200, 'a later call may take the same id');
    t.strictSame(w.sent(), [JSON.stringify(rpc(1))]);
  });

  await t.test('a wait outlasts a restart of control, unless a cancellation could be missed', async (t) => {
    const w = fleet.workspace('restart');
    const agent = await w.withKey();
    const call = agent.post('/mcp', rpc(1), WAIT);
    await held(first.urls.metrics, 1);
    const charge = agent.post('/charges', CALL, WAIT);
    await held(first.urls.metrics, 2);
    fleet.control.child.kill('SIGTERM');
    t.equal((await fleet.control.exited).code, 0);
    t.equal((await call).code, 'approval_required');
    await fleet.startControl();
    await answerNext(w, 'approve');
    t.equal((await charge).status, 200);
  });

  await t.test('a proxy that is told to stop refuses what it holds', async (t) => {
    const reply = (await fleet.workspace('drain').withKey()).post('/charges', CALL, WAIT);
    await held(first.urls.metrics, 1);
    first.child.kill('SIGTERM');
    t.equal((await reply).code, 'approval_required');
    t.equal((await first.exited).code, 0);
  });
});
