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
  const fleet = await startFleet(t, ['order', 'cap', 'grant', 'role', 'waiting', 'stuck', 'alone', 'outage', 'away']);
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
    "a proxy's role can execute the ledger's functions, for a turn that it can prove, and nothing else",
    async (t) => {
      const asProxy = postgres.connect(t, postgres.urlFor('postgres', 'countersign_proxy'));
      const tables = await observer.query(`select tablename from pg_tables where schemaname = 'public'`);
      for (const { tablename } of tables) {
        await t.rejects(asProxy.query(`select from ${tablename}`), { code: '42501' }, `reading ${tablename}`);
        await t.rejects(asProxy.query(`delete from ${tablename}`), { code: '42501' }, `writing ${tablename}`);
      }
      await t.rejects(asProxy.query('create table mine ()'), { code: '42501' });
      const executable = await asProxy.query(`select proname from pg_proc
      where pronamespace = 'public'::regnamespace and has_function_privilege(oid, 'execute') order by 1`);
      t.strictSame(executable, [
        { proname: 'ledger_schema_version' },
        { proname: 'ledger_settle' },
        { proname: 'ledger_spend' },
      ]);

      const { sub, proof } = decodeJwt((await fleet.workspace('role').inTurn()).credential);
      const spend = (sql, ...given) =>
        sql.query(`select ledger_spend('role', $1) as findings`, [
          JSON.stringify(given.map((each) => ({ turn: sub, proof: each, calls: [] }))),
        ]);
      t.strictSame(await spend(asProxy, 'a guess', proof), [{ findings: [null, []] }]);
      const underAnOldSnapshot = asProxy.transaction(async (sql) => {
        await sql.script('set transaction isolation level repeatable read');
        await spend(sql, proof);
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
    await t.rejects(freezing, { isAway: true });
    t.strictSame(await observer.query(`select declared from workspaces where name = 'stuck'`), [{ declared: true }]);
  });

  await t.test(
    'a proxy without a database refuses every gated request, and one with a wrong key everything',
    async (t) => {
      const w = fleet.workspace('alone');
      await w.policy();
      const agent = await w.withKey();
      const [noLedger, wrongKey] = await Promise.all([
        fleet.startProxy(t, { COUNTERSIGN_DATABASE_URL: undefined }),
        fleet.startProxy(t, { COUNTERSIGN_PROXY_KEY: 'not-the-key-that-control-has' }),
      ]);
      t.equal((await agent.with(noLedger.urls).post('/charges', CALL)).code, 'ledger_unavailable');
      t.equal((await agent.with(noLedger.urls).get('/balance')).status, 200);
      t.equal((await agent.with(wrongKey.urls).get('/balance')).code, 'control_unavailable');
      t.match(await wrongKey.logged('decision'), { cause: /COUNTERSIGN_PROXY_KEY/ });
      t.strictSame(w.sent(), ['']);
    },
  );

  await t.test('with control away, a known credential goes on, and the ledger still has the last word', async (t) => {
    const w = fleet.workspace('away');
    const charges = await w.policy();
    await w.policy({ requires: 'archive' });
    const [known, unknown] = [await w.withKey(), await w.withKey()];
    await known.get('/balance');
    await w.revoke(charges);
    fleet.control.child.kill('SIGKILL');
    await once(fleet.control.child, 'exit');

    t.equal((await known.get('/balance')).status, 200);
    t.equal((await known.send('DELETE', '/messages/1')).status, 200, 'a policy that stands');
    t.has(await known.post('/charges', CALL), { status: 503, code: 'control_unavailable' }, 'one that was revoked');
    t.has(await unknown.get('/balance'), { status: 503, code: 'control_unavailable' });
    t.strictSame(
      upstream.received.map(({ method }) => method),
      ['GET', 'GET', 'DELETE'],
    );

    await fleet.startControl();
    t.equal((await unknown.get('/balance')).status, 200);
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
