import { once } from 'node:events';
import { decodeJwt } from 'jose';
import t from 'tap';
import { openPostgres } from '#src/db/postgres.js';
import { startFleet } from '../support/fleet.js';
import { needsPostgres } from '../support/postgres.js';
import { deferred, eventually } from '../support/waiting.js';

const CALL = { account: 'a', pence: 100 };

const tally = (replies) => {
  const counts = {};
  for (const { status, reason, code } of replies)
    counts[reason ?? code ?? status] = (counts[reason ?? code ?? status] ?? 0) + 1;
  return counts;
};

/** Opens every tunnel first, so that the requests really do arrive together. */
async function allAtOnce(agents, count, send) {
  const clients = Array.from({ length: count }, (_, index) => agents[index % agents.length]);
  const sockets = [];
  for (const client of clients) sockets.push(await client.tunnel());
  const replies = await Promise.all(clients.map((client, index) => send(client, { socket: sockets[index] })));
  for (const socket of sockets) socket.destroy();
  return replies;
}

await t.test('two proxies and control, as processes on PostgreSQL', needsPostgres(), async (t) => {
  const fleet = await startFleet(t, ['order', 'cap', 'grant', 'proof', 'waiting', 'stuck', 'alone', 'outage', 'away']);
  const { postgres, upstream } = fleet;
  const observer = postgres.connect(t);

  await t.test(
    'when upstream sees a gated request, its record is committed and visible to another connection',
    async (t) => {
      const w = fleet.workspace('order');
      const { respond } = upstream;
      t.teardown(() => (upstream.respond = respond));
      const visible = [];
      upstream.respond = async (request, response) => {
        visible.push((await observer.query('select 1 from records where bound = $1', [request.body])).length);
        respond(request, response);
      };
      const agent = await w.withKey();
      await w.approve(await agent.post('/charges', CALL));
      await agent.post('/charges', CALL);
      await w.policy();
      for (let pence = 1; pence < 20; pence++) await agent.post('/charges', { ...CALL, pence });
      t.strictSame(visible, Array(20).fill(1));
    },
  );

  await t.test('500 simultaneous charges against a cap of 100 let exactly 100 out', async (t) => {
    const w = fleet.workspace('cap');
    await w.policy({ per_day: 100 });
    const replies = await allAtOnce(fleet.atEach(await w.withKey()), 500, (agent, via) =>
      agent.post('/charges', CALL, via),
    );
    t.strictSame(tally(replies), { 200: 100, over_per_day: 400 });
    t.equal(w.sent().length, 100);
    t.equal((await w.records()).length, 100);
    t.match(await w.admin.list('/v1/approvals'), { length: 1, 0: { times_asked: 400 } });
  });

  await t.test('50 simultaneous retries of one approved call let exactly one out', async (t) => {
    const w = fleet.workspace('grant');
    const agents = fleet.atEach(await w.inTurn());
    await w.approve(await agents[0].post('/charges', CALL));
    const replies = await allAtOnce(agents, 50, (agent, via) => agent.post('/charges', CALL, via));
    t.strictSame(tally(replies), { 200: 1, no_policy: 49 });
    t.equal(w.sent().length, 1);
    t.equal((await w.records()).length, 1);
  });

  await t.test(
    'the ledger spends only in a turn that its caller can prove, and only on a fresh snapshot',
    async (t) => {
      const { sub, proof } = decodeJwt((await fleet.workspace('proof').inTurn()).credential);
      const spend = (sql, ...given) =>
        sql.query(`select ledger_spend('proof', $1) as findings`, [
          JSON.stringify(given.map((each) => ({ turn: sub, proof, agent_id: 'billing', calls: [], ...each }))),
        ]);
      t.strictSame(await spend(observer, { proof: 'a guess' }, { agent_id: 'another' }, {}), [
        { findings: [null, null, []] },
      ]);
      const underAnOldSnapshot = observer.transaction(async (sql) => {
        await sql.script('set transaction isolation level repeatable read');
        await spend(sql, {});
      });
      await t.rejects(underAnOldSnapshot, /read committed/);
    },
  );

  await t.test('a request whose connection to the database is cut in mid-call is not sent', async (t) => {
    const w = fleet.workspace('waiting');
    const { id } = await w.policy();
    const agent = await w.withKey();
    const [locked, release] = [deferred(), deferred()];
    const holding = observer.transaction(async (sql) => {
      await sql.query('select from policies where id = $1 for update', [id]);
      locked.resolve();
      await release.promise;
    });
    await locked.promise;

    const reply = agent.post('/charges', CALL);
    await eventually('the call waits for the lock, and is cut', async () => {
      const cut = await observer.query(
        `select pg_terminate_backend(pid) from pg_stat_activity where wait_event_type = 'Lock'`,
      );
      return cut.length > 0;
    });
    t.has(await reply, { status: 503, code: 'ledger_unavailable' });
    release.resolve();
    await holding;
    t.strictSame(w.sent(), []);
  });

  await t.test('a call that is refused for want of a lock does not wait on, or spend later', async (t) => {
    const w = fleet.workspace('stuck');
    const { id } = await w.policy();
    const agent = await w.withKey();
    const waiting = () => observer.query(`select from pg_stat_activity where wait_event_type = 'Lock'`);
    await observer.transaction(async (sql) => {
      await sql.script('set local idle_in_transaction_session_timeout = 0');
      await sql.query('select from policies where id = $1 for update', [id]);
      t.has(await agent.post('/charges', CALL), { status: 503, code: 'ledger_unavailable' });
      await eventually('nothing waits for the lock', async () => (await waiting()).length === 0);
    });
    t.equal((await agent.post('/charges', CALL)).status, 200);
    t.equal((await w.records()).length, 1);
  });

  await t.test('a process that freezes in mid-transaction loses its locks and its writes', async (t) => {
    const frozen = openPostgres(postgres.urlFor(), { name: 'frozen', timeoutMs: 1000 });
    t.teardown(() => frozen.close());
    const freezing = frozen.transaction(async (sql) => {
      await sql.script(`update workspaces set declared = false where name = 'stuck'`);
      await observer.query(`select from workspaces where name = 'stuck' for update`);
    });
    await t.rejects(freezing, { isUnavailable: true });
    t.strictSame(await observer.query(`select declared from workspaces where name = 'stuck'`), [{ declared: true }]);
  });

  await t.test('a proxy with a wrong key refuses everything', async (t) => {
    const w = fleet.workspace('alone');
    const wrongKey = await fleet.startProxy(t, { COUNTERSIGN_PROXY_KEY: 'not-the-key-that-control-has' });
    t.equal((await (await w.withKey()).with(wrongKey.urls).get('/balance')).code, 'control_unavailable');
    t.match(await wrongKey.logged('decision'), { cause: /COUNTERSIGN_PROXY_KEY/ });
    t.strictSame(w.sent(), []);
  });

  await t.test('with control away, only the ungated requests of a known credential go on', async (t) => {
    const w = fleet.workspace('away');
    await w.policy();
    const [known, unknown] = [await w.withKey(), await w.withKey()];
    await known.get('/balance');
    const { respond } = upstream;
    upstream.respond = async (request, response) => {
      upstream.respond = respond;
      fleet.control.child.kill('SIGKILL');
      await once(fleet.control.child, 'exit');
      respond(request, response);
    };
    t.equal((await known.post('/charges', CALL)).status, 200, 'control dies after it has recorded this one');

    t.equal((await known.get('/balance')).status, 200);
    t.has(await known.post('/charges', CALL), { status: 503, code: 'control_unavailable' });
    t.has(await unknown.get('/balance'), { status: 503, code: 'control_unavailable' });
    t.strictSame(
      upstream.received.map(({ method }) => method),
      ['GET', 'POST', 'GET'],
    );

    await fleet.startControl();
    t.equal((await unknown.get('/balance')).status, 200);
    await eventually(
      'the proxy writes the outcome that it kept',
      async () => (await w.records())[0].outcome === 'sent',
    );
    t.equal((await known.post('/charges', CALL)).status, 200);
    t.equal((await w.records()).length, 2);
  });

  await t.test(
    'with PostgreSQL stopped no gated request leaves, ungated ones do, and then it all recovers',
    async (t) => {
      const w = fleet.workspace('outage');
      const agents = fleet.atEach(await w.withKey());
      await w.policy();
      await w.approve(await agents[0].post('/charges/ch_1/refunds', { pence: 1 }));
      for (const agent of agents) await agent.get('/balance');
      const readiness = async ({ urls }) => (await fetch(`${urls.metrics}/readyz`)).status;

      await postgres.stop();
      for (const agent of agents) {
        t.has(await agent.post('/charges', CALL), { status: 503, code: 'ledger_unavailable' }, 'with a policy');
        t.has(await agent.post('/charges/ch_1/refunds', { pence: 1 }), { code: 'ledger_unavailable' }, 'with a grant');
        t.equal((await agent.get('/balance')).status, 200);
      }
      t.strictSame(w.sent(), ['', '', '', '']);
      t.equal((await w.admin.call('GET', '/v1/records')).status, 503);
      t.strictSame([await readiness(fleet.proxies[0]), await readiness(fleet.control)], [200, 503]);
      t.equal((await fetch(`${fleet.control.urls.metrics}/metrics`)).status, 200);

      await postgres.start();
      for (const agent of agents) t.equal((await agent.post('/charges', CALL)).status, 200);
      t.equal((await agents[1].post('/charges/ch_1/refunds', { pence: 1 })).status, 200);
      t.equal((await w.records()).length, 3);
      t.equal(await readiness(fleet.control), 200);
    },
  );
});
