import t from 'tap';
import { onEachStore } from '../support/countersign.js';
import { ARCHIVE, CHARGE } from '../support/skills.js';
import { eventually } from '../support/waiting.js';

const CALL = { account: 'acc_1', pence: 12_000 };
const payout = (agent, invoice, cents, more) => agent.post('/wallets/w1/payouts', { invoice, cents, ...more });

await onEachStore(t, async (t, countersign) => {
  await t.test('a call grant lets out one request, and its record says who answered', async (t) => {
    const w = await countersign.workspace(t);
    const agent = await w.inTurn({ session_id: 'chat-7' });
    const held = await agent.post('/charges', { ...CALL, note: 'a private note' });
    t.match(held, { status: 403, code: 'approval_required', reason: 'no_policy' });
    t.strictSame(w.sent(), []);
    t.strictSame(await w.records(), []);

    const [approval] = await w.approve(held);
    t.equal((await agent.post('/charges', { ...CALL, note: 'free values may differ' })).status, 200);
    const again = await agent.post('/charges', CALL);
    t.equal(again.code, 'approval_required');
    t.not(again.approvalIds[0], approval.id, 'the second time is a new question');
    t.strictSame(w.sent(), ['{"account":"acc_1","pence":12000,"note":"free values may differ"}']);

    const [record, ...others] = await eventually('the outcome is written', async () => {
      const records = await w.records();
      return records[0].outcome === 'sent' && records;
    });
    t.strictSame(others, []);
    t.strictSame(record.bound, CALL, 'the record holds the bound values and no others');
    t.has(record, {
      via: 'person',
      by: { email: 'admin@example.com' },
      approval_id: approval.id,
      policy_id: null,
      agent_id: 'billing',
      turn_id: agent.turnId,
      session_id: 'chat-7',
      requires: 'charge',
      method: 'POST',
      host: w.upstream.host,
      path: '/charges',
      money: { amount: 12_000, currency: 'GBP', minor_units: 2, display: '£120.00' },
      upstream_status: 200,
    });
  });

  await t.test('a call grant is keyed on the agent, the path and every value that is not free', async (t) => {
    const w = await countersign.workspace(t, { agents: { other: {} } });
    const agent = await w.withKey();
    const approved = '{"invoice":"i1","cents":100,"extra":""}';
    await w.approve(await agent.post('/wallets/w1/payouts', approved));

    for (const [what, reply] of Object.entries({
      'another bound value': await agent.post('/wallets/w1/payouts', '{"invoice":"i1","cents":101,"extra":""}'),
      'another spelling of the number': await agent.post(
        '/wallets/w1/payouts',
        '{"invoice":"i1","cents":1e2,"extra":""}',
      ),
      'another undeclared value': await agent.post('/wallets/w1/payouts', '{"invoice":"i1","cents":100,"extra":"x"}'),
      'absent in place of empty': await agent.post('/wallets/w1/payouts', '{"invoice":"i1","cents":100}'),
      'another path': await agent.post('/wallets/w2/payouts', approved),
      'an undeclared header': await agent.post('/wallets/w1/payouts', approved, { headers: { 'On-Behalf-Of': 'x' } }),
      'another agent': await (await w.withKey('other')).post('/wallets/w1/payouts', approved),
    })) {
      t.equal(reply.code, 'approval_required', what);
    }
    t.strictSame(w.sent(), []);

    const headers = { Authorization: 'Bearer another', 'Idempotency-Key': 'k2', traceparent: '00-1' };
    const reordered = '{ "extra": "", "cents": 100, "invoice": "\\u00691" }';
    t.equal((await (await w.inTurn()).post('/wallets/w1/payouts', reordered, { headers })).status, 200);
    t.strictSame(w.sent(), ['{"extra":"","cents":100,"invoice":"i1"}']);
  });

  await t.test(
    'a unit grant covers its unit, up to the amount that was seen, in the first turn that uses it',
    async (t) => {
      const w = await countersign.workspace(t);
      const [asker, user] = [await w.inTurn(), await w.inTurn()];
      await w.approve(await payout(asker, 'i1', 10_000), { extent: 'unit' });

      t.equal((await payout(user, 'i1', 9999)).status, 200, 'the same risk');
      t.equal((await payout(user, 'i1', 5)).status, 200, 'a lower risk');
      t.equal((await payout(user, 'i1', 10_001)).status, 403, 'a higher amount');
      t.equal((await payout(user, 'i1', -5)).status, 403, 'a negative amount');
      t.equal((await payout(user, 'i1', '5')).status, 403, 'an amount that cannot be read');
      t.equal((await payout(user, 'i2', 5)).status, 403, 'another unit');
      t.equal((await payout(user, 'i1', 5, { bcc: 'x' })).status, 403, 'an undeclared value');
      t.equal((await payout(asker, 'i1', 10_000)).status, 403, 'another turn');
      t.strictSame(w.sent(), ['{"invoice":"i1","cents":9999}', '{"invoice":"i1","cents":5}']);

      await countersign.shiftClock(t, '2 hours');
      t.equal((await payout(user, 'i1', 6)).status, 200, 'once used, it lasts as long as the turn');
    },
  );

  await t.test('a unit grant is given only when it is asked for, and only where it is offered', async (t) => {
    const w = await countersign.workspace(t);
    const agent = await w.inTurn();
    await w.approve(await payout(agent, 'i1', 100));
    t.equal((await payout(agent, 'i1', 99)).status, 403);

    for (const held of [
      await agent.post('/charges', CALL),
      await payout(agent, undefined, 1),
      await payout(agent, null, 1),
    ]) {
      const path = `/v1/approvals/${held.approvalIds[0]}/answer`;
      t.match(await w.admin.call('POST', path, { decision: 'approve', extent: 'unit' }), {
        status: 400,
        text: /extent/,
      });
    }
    t.strictSame(w.sent(), []);
  });

  await t.test('a unit grant lets the undeclared values that the person saw out once', async (t) => {
    const w = await countersign.workspace(t);
    const agent = await w.inTurn();
    await w.approve(await payout(agent, 'i1', 100, { rush: true }), { extent: 'unit' });
    t.equal((await payout(agent, 'i1', 100, { rush: true })).status, 200);
    t.equal((await payout(agent, 'i1', 100, { rush: true })).status, 403);
    t.equal((await payout(agent, 'i1', 100)).status, 200);
  });

  await t.test('a grant that is not used within an hour expires', async (t) => {
    const w = await countersign.workspace(t);
    const agent = await w.inTurn();
    await w.approve(await agent.post('/charges', { ...CALL, pence: 1 }));
    const [late] = await w.approve(await agent.post('/charges', CALL));
    await w.approve(await payout(agent, 'i1', 1), { extent: 'unit' });

    await countersign.shiftClock(t, '59 minutes');
    t.equal((await agent.post('/charges', { ...CALL, pence: 1 })).status, 200);
    await countersign.shiftClock(t, '61 minutes');
    t.equal((await agent.post('/charges', CALL)).code, 'approval_required');
    t.equal((await payout(agent, 'i1', 1)).code, 'approval_required');
    t.has(await w.admin.get(`/v1/approvals/${late.id}`), { status: 'approved', grant: 'expired' });
    t.equal(w.sent().length, 1);
  });

  await t.test('a decline stands for an hour, also against a policy, a unit grant and another spelling', async (t) => {
    const w = await countersign.workspace(t);
    const agent = await w.withKey();
    await w.decline(await payout(agent, 'i1', 100), { note: 'Already paid.' });
    await w.approve(await payout(agent, 'i1', 200), { extent: 'unit' });
    await w.policy({ requires: 'payout' });

    const declined = await payout(agent, 'i1', 100);
    t.match(declined, { status: 403, code: 'approval_declined', json: { message: /Already paid\./ } });
    t.equal((await agent.post('/wallets/%771/payouts', '{"cents":100,"invoice":"i1"}')).code, 'approval_declined');
    t.strictSame(await w.admin.list('/v1/approvals?status=open'), [], 'it is not asked again');
    t.strictSame(w.sent(), []);

    await countersign.shiftClock(t, '61 minutes');
    t.equal((await payout(agent, 'i1', 100)).status, 200);
  });

  await t.test('every covering gate needs its own yes, and nothing is spent until all have one', async (t) => {
    const anyWrite = { requires: 'write', matches: 'ANY /*', binds: [], free: ['account', 'pence'] };
    const audit = { ...CHARGE, requires: 'audit' };
    const w = await countersign.workspace(t, { skills: { payments: {}, wide: { gates: { anyWrite, audit } } } });
    const policy = await w.policy({ per_day: 1 });
    const agent = await w.withKey();

    const held = await agent.post('/charges', CALL);
    t.strictSame(held.json.error.approvals.map(({ requires }) => requires).toSorted(), ['audit', 'write']);
    const [first, second] = held.approvalIds;
    await w.approve({ approvalIds: [first] });
    t.strictSame((await agent.post('/charges', CALL)).approvalIds, [second]);
    t.strictSame(await w.records(), []);
    t.strictSame(w.sent(), []);

    await w.approve({ approvalIds: [second] });
    t.equal(
      (await agent.post('/charges', CALL)).status,
      200,
      "the first grant and the policy's one a day were still there",
    );
    const records = await w.records();
    t.strictSame(
      new Set(records.map((each) => each.approval_id ?? each.policy_id)),
      new Set([first, second, policy.id]),
    );
    t.equal(new Set(records.map(({ request_id }) => request_id)).size, 1);
    t.equal(w.sent().length, 1);
  });

  await t.test("a person's grant goes before a policy, and takes nothing from its caps", async (t) => {
    const w = await countersign.workspace(t);
    const agent = await w.withKey();
    await w.approve(await agent.post('/charges', CALL));
    await w.policy({ per_day: 1 });
    const statuses = [];
    for (let each = 0; each < 3; each++) statuses.push((await agent.post('/charges', CALL)).status);
    t.strictSame(statuses, [200, 200, 403]);
    t.match(await w.records(), [{ via: 'policy' }, { via: 'person' }]);
  });

  await t.test('when no connection could be made, a grant is usable again but a cap is not given back', async (t) => {
    const w = await countersign.workspace(t);
    await w.policy({ requires: 'archive', per_day: 1 });
    const agent = await w.withKey();
    await w.approve(await agent.post('/charges', CALL));
    const { port } = w.upstream.server.address();
    w.upstream.server.close();

    t.match(await agent.post('/charges', CALL), { status: 502, code: 'upstream_unreachable', text: /Not sent/ });
    t.equal((await agent.send('DELETE', '/messages/1')).status, 502);
    t.match(await w.records(), [{ outcome: 'not_sent' }, { outcome: 'not_sent' }]);

    await new Promise((resolve) => w.upstream.server.listen(port, '127.0.0.1', resolve));
    t.equal((await agent.post('/charges', CALL)).status, 200);
    t.equal((await agent.post('/charges', CALL)).status, 403);
    t.equal((await agent.send('DELETE', '/messages/1')).reason, 'over_per_day');
    t.equal(w.sent().length, 1);
  });

  await t.test('a request that may have arrived spends its grant, and is never sent again', async (t) => {
    const w = await countersign.workspace(t);
    const agent = await w.withKey();
    await agent.get('/warm-the-connection');
    await w.approve(await agent.send('DELETE', '/messages/1'));
    w.upstream.respond = (_request, response) => response.socket.destroy();

    t.match(await agent.send('DELETE', '/messages/1'), { status: 502, text: /may have arrived/ });
    t.equal((await agent.send('DELETE', '/messages/1')).code, 'approval_required');
    t.strictSame(
      w.upstream.received.map(({ method }) => method),
      ['GET', 'DELETE'],
    );
    t.match(await w.records(), [{ outcome: 'unknown', upstream_status: null }]);
  });

  await t.test("a host's grant lasts for a token's turn, and says nothing of an operation's gate", async (t) => {
    const w = await countersign.workspace(t, { skills: { mail: { gates: { ARCHIVE } } }, approve_new_hosts: true });
    t.equal((await (await w.inTurn()).get('/named')).status, 200, 'a host that a skill names exactly is not new');
    countersign.files.skills[w.skillIds.mail].hosts = [w.upstream.host.replace('localhost', '*')];
    w.settings.agents.billing.hosts = [w.upstream.host];
    await countersign.reload();
    await w.policy({ selector: 'risk', max_risk: 'high' }).then(w.revoke);
    const agent = await w.inTurn();

    const held = await agent.get('/docs?token=secret');
    t.match(held, { reason: 'never_automatic', json: { error: { approvals: [{ requires: 'reach' }] } } });
    t.strictSame((await agent.post('/other', 'not JSON')).approvalIds, held.approvalIds, 'one question for the host');
    await w.approve(held);
    t.equal((await agent.get('/docs?token=secret')).status, 200);
    t.equal((await agent.post('/other', 'not JSON')).status, 200);
    t.match((await agent.send('DELETE', '/messages/1')).json.error.approvals, {
      length: 1,
      0: { requires: 'archive' },
    });
    t.equal((await (await w.inTurn()).get('/docs')).code, 'approval_required', 'another turn asks again');

    t.strictSame(
      w.upstream.received.map(({ url }) => url),
      ['/named', '/docs?token=secret', '/other'],
    );
    t.strictSame(
      (await w.records()).map(({ path }) => path),
      ['/other', '/docs'],
    );
  });

  await t.test("a host's grant lasts for a day for a key, across its turns, and no policy gives one", async (t) => {
    const w = await countersign.workspace(t, { skills: {}, agent: { approve_new_hosts: true } });
    w.settings.agents.billing.hosts = [w.upstream.host];
    await countersign.reload();
    await w.policy({ selector: 'risk', max_risk: 'high' });
    await w.policy({ requires: 'reach' });
    const agent = await w.withKey();
    await w.approve(await agent.get('/'));
    t.equal((await agent.get('/')).status, 200);
    t.equal((await (await w.withKey()).get('/')).status, 403, 'another key');

    await countersign.shiftClock(t, '23 hours');
    await countersign.reload();
    t.equal((await agent.get('/')).status, 200);
    t.equal(new Set((await w.records()).map(({ turn_id }) => turn_id)).size, 2, 'the turn has rolled');
    await countersign.shiftClock(t, '24 hours 1 minute');
    t.equal((await agent.get('/')).status, 403);
  });

  await t.test('the database refuses to change or remove a record', async (t) => {
    for (const table of ['records', 'outcomes']) {
      for (const statement of [`update ${table} set at = now()`, `delete from ${table}`, `truncate ${table}`]) {
        await t.rejects(countersign.sql.query(statement), /append-only/, statement);
      }
    }
  });
});
