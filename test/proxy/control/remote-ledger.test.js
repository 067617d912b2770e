import t from 'tap';
import { onEachStore } from '../../support/countersign.js';
import { PROXY_KEY, startControlRelay, startSeparateProxy } from '../../support/protocol.js';
import { eventually } from '../../support/waiting.js';

const CHARGE = { account: 'a', pence: 100 };

async function define(t, countersign) {
  async function behindRelay(t, options) {
    const w = await countersign.workspace(t, options);
    const relay = await startControlRelay(t, countersign.control);
    const agent = (await w.withKey()).with(await startSeparateProxy(t, countersign.files.file, relay.url));
    const callsTo = (route) => relay.calls.filter(({ path }) => path === `/proxy/v1/${route}`).length;
    return { w, relay, agent, callsTo };
  }
  const outcomesOf = async (w) => (await w.records()).map(({ outcome }) => outcome);

  await t.test('a separate proxy, which has no database, records through control', async (t) => {
    const { w, agent } = await behindRelay(t);
    await w.approve(await agent.post('/charges', CHARGE));
    t.equal((await agent.post('/charges', CHARGE)).status, 200);
    await eventually('the outcome is written', async () => (await outcomesOf(w))[0] === 'sent');

    await w.policy({ per_day: 5 });
    const replies = await Promise.all(Array.from({ length: 20 }, () => agent.post('/charges', CHARGE)));
    t.equal(replies.filter(({ status }) => status === 200).length, 5);
    t.equal((await w.records()).length, 6);
  });

  await t.test('a spend whose answer is lost is not repeated, nothing is sent, and the grant comes back', async (t) => {
    const { w, relay, agent, callsTo } = await behindRelay(t);
    await w.approve(await agent.post('/charges', CHARGE));
    const before = callsTo('spend');
    relay.pass = (call) => relay.forward(call).then((answer) => (call.path.endsWith('/spend') ? undefined : answer));
    t.has(await agent.post('/charges', CHARGE), { status: 503, code: 'control_unavailable' });
    await eventually('the record says so', async () => (await outcomesOf(w))[0] === 'not_sent');
    t.equal(callsTo('spend') - before, 1);
    t.strictSame(w.sent(), []);

    relay.pass = relay.forward;
    t.equal((await agent.post('/charges', CHARGE)).status, 200);
  });

  await t.test('control tells a proxy of a change, which holds for the very next request', async (t) => {
    const { w, agent, callsTo } = await behindRelay(t, { skills: { payments: { gates: {} } } });
    /** The proxy polls again only when it has acted on the last answer. */
    async function told(change) {
      const before = callsTo('changes');
      await change();
      await eventually('the proxy has been told', () => callsTo('changes') > before);
    }
    await agent.get('/balance');
    await eventually('the proxy waits for changes', () => callsTo('changes') === 2);
    t.equal((await agent.send('PUT', '/limits')).status, 200);

    countersign.files.skills[w.skillIds.payments].gates = {
      limit: { requires: 'limit', matches: 'PUT /limits', binds: [] },
    };
    await told(() => countersign.reload());
    t.equal((await agent.send('PUT', '/limits')).code, 'approval_required', 'a new gate');

    const [key] = await w.admin.list('/v1/agents/billing/keys');
    await told(() => w.admin.delete(`/v1/agents/billing/keys/${key.id}`));
    await t.rejects(agent.get('/balance'), { status: 407 }, 'a revoked key');
  });
}

await onEachStore(t, define, { variables: { COUNTERSIGN_PROXY_KEY: PROXY_KEY } });
