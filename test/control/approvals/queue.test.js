import t from 'tap';
import { onEachStore } from '../../support/countersign.js';
import { cardEvent, SAMPLE } from '../../support/rules.js';
import { BUSY, charge, idOf } from '../../support/triage.js';

const FLIGHT = { vendor: 'Singapore Airlines', amount: 402_950, currency: 'SGD', mcc: 4511 };

await onEachStore(t, async (t, countersign) => {
  async function setUp(t) {
    const w = await countersign.workspace(t, BUSY);
    const [billing, support] = [await w.withKey(), await w.withKey('support')];
    await charge(billing, 900, 'Acme 100%');
    await charge(billing, 120_050, 'Müller "GmbH"');
    await billing.post('/emails', { to: ['ann@example.com', 'bob@example.com'], subject: 'Hello' });
    await charge(support, 4100, 'acme_two');
    await w.admin.post('/v1/rule-bundles', SAMPLE);
    await w.admin.post('/v1/events', cardEvent({ ...FLIGHT, vendor: 'Nul\u0000 Air' }));
    await w.admin.post('/v1/events', cardEvent({ ...FLIGHT, vendor: 'Tokyo Air', amount: 900_000, currency: 'JPY' }));
    const names = (items) => items.map(({ money, subject }) => money?.amount ?? subject);
    const listed = async (query) => names(await w.admin.list(`/v1/queue?${new URLSearchParams(query)}`));
    return { w, names, listed };
  }

  await t.test('every order holds across kinds and pages, and each page has the true count', async (t) => {
    const { w, names } = await setUp(t);
    const newest = [900_000, 402_950, 4100, 'email', 120_050, 900];
    const largest = [900_000, 402_950, 120_050, 4100, 900, 'email'];
    for (const [sort, wanted] of Object.entries({ newest, oldest: newest.toReversed(), largest })) {
      const seen = [];
      for (let cursor = ''; cursor !== null;) {
        const page = await w.admin.get(`/v1/queue?limit=1&sort=${sort}${cursor}`);
        t.equal(page.total, 6);
        seen.push(...names(page.items));
        cursor = page.next && `&cursor=${page.next}`;
      }
      t.strictSame(seen, wanted, sort);
    }
  });

  await t.test('search finds values and amounts as people type them, and a wildcard is only text', async (t) => {
    const { listed } = await setUp(t);
    for (const [q, wanted] of [
      ['ACME', [4100, 900]],
      ['acme support', [4100]],
      ['£1,200.50', [120_050]],
      ['4029.50', [402_950]],
      ['müller "gmbh"', [120_050]],
      ['bob@example.com', ['email']],
      ['tokyo', [900_000]],
      ['%', [900]],
      ['acme_', [4100]],
      ["'; select", []],
      ['  ', [900_000, 402_950, 4100, 'email', 120_050, 900]],
    ]) {
      t.strictSame(await listed({ q }), wanted, q);
    }
  });

  await t.test(
    'filters narrow the items, the count and the totals, and the groups still name everything',
    async (t) => {
      const { w, listed } = await setUp(t);
      t.strictSame(await listed({ agent_id: 'billing', requires: 'charge' }), [120_050, 900]);
      t.strictSame(await listed({ risk: 'high' }), [120_050]);
      t.strictSame(await listed({ kind: 'event' }), [900_000, 402_950]);
      const { total, totals, groups, items } = await w.admin.get('/v1/queue?risk=low');
      t.equal(total, 2);
      t.match(totals, [{ requires: 'charge', money: { display: '£50.00' } }]);
      t.strictSame(
        groups.map((group) => [group.agent_id, group.requires, group.waiting, group.count, group.money[0]?.display]),
        [
          ['billing', 'charge', 2, 1, '£9.00'],
          ['billing', 'email', 1, 0, undefined],
          ['support', 'charge', 1, 1, '£41.00'],
          [null, null, 2, 0, undefined],
        ],
      );

      await w.admin.post(`/v1/approvals/${items[0].id}/answer`, { decision: 'decline' });
      t.strictSame(await listed({ id: items.map(({ id }) => id).join() }), [900], 'by id, only what still waits');
      for (const query of ['sort=biggest', 'cursor=1', 'id=a,,b']) {
        t.match(await w.admin.call('GET', `/v1/queue?${query}`), { status: 400, text: `${query.split('=')[0]}: must` });
      }
    },
  );

  await t.test(
    "a row has the skill's deciding fields under its labels, each exact and whole or left out",
    async (t) => {
      const w = await countersign.workspace(t, BUSY);
      const agent = await w.withKey();
      const rowOf = async (held) => (await w.admin.list(`/v1/queue?id=${idOf(held)}`))[0].approval;

      const held = await agent.post('/transfers', '{"dest":9007199254740993,"pence":100,"memo":"Rent"}');
      t.match((await w.admin.call('GET', '/v1/queue')).text, '"bound":{"dest":9007199254740993}');
      t.hasStrict(await rowOf(held), { agent_id: 'billing', labels: { dest: 'Supplier', memo: 'Memo' } });

      const to = Array.from({ length: 30 }, (_, index) => `person${index}@example.com`);
      const many = await rowOf(await agent.post('/emails', { to, cc: ['eve@example.com'], subject: 'Hi' }));
      t.strictSame([many.bound, many.left_out], [{ 'cc[]': ['eve@example.com'], subject: 'Hi' }, ['to[]']]);

      const huge = await rowOf(await agent.post('/emails', { to, subject: 'word '.repeat(5000) }));
      t.strictSame([huge.bound, huge.approve_alone], [{}, ['not_shown']]);
    },
  );

  await t.test("one workspace's search, counts and ids show nothing of another's", async (t) => {
    const { w } = await setUp(t);
    const [{ id }] = await w.admin.list('/v1/queue?kind=approval');
    const other = await countersign.workspace(t);
    t.hasStrict(await other.admin.get(`/v1/queue?id=${id}&q=acme`), { total: 0, next: null });
    t.strictSame((await other.admin.get('/v1/queue')).groups, []);
    t.strictSame(await other.admin.list(`/v1/approvals?id=${id}`), []);
    t.equal((await other.admin.call('POST', '/v1/approvals/answer', { ids: [id], decision: 'approve' })).status, 404);
  });
});
