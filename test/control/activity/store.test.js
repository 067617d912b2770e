import t from 'tap';
import { sweep } from '#src/control/sweep.js';
import { LINES_PER_KIND } from '#src/engine/activity.js';
import { MAX_REPORTED_LINES, PROXY_ROUTES } from '#src/protocol/messages.js';
import { activityOf, reported, totalOf, wordFor } from '../../support/activity.js';
import { apiClient } from '../../support/api.js';
import { onEachStore } from '../../support/countersign.js';
import { asProxy, PROXY_KEY } from '../../support/protocol.js';

const many = (length, make) => Array.from({ length }, (_, index) => make(index));

async function define(t, countersign) {
  const proxy = asProxy(countersign.control, PROXY_KEY);
  const report = (...lines) => proxy.post(PROXY_ROUTES.activity, { lines });
  const stored = (w) => countersign.sql.query('select path from activity where workspace = $1', [w.name]);

  await t.test('reports add up, and each agent and workspace sees only its own', async (t) => {
    const [w, other] = [await countersign.workspace(t, { agents: { mail: {} } }), await countersign.workspace(t)];
    await report(
      reported(w, { count: 2 }),
      reported(w),
      reported(w, { agent_id: 'mail' }),
      reported(other, { count: 9 }),
    );
    await report(reported(w, { count: 4 }), reported(w, { agent_id: 'nobody' }), reported(w, { workspace: 'none' }));
    const lines = await activityOf(w);
    t.match(lines, [
      { agent_id: 'billing', host: 'api.example.com', method: 'POST', path: '/notes', decision: 'ungated', count: 7 },
    ]);
    t.equal(totalOf(lines), 7);
    t.equal(totalOf(await w.admin.list('/v1/activity')), 8);
    t.strictSame(await w.admin.list('/v1/activity?kind=refused'), []);
    t.equal((await stored(w)).length, 2);
    t.equal((await w.admin.call('GET', '/v1/activity?agent_id=nobody')).status, 404);
    t.strictSame(await w.records(), []);
  });

  await t.test(
    'floods of paths, hosts and methods from several proxies at once stay bounded, and lose no count',
    async (t) => {
      const w = await countersign.workspace(t, { agents: { mail: {} } });
      const read = { kind: 'reached', method: 'GET' };
      await report(
        ...many(100, (n) => reported(w, { path: `/real/${wordFor(n)}` })),
        reported(w, read),
        reported(w, { agent_id: 'mail' }),
      );
      const inventions = [
        (word) => ({ path: `/${word}` }),
        (word) => ({ method: word.toUpperCase() }),
        (word) => ({ host: `${word}.example.com` }),
        (word) => ({ host: `${word}.example.com`, kind: 'refused', decision: 'refused', code: 'host_not_allowed' }),
      ];
      const floods = many(8, (round) =>
        many(MAX_REPORTED_LINES, (n) => reported(w, inventions[round % 4](wordFor(round * MAX_REPORTED_LINES + n)))),
      );
      await Promise.all(floods.map((lines) => report(...lines)));
      await report(reported(w, { path: '/later' }));

      const lines = await activityOf(w);
      t.equal(lines.length, 2 * (LINES_PER_KIND + 1) + 1);
      t.equal((await stored(w)).length, lines.length + 1);
      t.equal(totalOf(lines), 102 + 8 * MAX_REPORTED_LINES);
      t.equal(lines.filter(({ path }) => /^\/(real|later)/.test(path)).length, 101);
      t.match(
        lines.filter(({ host }) => host === '*'),
        many(2, () => ({ path: '*', today: null, offer: null })),
      );
      t.equal(totalOf(await activityOf(w, 'mail')), 1);
    },
  );

  await t.test('a report that is too large or malformed, or from no proxy, stores nothing', async (t) => {
    const w = await countersign.workspace(t);
    const statusOf = async (lines, caller = proxy) =>
      (await caller.call('POST', PROXY_ROUTES.activity, { lines })).status;
    t.equal(await statusOf(many(MAX_REPORTED_LINES + 1, () => reported(w))), 400);
    for (const fault of [
      { path: '/a'.repeat(101) },
      { host: 'a\0' },
      { count: 0 },
      { count: 2 ** 53 },
      { age_ms: -1 },
      { kind: 'new' },
    ])
      t.equal(await statusOf([reported(w), reported(w, fault)]), 400, Object.keys(fault)[0]);
    t.equal(await statusOf([reported(w)], apiClient(countersign.control)), 401);
    t.equal(await statusOf([reported(w)], asProxy(countersign.control, (await w.withKey()).credential)), 401);
    t.strictSame(await stored(w), []);

    const longest = {
      agent_id: 'a'.repeat(64),
      workspace: 'w'.repeat(64),
      host: 'h'.repeat(260),
      path: '/p'.repeat(100),
    };
    t.equal(
      await statusOf(many(MAX_REPORTED_LINES, () => reported(w, longest))),
      200,
      'the largest honest report fits',
    );
  });

  await t.test("a new agent with a removed agent's name gets none of its lines, even late ones", async (t) => {
    const w = await countersign.workspace(t);
    const own = (more) => reported(w, { agent_id: 'own', ...more });
    await w.admin.post('/v1/agents', { id: 'own' });
    await report(own());
    t.equal((await stored(w)).length, 1);
    await w.admin.delete('/v1/agents/own');
    await report(own());
    t.strictSame(await stored(w), []);
    await w.admin.post('/v1/agents', { id: 'own' });
    await report(own({ age_ms: 60_000 }), own({ path: '/new' }));
    t.strictSame(await stored(w), [{ path: '/new' }]);
  });

  await t.test('a line goes thirty days after its last request', async (t) => {
    const w = await countersign.workspace(t);
    await report(reported(w, { path: '/old' }), reported(w));
    await countersign.shiftClock(t, '29 days');
    await report(reported(w));
    await sweep(countersign.sql);
    t.equal((await activityOf(w)).length, 2);
    await countersign.shiftClock(t, '31 days');
    t.match(await activityOf(w), { length: 1, 0: { path: '/notes' } });
    await sweep(countersign.sql);
    t.strictSame(await stored(w), [{ path: '/notes' }]);
  });
}

await onEachStore(t, define, { variables: { COUNTERSIGN_PROXY_KEY: PROXY_KEY } });
