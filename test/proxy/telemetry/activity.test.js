import t from 'tap';
import { LINES_PER_KIND } from '#src/engine/activity.js';
import { PROXY_ROUTES } from '#src/protocol/messages.js';
import { activityOf, totalOf, whenCounted, wordFor } from '../../support/activity.js';
import { QUICK_STORE, startCountersign } from '../../support/countersign.js';
import { PROXY_KEY, startControlRelay, startSeparateProxy } from '../../support/protocol.js';
import { startUpstream, upstreamAuthority } from '../../support/upstream.js';
import { deferred, eventually } from '../../support/waiting.js';

const countersign = await startCountersign(t, { store: QUICK_STORE, variables: { COUNTERSIGN_PROXY_KEY: PROXY_KEY } });
const CHARGE = { account: 'a', pence: 100 };

const inWords = (lines) =>
  new Set(
    lines.map(
      ({ kind, method, host, path, decision, code, count }) =>
        `${kind}: ${method} ${host}${path} ${code ?? decision} ×${count}`,
    ),
  );

/** A proxy of the test's own, which reports what it has counted when it is stopped. */
const separateProxy = (t, control = countersign.control) => startSeparateProxy(t, countersign.files.file, control);

await t.test('under serve, each kind of request is counted, with no id, query, header, body or secret', async (t) => {
  const w = await countersign.workspace(t);
  const agent = await w.withKey();
  await agent.get('/customers/cus_1?token=private-query', { headers: { 'X-Note': 'private-header' } });
  await agent.get('/customers/cus_2');
  await agent.post('/services/T0AAAAAAA/B0BBBBBBB/private-words-of-a-hook', 'private-body');
  await w.approve(await agent.post('/charges', CHARGE));
  await agent.post('/charges', CHARGE);
  await w.policy();
  await agent.post('/charges', CHARGE);
  await agent.with({ url: 'http://countersign.internal' }).get('/approvals/none');
  await agent.with({ url: 'https://elsewhere.example' }).post('/upload/7', {});

  const { host } = w.upstream;
  const lines = await whenCounted(w, 7);
  t.strictSame(
    inWords(lines),
    new Set([
      `reached: GET ${host}/customers/{id} ungated ×2`,
      `ungated_write: POST ${host}/services/{id}/{id2}/{id3} ungated ×1`,
      `refused: POST ${host}/charges approval_required ×1`,
      `reached: POST ${host}/charges person ×1`,
      `reached: POST ${host}/charges policy ×1`,
      'refused: POST elsewhere.example/upload/{id} host_not_allowed ×1',
    ]),
  );
  t.notMatch(JSON.stringify(await countersign.sql.query('select * from activity')), /private/);
  const [{ at }] = await w.records();
  const { last_at } = lines.find(({ decision }) => decision === 'policy');
  t.ok(last_at >= at, 'its time is no earlier than the record of the same request');
});

await t.test('tunnels, WebSockets and refused CONNECTs count, and a clean stop reports them', async (t) => {
  const [pinned, open] = [await startUpstream(t), await startUpstream(t)];
  const w = await countersign.workspace(t, {
    upstream: open,
    skills: {},
    agent: { hosts: [open.host], tunnel_hosts: [pinned.host] },
  });
  const { proxy, stop } = await separateProxy(t);
  const agent = (await w.withKey()).with({ proxy });
  t.equal((await agent.with({ url: pinned.url, ca: upstreamAuthority.certificate }).post('/unread', {})).status, 200);
  await agent.get('/events', { headers: { Connection: 'Upgrade', Upgrade: 'websocket' } });
  (await agent.tunnel('ssh.example:22', { secure: false })).destroy();
  await t.rejects(agent.with({ ca: upstreamAuthority.certificate }).tunnel('distrusts.example:443'));
  (await agent.tunnel(open.host)).destroy();
  await stop();
  t.strictSame(
    inWords(await activityOf(w)),
    new Set([
      `ungated_write: CONNECT ${pinned.host} ungated ×1`,
      `ungated_write: WEBSOCKET ${open.host}/events ungated ×1`,
      'refused: CONNECT ssh.example:22 host_not_allowed ×1',
      'refused: CONNECT distrusts.example host_not_allowed ×1',
    ]),
  );
});

await t.test(
  "a flood of invented paths is folded at the proxy, and hides none of the agent's real writes",
  async (t) => {
    const w = await countersign.workspace(t);
    const relay = await startControlRelay(t, countersign.control);
    const { proxy, stop } = await separateProxy(t, relay.url);
    const agent = (await w.withKey()).with({ proxy });
    const socket = await agent.tunnel();
    await agent.post('/before', {}, { socket });
    for (let number = 0; number < 1500; number++) {
      if (number === 700) await agent.send('DELETE', '/during', { socket });
      await agent.post(`/${wordFor(number)}`, {}, { socket });
    }
    await agent.post('/after', {}, { socket });
    socket.destroy();
    await stop();

    const reports = relay.calls.filter(({ path }) => path === PROXY_ROUTES.activity);
    t.ok(reports.every(({ body }) => JSON.parse(body).lines.length <= LINES_PER_KIND + 1));
    const lines = await activityOf(w);
    t.equal(lines.length, LINES_PER_KIND + 1);
    t.equal(totalOf(lines), 1503);
    for (const real of ['/before', '/during', '/after'])
      t.ok(
        lines.some(({ path }) => path === real),
        real,
      );
  },
);

await t.test('a control without the route costs only the counts, and a metric says how many', async (t) => {
  const w = await countersign.workspace(t);
  const relay = await startControlRelay(t, countersign.control);
  relay.pass = (call) =>
    relay.forward(call.path === PROXY_ROUTES.activity ? { ...call, path: '/proxy/v1/none' } : call);
  const { proxy, metrics } = await separateProxy(t, relay.url);
  const agent = (await w.withKey()).with({ proxy });
  await w.policy();
  for (const path of ['/a', '/a', '/b']) await agent.get(path);
  await eventually('the counts are dropped', async () =>
    (await (await fetch(`${metrics}/metrics`)).text()).includes('\ncountersign_activity_dropped_total 3\n'),
  );
  t.equal((await agent.post('/charges', CHARGE)).status, 200);
  t.strictSame(await activityOf(w), []);
});

await t.test('a control that never answers a report does not keep a proxy from stopping', async (t) => {
  const w = await countersign.workspace(t);
  const relay = await startControlRelay(t, countersign.control);
  relay.pass = (call) => (call.path === PROXY_ROUTES.activity ? deferred().promise : relay.forward(call));
  const { proxy, stop } = await separateProxy(t, relay.url);
  await (await w.withKey()).with({ proxy }).get('/balance');
  await t.resolves(stop());
  t.ok(relay.calls.some(({ path }) => path === PROXY_ROUTES.activity));
});
