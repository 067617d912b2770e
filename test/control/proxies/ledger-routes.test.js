import t from 'tap';
import { request } from 'undici';
import { PROTOCOL_VERSION } from '#src/protocol/version.js';
import { startCountersign } from '../../support/countersign.js';
import { needsPostgres } from '../../support/postgres.js';
import { PROXY_KEY, startControlRelay, startSeparateProxy } from '../../support/protocol.js';
import { deferred, eventually } from '../../support/waiting.js';

const CHARGE = { account: 'a', pence: 100 };

await t.test('a spend whose caller hangs up', needsPostgres(), async (t) => {
  const countersign = await startCountersign(t, { store: 'postgres', variables: { COUNTERSIGN_PROXY_KEY: PROXY_KEY } });
  const observer = countersign.postgres.connect(t);
  const isWaiting = async () =>
    (await observer.query(`select from pg_stat_activity where wait_event_type = 'Lock'`)).length > 0;

  /** Sends a copy of a proxy's call, and hangs up while that copy waits for the lock on the workspace's policy. */
  async function abandon(w, { path, headers, body }) {
    const hangUp = new AbortController();
    await observer.transaction(async (sql) => {
      await sql.query('select from policies where workspace = $1 for update', [w.name]);
      const calling = request(countersign.control + path, { method: 'POST', headers, body, signal: hangUp.signal });
      await eventually('the spend waits for the lock', isWaiting);
      hangUp.abort();
      await calling.catch(() => undefined);
      await w.admin.get('/v1/session');
    });
  }
  async function setUp(t) {
    const w = await countersign.workspace(t);
    await w.policy();
    const relay = await startControlRelay(t, countersign.control);
    const agent = (await w.inTurn()).with(await startSeparateProxy(t, countersign.files.file, relay.url));
    return { w, relay, agent };
  }
  const outcomesOf = async (w) => (await w.records()).map(({ outcome }) => outcome);

  await t.test('is marked as not sent, if it committed', async (t) => {
    const { w, relay, agent } = await setUp(t);
    relay.pass = (call) => {
      if (call.path.endsWith('/spend')) return abandon(w, call);
      return call.path.endsWith('/settle')
        ? { status: 200, version: PROTOCOL_VERSION, body: '{}' }
        : relay.forward(call);
    };
    t.equal((await agent.post('/charges', CHARGE)).code, 'control_unavailable');
    await eventually('control settles it by itself', async () => (await outcomesOf(w))[0] === 'not_sent');
    t.strictSame(w.sent(), []);
  });

  await t.test("leaves the record alone, if a gateway's other copy of it committed", async (t) => {
    const { w, relay, agent } = await setUp(t);
    const { respond } = w.upstream;
    const [arrived, answer] = [deferred(), deferred()];
    w.upstream.respond = (...pair) => (arrived.resolve(), answer.promise.then(() => respond(...pair)));
    const reply = agent.post('/charges', CHARGE);
    await arrived.promise;

    const spend = relay.calls.find(({ path }) => path.endsWith('/spend'));
    await abandon(w, spend);
    await eventually('the copy fails', () =>
      countersign.logs.some(({ msg, workspace }) => workspace === w.name && /could not be recorded/.test(msg)),
    );
    answer.resolve();
    t.equal((await reply).status, 200);
    await eventually('it has an outcome', async () => (await outcomesOf(w))[0] !== 'unknown');
    t.strictSame(await outcomesOf(w), ['sent']);
  });
});
