import t from 'tap';
import { onEachStore } from '../support/countersign.js';
import { SAMPLE } from '../support/rules.js';
import { CHARGE, PAY } from '../support/skills.js';
import { deferred, eventually } from '../support/waiting.js';

const idempotency = 'header:Idempotency-Key';
const BODY = { account: 'a', pence: 100, note: 'x' };
const statuses = (replies) => replies.map(({ status }) => status);

await onEachStore(t, async (t, countersign) => {
  async function setUp(t, skills = { payments: { gates: { charge: { ...CHARGE, idempotency } } } }) {
    const w = await countersign.workspace(t, { skills });
    const agent = await w.withKey();
    const send = (headers = {}, body = BODY, options = {}) =>
      agent.post('/charges', body, { headers: { 'Idempotency-Key': 'k1', ...headers }, ...options });
    return { w, agent, send };
  }

  await t.test('a client that times out gets through on one approval, three more times at most', async (t) => {
    const { w, agent, send } = await setUp(t);
    await w.approve(await send());
    const { respond } = w.upstream;
    const [arrived, socket] = [deferred(), await agent.tunnel()];
    w.upstream.respond = arrived.resolve;
    const abandoned = send({}, BODY, { socket }).catch(() => 'gave up');
    await arrived.promise;
    socket.destroy();
    t.equal(await abandoned, 'gave up');

    w.upstream.respond = respond;
    const retries = await Promise.all([1, 2, 3, 4, 5].map((n) => send({ 'X-Stainless-Retry-Count': String(n) })));
    t.strictSame(statuses(retries).toSorted(), [200, 200, 200, 403, 403]);
    const [first, ...again] = (await w.records()).toReversed();
    t.equal(first.retry_of, null);
    t.match(again, Array(3).fill({ retry_of: first.id, approval_id: first.approval_id, by: first.by }));
    t.equal(w.sent().length, 4);
  });

  await t.test('a retry counts against no cap and adds to no total', async (t) => {
    const { w, send } = await setUp(t);
    await w.policy({ per_turn: 2, per_day: 2, daily_totals: { GBP: 200 } });
    t.strictSame(statuses(await Promise.all([send(), send(), send()])), [200, 200, 200]);
    t.equal((await send({ 'Idempotency-Key': 'k2' })).status, 200);
    t.equal((await send({ 'Idempotency-Key': 'k3' })).reason, 'over_per_turn');
    t.equal((await send()).status, 200, 'and needs no room');
    const { items, total } = await w.admin.get('/v1/records/daily');
    t.has(total, { person: 0, policy: 2 }, 'five records, of two requests');
    t.strictSame(
      items.flatMap(({ money }) => money.map(({ display }) => display)),
      ['£2.00'],
    );
  });

  await t.test('whatever upstream could take for a new request is no retry', async (t) => {
    const { w, agent, send } = await setUp(t);
    await w.approve(await send());
    t.equal((await send({ Authorization: 'Bearer one' })).status, 200);
    const same = { Authorization: 'Bearer one' };
    for (const [what, reply] of Object.entries({
      'another key': await send({ ...same, 'Idempotency-Key': 'k2' }),
      'another account': await send({ Authorization: 'Bearer two' }),
      'another free value': await send(same, { ...BODY, note: 'y' }),
      'a second kind of key': await send({ ...same, 'X-Idempotency-Key': 'k2' }),
      'another turn': await (
        await w.inTurn()
      ).post('/charges', BODY, { headers: { ...same, 'Idempotency-Key': 'k1' } }),
    })) {
      t.equal(reply.code, 'approval_required', what);
    }
    t.equal((await send({ ...same, Connection: 'Idempotency-Key' })).reason, 'duplicate_key');
    const twice = [...Object.entries(same), ['Idempotency-Key', 'k1'], ['Idempotency-Key', 'k9']];
    t.equal((await agent.post('/charges', BODY, { headers: twice })).reason, 'duplicate_key');
    await countersign.shiftClock(t, '10 minutes 1 second');
    t.equal((await send(same)).code, 'approval_required', 'after ten minutes');
    t.equal(w.sent().length, 1);
  });

  await t.test('an empty key, or one that upstream might ignore, makes no retry', async (t) => {
    const { w, send } = await setUp(t);
    for (const key of ['', 'k'.repeat(256), 'a b']) {
      await w.approve(await send({ 'Idempotency-Key': key }));
      t.strictSame(
        statuses([await send({ 'Idempotency-Key': key }), await send({ 'Idempotency-Key': key })]),
        [200, 403],
      );
    }
  });

  await t.test('a retry needs its policy and its turn to stand, and yields to a decline', async (t) => {
    const { w, agent, send } = await setUp(t);
    const policy = await w.policy();
    await send();
    await w.revoke(policy);
    const asked = await send();
    t.equal(asked.code, 'approval_required');

    await w.approve(asked);
    await send();
    await w.decline(await send({ 'Idempotency-Key': 'k2' }));
    t.equal((await send()).code, 'approval_declined');
    // As another control would end it, so that only the ledger knows.
    await countersign.sql.query('update turns set ended_at = clock() where key_id = $1', [agent.keyId]);
    await countersign.sql.query('update agent_keys set revoked_at = clock() where id = $1', [agent.keyId]);
    t.equal((await send()).code, 'proxy_auth_required');
    t.equal(w.sent().length, 2);
  });

  await t.test('a try that was never sent gives its grant back once, not a retry beside it', async (t) => {
    const { w, send } = await setUp(t);
    await w.approve(await send());
    const { port } = w.upstream.server.address();
    w.upstream.server.close();
    t.equal((await send()).code, 'upstream_unreachable');
    await new Promise((resolve) => w.upstream.server.listen(port, '127.0.0.1', resolve));
    t.strictSame(statuses([await send(), await send({ 'Idempotency-Key': 'k2' })]), [200, 403]);
    t.match(await w.records(), [{ retry_of: null }, { outcome: 'not_sent' }]);
  });

  await t.test('if a retry has gone out, a first try that fails later gives nothing back', async (t) => {
    const { w, send } = await setUp(t);
    await w.approve(await send());
    const stalled = deferred();
    const [accept] = w.upstream.server.listeners('connection');
    w.upstream.server.off('connection', accept).once('connection', (socket) => {
      w.upstream.server.on('connection', accept);
      stalled.resolve(socket);
    });
    const first = send();
    const socket = await stalled.promise;
    t.equal((await send()).status, 200);
    socket.destroy();
    t.equal((await first).code, 'upstream_unreachable');
    await eventually('the outcome is written', async () => (await w.records())[1].outcome === 'not_sent');
    t.equal((await send({ 'Idempotency-Key': 'k2' })).code, 'approval_required');
  });

  await t.test("one gate's idempotency says nothing for another", async (t) => {
    const { w, send } = await setUp(t, {
      lax: { gates: { charge: { ...CHARGE, idempotency } } },
      strict: { gates: { charge: CHARGE } },
    });
    await w.approve(await send());
    t.equal((await send()).status, 200);
    t.equal((await send()).approvalIds.length, 1);
  });

  await t.test('the key may be a bound field, and structuring counts a retried payment once', async (t) => {
    const { w, agent } = await setUp(t, { payments: { gates: { pay: { ...PAY, idempotency: 'invoice' } } } });
    await w.admin.post('/v1/rule-bundles', {
      ...SAMPLE,
      rules: SAMPLE.rules.filter(({ kind }) => kind === 'structuring'),
    });
    await w.policy({ requires: 'pay' });
    const pay = (invoice) => agent.post('/payments', { payee: 'Acme', country: 'GB', invoice, cents: 200_000 });
    t.strictSame(statuses([await pay('a'), await pay('a'), await pay('a'), await pay('b')]), [200, 200, 200, 200]);
    const flagged = await pay('c');
    t.equal(flagged.reason, 'rule_flagged');
    await w.approve(flagged);
    t.strictSame(statuses([await pay('c'), await pay('c')]), [200, 200], 'and the finding stays answered');
  });
});
