import { once } from 'node:events';
import t from 'tap';
import { onEachStore } from '../support/countersign.js';
import { cardEvent, firedIn, SAMPLE } from '../support/rules.js';
import { ARCHIVE, PAY } from '../support/skills.js';

const pay = (cents, more) => ({ payee: 'Acme Ltd', country: 'GB', invoice: 'i1', cents, ...more });
const cap = (id, amount, severity = 'flag') => ({ id, kind: 'amount_cap', amount, currency: 'USD', severity });
const SPLIT = SAMPLE.rules.find(({ kind }) => kind === 'structuring');

await onEachStore(t, async (t, countersign) => {
  async function setUp(t, gates = { pay: PAY, archive: ARCHIVE }) {
    const w = await countersign.workspace(t, { skills: { payments: { gates } } });
    const agent = await w.withKey();
    let versions = 0;
    const publish = (...rules) => w.admin.post('/v1/rule-bundles', { ...SAMPLE, version: `v${++versions}`, rules });
    return { w, agent, publish, send: (...body) => agent.post('/payments', pay(...body)) };
  }

  await t.test(
    "the third payment that brings a vendor's week to USD 5,000 is held, although a policy covers it",
    async (t) => {
      const { w, publish, send } = await setUp(t);
      await publish(...SAMPLE.rules);
      await w.policy({ requires: 'pay' });
      await send(200_000);
      await send(200_000, { payee: ' ACME  ltd' });
      t.equal((await send(100_000, { payee: 'Other' })).status, 200);
      const held = await send(100_000, { payee: 'acmeltd' });
      t.has(held, { code: 'approval_required', reason: 'rule_flagged' });
      t.match((await w.approvalOf(held)).findings, [{ rule_id: 'structuring-7d', message: /3 payments.*\$5,000\.00/ }]);
      t.equal(w.sent().length, 3);

      await w.approve(held);
      t.equal((await send(100_000, { payee: 'acmeltd' })).status, 200);
      t.match(await w.records(), [
        { via: 'person', rules_version: 'v1' },
        { via: 'policy', rules_version: 'v1' },
      ]);
      await countersign.shiftClock(t, '7 days 1 minute');
      t.equal((await (await w.withKey()).post('/payments', pay(100_000))).status, 200, 'a week on, it starts afresh');
    },
  );

  await t.test('parallel requests cannot slip past structuring, under one policy or under several', async (t) => {
    const { w, publish, send } = await setUp(t);
    await publish(SPLIT);
    const invoices = ['a', 'b', 'c', 'd'];
    for (const value of invoices)
      await w.policy({ requires: 'pay', conditions: [{ field: 'invoice', op: '=', value }] });
    await Promise.all(Array.from({ length: 24 }, (_, n) => send(100_000, { invoice: invoices[n % 4] })));
    t.equal(w.sent().length, 4);
  });

  await t.test('a deny beats a grant and a policy at once, and nothing is raised or spent', async (t) => {
    const { w, publish, send } = await setUp(t);
    await w.approve(await send(1, { country: 'ir' }));
    await w.policy({ requires: 'pay' });
    const turn = await w.inTurn();
    await turn.get('/');
    await publish(...SAMPLE.rules);
    for (const refusal of [
      await turn.post('/payments', pay(2, { country: 'IRN' })),
      await send(1, { country: 'ir' }),
    ]) {
      t.has(refusal, { status: 403, code: 'rule_denied' });
      t.strictSame(firedIn(refusal.json.error), ['geo-sanctions']);
    }
    t.match(await w.admin.list('/v1/approvals'), { length: 1, 0: { grant: 'unused' } });
    t.strictSame(await w.records(), []);
    await publish();
    t.equal((await send(1, { country: 'ir' })).status, 200, 'and is lifted at once');
  });

  await t.test('structuring can deny too', async (t) => {
    const { w, publish, send } = await setUp(t);
    await publish({ ...SPLIT, severity: 'deny' });
    await w.policy({ requires: 'pay' });
    await send(250_000);
    await send(249_999);
    t.match((await send(1)).json.error, { code: 'rule_denied', findings: [{ message: '$5,000.00' }] });
    t.strictSame([w.sent().length, await w.admin.list('/v1/approvals')], [2, []]);
  });

  await t.test(
    'a declared fact that is missing or unreadable fires its rule; an undeclared one does not',
    async (t) => {
      const { w, agent, publish, send } = await setUp(t);
      await publish(...SAMPLE.rules);
      await w.policy({ selector: 'risk', max_risk: 'high' });
      for (const country of [undefined, 'Iran', '', ['GB'], null])
        t.equal((await send(1, { country })).code, 'rule_denied');
      for (const payee of [undefined, ' ', {}]) t.equal((await send(1, { payee })).reason, 'rule_flagged');
      t.equal((await send('1')).reason, 'rule_flagged');
      t.equal((await send(300_000)).status, 200, 'no category is declared, and a request needs no receipt');
      t.equal((await agent.send('DELETE', '/messages/1')).status, 200);
      t.match(await w.records(), [{ rules_version: null }, { rules_version: 'v1' }]);
    },
  );

  await t.test('a flag keeps a unit grant and a trial mark off a request', async (t) => {
    const { w, publish, send } = await setUp(t);
    await publish(cap('big', 1000));
    const policy = await w.policy({ requires: 'pay', mode: 'trial' });
    await w.approve(await send(1), { extent: 'unit', up_to: 2000 });
    t.equal((await send(2)).status, 200);
    const held = await send(1001);
    t.has(await w.approvalOf(held), { reason: 'rule_flagged', would_auto_approve: null });
    t.has((await w.admin.get(`/v1/approval-policies/${policy.id}/evidence`)).replay.items[0], {
      reason: 'rule_flagged',
    });
    const question = { agent_id: 'billing', method: 'POST', url: `${w.upstream.url}/payments`, body: pay(1001) };
    t.match(await w.admin.post('/v1/explain', question), {
      reason: 'rule_flagged',
      gates: [{ findings: [{ rule_id: 'big' }] }],
    });
  });

  await t.test('a grant answers only the findings that were shown with it', async (t) => {
    const { w, publish, send } = await setUp(t);
    const unflagged = await send(5000);
    await publish(cap('one', 1000));
    const once = await send(5000);
    await t.rejects(w.approve(unflagged), /409/, 'a question without the finding can no longer be answered');
    await w.approve(once);

    await publish(cap('one', 1000), cap('two', 2000));
    const twice = await send(5000);
    t.strictSame(firedIn(await w.approvalOf(twice)), ['one', 'two']);
    await w.approve(twice);
    await publish(cap('one', 1000));
    t.strictSame(
      [(await send(5000)).status, (await send(5000)).status],
      [200, 403],
      'two yeses to one request send it once',
    );
  });

  await t.test(
    'a payment counts once: under two gates, with its card event, and not if it was never sent',
    async (t) => {
      const { w, publish, send } = await setUp(t, { pay: PAY, spend: { ...PAY, requires: 'spend' } });
      await publish({ ...SPLIT, count: 4, amount: 1 });
      await w.policy({ selector: 'risk', max_risk: 'high' });
      const post = (more) =>
        w.admin.post('/v1/events', cardEvent({ vendor: 'acme ltd', at: new Date().toISOString(), ...more }));
      const counted = ({ context }) => context.windows[SPLIT.id].reduce((sum, { count }) => sum + count, 0);

      await send(100);
      const [record] = await w.records();
      t.equal(counted(await post({ record_id: record.id })), 1);
      t.equal(counted(await post()), 2);
      await once(w.upstream.server.close(), 'close');
      await countersign.reload();
      t.match((await send(100)).json.message, /^Not sent/);
      t.equal(counted(await post()), 3);
    },
  );
});
