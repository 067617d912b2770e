import '../../support/dns-preload.js';
import { once } from 'node:events';
import t from 'tap';
import { WebSocket, WebSocketServer } from 'ws';
import { askLocally } from '#src/server/local-socket.js';
import { onEachStore } from '../../support/countersign.js';
import { runCommand } from '../../support/processes.js';
import { CHARGE } from '../../support/skills.js';
import { startUpstream } from '../../support/upstream.js';
import { eventually } from '../../support/waiting.js';

const AT_ONCE = { headers: { 'countersign-wait': '0' } };

await onEachStore(t, async (t, countersign) => {
  const ask = (question) => askLocally({ dataDir: countersign.files.dataDir }, question);
  /** The agent of a new run, aimed at `upstream`. */
  async function start(w, upstream, { agent = 'billing', learn = true } = {}) {
    const { key } = await ask({ command: 'run', agent, workspace: w.name, learn });
    return w.client(key).with({ url: upstream.url });
  }
  const answersOf = async (w) => (await ask({ command: 'learned', agent: 'billing', workspace: w.name })).answers;
  const opened = (w) =>
    eventually('a person is asked', async () => (await w.admin.list('/v1/approvals?status=open'))[0]);
  const approve = (w, { id }) => w.admin.post(`/v1/approvals/${id}/answer`, { decision: 'approve' });

  await t.test('a new host is held for a person, and their yes reaches no other key or run', async (t) => {
    const [w, other] = [await countersign.workspace(t), await startUpstream(t)];
    const agent = await start(w, other);
    const held = agent.get('/a');
    const approval = await opened(w);
    t.hasStrict(approval, { requires: 'reach', host: other.host });
    t.strictSame(other.received, []);
    await approve(w, approval);
    t.equal((await held).status, 200);
    t.equal((await agent.get('/b')).status, 200);
    t.hasStrict(await w.records(), [{ approval_id: approval.id }, { approval_id: approval.id }]);

    t.equal((await (await w.withKey()).with({ url: other.url }).get('/')).code, 'host_not_allowed');
    t.equal((await (await w.inTurn()).with({ url: other.url }).get('/')).code, 'host_not_allowed');
    t.equal((await (await start(w, other, { learn: false })).get('/')).code, 'host_not_allowed');
    t.equal(other.received.length, 2);
  });

  await t.test('a yes that one learning run has not used is no use to the next', async (t) => {
    const [w, other] = [await countersign.workspace(t), await startUpstream(t)];
    await w.approve(await (await start(w, other)).post('/charges', { pence: 1 }, AT_ONCE));
    t.equal((await (await start(w, other)).post('/charges', { pence: 1 }, AT_ONCE)).approvalIds.length, 2);
  });

  await t.test('each write asks, on a host that the agent already has too', async (t) => {
    const upstream = await startUpstream(t);
    const w = await countersign.workspace(t, { skills: {}, upstream, agent: { hosts: [upstream.host] } });
    const agent = await start(w, upstream);
    t.equal((await agent.get('/')).status, 200);
    const refusal = await agent.post('/charges', { pence: 500 }, AT_ONCE);
    t.hasStrict(await w.approvalOf(refusal), { path: '/charges', undeclared: { pence: 500 } });
    t.match(await w.admin.list('/v1/queue'), [{ title: `write to ${upstream.host}` }]);
    await w.approve(refusal);
    t.equal((await agent.post('/charges', { pence: 500_000 }, AT_ONCE)).code, 'approval_required');
    t.equal((await agent.post('/charges', { pence: 500 }, AT_ONCE)).status, 200);
    t.equal((await agent.post('/charges', { pence: 500 }, AT_ONCE)).code, 'approval_required');
    t.strictSame(w.sent(), ['', '{"pence":500}']);
  });

  await t.test("the agent's gates and policies apply as ever, and an operator's skill follows its host", async (t) => {
    const w = await countersign.workspace(t, {
      skills: { payments: { gates: { charge: CHARGE } } },
      agents: { bare: { skills: [] } },
    });
    await w.policy({ daily_totals: { GBP: 100_000 } });
    t.equal((await (await start(w, w.upstream)).post('/charges', { pence: 1 }, AT_ONCE)).status, 200);
    const refusal = await (await start(w, w.upstream, { agent: 'bare' })).post('/charges', { pence: 1 }, AT_ONCE);
    t.strictSame(
      refusal.json.error.approvals.map(({ requires }) => requires),
      ['charge', 'reach'],
    );
  });

  await t.test("a ready skill's gates apply on its hosts, which are not resolved before a yes", async (t) => {
    const w = await countersign.workspace(t);
    const agent = await start(w, { url: 'https://api.stripe.com' });
    const refusal = await agent.post('/v1/refunds', 'charge=ch_1&amount=100', AT_ONCE);
    t.hasStrict(await w.approvalOf(refusal), { requires: 'refund', skill_id: 'stripe', bound: { amount: 100 } });
    t.equal((await w.admin.list('/v1/queue')).length, 2);
  });

  await t.test("Countersign's own ports and private addresses are refused without asking", async (t) => {
    const w = await countersign.workspace(t);
    const unlisted = `http://127.0.0.2:${new URL(w.upstream.url).port}`;
    for (const url of [countersign.control, countersign.metrics, unlisted])
      t.equal((await (await start(w, { url })).get('/', AT_ONCE)).code, 'address_not_allowed', url);
    t.strictSame(await w.admin.list('/v1/approvals'), []);
  });

  await t.test('a WebSocket asks as a write does', async (t) => {
    const [w, other] = [await countersign.workspace(t), await startUpstream(t)];
    new WebSocketServer({ server: other.server }).on('connection', (peer) => peer.send('hello'));
    const agent = await start(w, other);
    await w.approve(await agent.get('/', AT_ONCE));
    const tunnel = await agent.tunnel();
    t.teardown(() => tunnel.destroy());
    const client = new WebSocket(`wss://${other.host}/live`, { createConnection: () => tunnel });
    const greeting = once(client, 'message');
    await approve(w, await opened(w));
    t.equal(String((await greeting)[0]), 'hello');
    t.hasStrict((await answersOf(w))[1], { path: '/live', isApproved: true, shape: { format: 'websocket' } });
  });

  await t.test('a no, a withdrawn yes and an unanswered question all count as no', async (t) => {
    const w = await countersign.workspace(t);
    const agent = await start(w, w.upstream);
    const askAbout = async () => agent.with({ url: (await startUpstream(t)).url }).get('/', AT_ONCE);
    await w.approve(await askAbout());
    await w.decline(await askAbout());
    const [{ id }] = await w.approve(await askAbout());
    await w.admin.post(`/v1/approvals/${id}/withdraw`, {});
    await askAbout();
    t.strictSame(
      (await answersOf(w)).map(({ isApproved }) => isApproved),
      [true, false, false, false],
    );
  });

  await t.test('an agent that the file lacks can learn, outlasts a reload, and has no hosts of its own', async (t) => {
    const w = await countersign.workspace(t);
    await t.rejects(start(w, w.upstream, { agent: 'new', learn: false }), /no agent "new"/);
    await t.rejects(start(w, w.upstream, { agent: '../new' }), /--agent must be a name/);
    const agent = await start(w, w.upstream, { agent: 'new' });
    await countersign.reload();
    t.equal((await agent.get('/', AT_ONCE)).code, 'approval_required');
    t.equal((await (await w.withKey('new')).get('/')).code, 'host_not_allowed');
  });

  await t.test('neither an API key nor an agent that was made through the API can learn', async (t) => {
    const w = await countersign.workspace(t);
    await w.admin.post('/v1/agents', { id: 'made' });
    await t.rejects(start(w, w.upstream, { agent: 'made' }), /made through the API/);
    const env = { COUNTERSIGN_API_KEY: 'csk_any', COUNTERSIGN_CONTROL_URL: countersign.control };
    const result = await runCommand(t, ['run', '--learn', '--agent', 'billing', '--', 'true'], { env });
    t.match(result, { code: 1, stderr: '--learn needs a server on this machine' });
  });
});
