import t from 'tap';
import { onEachStore } from '../../support/countersign.js';
import { BUSY, charge, idOf, sendApproved, transfer } from '../../support/triage.js';
import { eventually } from '../../support/waiting.js';

const refusalIn = (w) => eventually('the refusal is recorded', async () => (await w.records())[0].result === 'refused');

await onEachStore(t, async (t, countersign) => {
  async function setUp(t) {
    const w = await countersign.workspace(t, BUSY);
    const similarTo = async (held) =>
      (await w.approvalOf(await held)).similar
        .filter(({ result }) => result !== 'open')
        .map(({ likeness, result, differs }) => [likeness, result, ...differs].join(' '));
    const knownIn = async (held) =>
      Object.fromEntries(
        (await w.approvalOf(await held)).payees.compared.map(({ json, last }) => [JSON.parse(json), last !== null]),
      );
    return { w, agent: await w.withKey(), similarTo, knownIn };
  }

  await t.test(
    'a request that was just sent is known again, under a new idempotency key or by another agent',
    async (t) => {
      const { w, agent, similarTo } = await setUp(t);
      const body = { dest: 'acme', pence: 4100, memo: 'March' };
      await sendApproved(w, () => transfer(agent, body), { note: 'Invoice 7' });

      const again = await w.approvalOf(await transfer(agent, { memo: 'March', pence: 4100, dest: 'acme' }, 'key-2'));
      const [{ id: record_id }] = await w.records();
      t.hasStrict(again.similar, [
        { likeness: 'same', result: 'sent', note: 'Invoice 7', record_id, answered_by: { name: 'Admin' } },
      ]);
      t.equal(again.similar.length, 1);
      t.strictSame(await similarTo(transfer(await w.withKey('support'), body)), ['same sent']);
      t.strictSame(await similarTo(transfer(agent, { ...body, memo: 'April' })), ['same_amount sent memo']);
      t.strictSame(await similarTo(transfer(agent, { ...body, pence: 1 })), ['like sent pence']);
      t.strictSame(await similarTo(transfer(agent, { ...body, extra: 1 })), ['same_amount sent extra']);
      t.strictSame(await similarTo(transfer(agent, { ...body, dest: 'other' })), []);
    },
  );

  await t.test('a decline and its note follow the request when the agent changes it, for a day', async (t) => {
    const { w, agent, similarTo } = await setUp(t);
    await w.decline(await charge(agent, 9000, 'a'), { note: 'Not our customer' });
    const held = await charge(agent, 8999, 'a');
    t.hasStrict((await w.approvalOf(held)).similar, [
      { likeness: 'like', result: 'declined', note: 'Not our customer', money: { display: '£90.00' } },
    ]);
    await countersign.shiftClock(t, '2 hours');
    t.strictSame(await similarTo(charge(await w.withKey(), 9000, 'a')), ['same declined']);
    await countersign.sql.query(`update past_values set at = at - interval '23 hours' where source_id like 'apr_%'`);
    t.strictSame(await similarTo(held), []);
  });

  await t.test('the same amount is found behind later payments to that payee', async (t) => {
    const { w, agent, similarTo } = await setUp(t);
    const policy = await w.policy({ requires: 'transfer' });
    for (let pence = 1; pence <= 6; pence++) await transfer(agent, { dest: 'acme', pence }, `key-${pence}`);
    t.equal(w.sent().length, 6);
    await w.revoke(policy);
    t.strictSame(await similarTo(transfer(agent, { dest: 'acme', pence: 1 }, 'new')), ['same sent', 'like sent pence']);
  });

  await t.test('without a payee, a request is like another about the same thing', async (t) => {
    const { w, agent, similarTo } = await setUp(t);
    const archive = (id) => agent.send('DELETE', `/messages/${id}`);
    await sendApproved(w, () => archive('m1'));
    t.strictSame([await similarTo(archive('m1')), await similarTo(archive('m2'))], [['same sent'], []]);
  });

  await t.test('a decline follows what a request acts on, whether that is in its path or is an ID', async (t) => {
    const gates = {
      rest: { requires: 'merge', matches: 'POST /{repo}/{number}/merge', binds: ['repo', 'number', 'method'] },
      rpc: { requires: 'close', matches: 'POST /close', binds: ['reason', 'issueId'] },
    };
    const w = await countersign.workspace(t, { skills: { code: { gates } } });
    const agent = await w.withKey();
    const notesOn = async (path, body) =>
      (await w.approvalOf(await agent.post(path, body))).similar.map(({ note }) => note);
    for (const number of [1, 2, 3]) {
      await w.decline(await agent.post(`/shop/${number}/merge`, { method: 'squash' }), { note: `Not ${number}` });
    }
    await w.decline(await agent.post('/close', { reason: 'done', issueId: 'I_1' }), { note: 'Still open' });

    t.strictSame(await notesOn('/shop/1/merge', { method: 'rebase' }), ['Not 1']);
    t.strictSame(await notesOn('/docs/1/merge', { method: 'squash' }), []);
    t.strictSame(await notesOn('/close', { reason: 'stale', issueId: 'I_1' }), ['Still open']);
    t.strictSame(await notesOn('/close', { reason: 'done', issueId: 'I_2' }), []);
  });

  await t.test('a payment without a payee is like another about the same thing, whatever else differs', async (t) => {
    const { w, agent, similarTo } = await setUp(t);
    const payout = (invoice, wallet = 'w1') => agent.post(`/wallets/${wallet}/payouts`, { invoice, cents: 5 });
    const repay = (order, more) => agent.post('/repayments', { order, pence: 5, ...more });
    await w.decline(await payout('i1'));
    await sendApproved(w, () => repay('o1'));
    t.strictSame(
      [await similarTo(payout('i1', 'w2')), await similarTo(payout('i2'))],
      [['same_amount declined wallet'], []],
    );
    t.strictSame(
      [await similarTo(repay('o1', { reason: 'late' })), await similarTo(repay('o2'))],
      [['same_amount sent reason'], []],
    );
  });

  await t.test('a declined recipient is found anywhere among the recipients, in any letter case', async (t) => {
    const { w, agent, similarTo } = await setUp(t);
    await w.decline(await agent.post('/emails', { to: ['bad@example.com'] }));
    t.strictSame(
      await similarTo(agent.post('/emails', { to: ['a@example.com'], cc: ['b@example.com', 'Bad@Example.com'] })),
      ['like declined to[] cc[]'],
    );
    await w.decline(await transfer(agent, { dest: 'acct_A', pence: 1 }));
    t.strictSame(await similarTo(transfer(agent, { dest: 'acct_a', pence: 1 })), [], 'other names keep their case');
  });

  await t.test('an approval names another that waits for the same payee and amount', async (t) => {
    const { w, agent } = await setUp(t);
    const first = await transfer(await w.withKey('support'), { dest: 'acme', pence: 5, memo: 'a' });
    await transfer(agent, { dest: 'acme', pence: 6 });
    const second = await transfer(agent, { dest: 'acme', pence: 5 });
    const { similar } = await w.approvalOf(second);
    t.strictSame(
      similar.map(({ likeness, result, approval_id }) => [likeness, result, approval_id]),
      [['same_amount', 'open', idOf(first)]],
    );
    t.match(await w.admin.list(`/v1/queue?id=${idOf(second)}`), [{ approval: { approve_alone: ['repeat'] } }]);
  });

  await t.test('a payee counts as paid only if the API accepted that act, with it as the payee', async (t) => {
    const { w, agent, knownIn, similarTo } = await setUp(t);
    await sendApproved(w, () => transfer(agent, { dest: 'acme', pence: 100, memo: 'mallory' }));
    await sendApproved(w, () => charge(agent, 100, 'customer'));
    await w.decline(await transfer(agent, { dest: 'declined', pence: 100 }));
    w.upstream.respond = (_request, response) => response.writeHead(402).end();
    await sendApproved(w, () => transfer(agent, { dest: 'refused', pence: 100 }));
    await refusalIn(w);

    for (const [dest, isKnown] of Object.entries({
      acme: true,
      mallory: false,
      customer: false,
      declined: false,
      refused: false,
    })) {
      t.strictSame(await knownIn(transfer(agent, { dest, pence: 7 })), { [dest]: isKnown });
    }
    const { payees } = await w.approvalOf(await transfer(agent, { dest: 'acme', pence: 8 }));
    t.hasStrict(payees.compared[0].last, { via: 'person', money: { display: '£1.00' } });
    t.strictSame(await similarTo(transfer(agent, { dest: 'refused', pence: 100 }, 'key-2')), ['same refused']);

    const other = await countersign.workspace(t, { ...BUSY, upstream: w.upstream });
    const elsewhere = await other.approvalOf(await transfer(await other.withKey(), { dest: 'acme', pence: 100 }));
    t.strictSame([elsewhere.payees.compared[0].last, elsewhere.similar], [null, []], 'nor in another workspace');
  });

  await t.test('each recipient is looked up by itself, whatever characters it has', async (t) => {
    const { w, agent, knownIn } = await setUp(t);
    const odd = ['nul\u0000', 'a\\u0041%25', 'line\nbreak', 'Zoë'];
    await sendApproved(w, () => agent.post('/emails', { to: odd, cc: ['bob'] }));
    t.strictSame(await knownIn(agent.post('/emails', { to: ['bob', 'nul'], cc: [...odd, 'aA%', 'Zoe'] })), {
      ...Object.fromEntries(odd.map((each) => [each, true])),
      bob: true,
      nul: false,
      'aA%': false,
      Zoe: false,
    });
  });

  await t.test('a payee that is hidden, long or one of very many is called neither new nor known', async (t) => {
    const { w, agent } = await setUp(t);
    const to = [
      `sk_live_${'a1B2'.repeat(6)}`,
      'x'.repeat(200),
      ...Array.from({ length: 21 }, (_, index) => `p${index}`),
    ];
    const { payees } = await w.approvalOf(await agent.post('/emails', { to }));
    t.strictSame([payees.compared.length, payees.not_compared], [20, 3]);
  });

  await t.test("an approval shows the API's answer to its request", async (t) => {
    const { w, agent } = await setUp(t);
    w.upstream.respond = (_request, response) => response.writeHead(402).end();
    const held = await charge(agent, 100);
    await w.approve(held);
    await charge(agent, 100);
    await refusalIn(w);
    t.hasStrict(await w.approvalOf(held), { record: { result: 'refused', upstream_status: 402 }, payees: null });
  });
});
