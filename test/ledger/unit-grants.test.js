import t from 'tap';
import { onEachStore } from '../support/countersign.js';

const PAY = {
  requires: 'pay',
  matches: 'ANY /accounts/{account}/payments/*',
  binds: ['account', 'invoice', 'pence', 'currency', 'payee', 'memo', 'copies', 'bcc', 'header:On-Behalf', 'query:as'],
  must_test: ['bcc'],
  covers: 'invoice',
  identified_by: 'invoice',
  numbers: ['pence', 'copies'],
  amount: { field: 'pence', currency: 'GBP', minor_units: 2, currency_field: 'currency' },
  bands: { low: 5000, medium: 30_000 },
  facts: { vendor: 'payee' },
  idempotency: 'header:Idempotency-Key',
};
const SEEN = { invoice: 'i1', pence: 20_000, currency: 'GBP', payee: 'Acme', copies: 2 };
const PATH = '/accounts/a1/payments/new?as=ann';
const HEADERS = { 'On-Behalf': 'ann' };

await onEachStore(t, async (t, countersign) => {
  async function setUp(t) {
    const w = await countersign.workspace(t, { skills: { payments: { gates: { PAY } } } });
    const agent = await w.inTurn();
    const pay = (body, { path = PATH, headers = HEADERS } = {}) => agent.post(path, { ...SEEN, ...body }, { headers });
    const answer = (person, { approvalIds: [id] }, more) =>
      person.call('POST', `/v1/approvals/${id}/answer`, { decision: 'approve', extent: 'unit', ...more });
    return { w, agent, pay, answer };
  }

  await t.test('a unit grant covers nothing larger than what was seen, and nothing elsewhere', async (t) => {
    const { w, agent, pay } = await setUp(t);
    const [approval] = await w.approve(await pay(), { extent: 'unit' });
    t.match(approval, { up_to: { display: '£200.00' }, uses_left: 10 });

    for (const [what, reply] of Object.entries({
      'a penny more': await pay({ pence: 20_001 }),
      'another currency': await pay({ currency: 'KWD' }),
      'no amount': await pay({ pence: undefined }),
      'another account': await pay({}, { path: PATH.replace('a1', 'a2') }),
      'another end to the path': await pay({}, { path: PATH.replace('new', 'old') }),
      'another method': await agent.send('PUT', PATH, { body: JSON.stringify(SEEN), headers: HEADERS }),
      'another bound query field': await pay({}, { path: PATH.replace('ann', 'bob') }),
      'another bound header': await pay({}, { headers: { 'On-Behalf': 'bob' } }),
      'a bound header left out': await pay({}, { headers: {} }),
      'any other bound field of a payment': await pay({ memo: 'to another account' }),
      'another vendor': await pay({ payee: 'Mallory' }),
      'a field that must be tested': await pay({ bcc: 'eve' }),
      'another number raised': await pay({ copies: 3 }),
    })) {
      t.equal(reply.code, 'approval_required', what);
    }
    t.strictSame(w.sent(), []);
    t.equal((await pay({ pence: 1, copies: 1 })).status, 200);
    t.equal((await pay()).status, 200);
  });

  await t.test('a unit grant covers no forced call unless the person saw one', async (t) => {
    const flags = ['force', 'forceDelete', 'force_push', 'DeleteWithForce'];
    const move = {
      requires: 'push',
      matches: 'POST /move',
      binds: ['ref', 'sha', 'enforce', ...flags],
      covers: 'ref',
      identified_by: 'ref',
    };
    const w = await countersign.workspace(t, { skills: { payments: { gates: { move } } } });
    const agent = await w.inTurn();
    await w.approve(await agent.post('/move', { ref: 'a', sha: '1' }), { extent: 'unit' });
    for (const flag of flags)
      t.equal((await agent.post('/move', { ref: 'a', sha: '2', [flag]: true })).code, 'approval_required', flag);
    t.equal((await agent.post('/move', { ref: 'a', sha: '2', enforce: true })).status, 200);
  });

  await t.test('values that PostgreSQL cannot hold as text are compared all the same', async (t) => {
    const { w, pay } = await setUp(t);
    await w.approve(await pay({ bcc: 'a\u0000\\u%' }), { extent: 'unit' });
    t.equal((await pay({ pence: 1, bcc: 'a/%u0000\\u%' })).code, 'approval_required');
    t.equal((await pay({ pence: 1, bcc: 'a\u0000\\u%' })).status, 200);
  });

  await t.test('of thirty at once, ten go out. A retry and a request that was not sent use up none', async (t) => {
    const { w, pay } = await setUp(t);
    const held = await pay();
    await w.approve(held, { extent: 'unit' });
    const { port } = w.upstream.server.address();
    w.upstream.server.close();
    t.equal((await pay({ pence: 1 })).code, 'upstream_unreachable');
    await new Promise((resolve) => w.upstream.server.listen(port, '127.0.0.1', resolve));
    const keyed = () => pay({ pence: 2 }, { headers: { ...HEADERS, 'Idempotency-Key': 'k' } });
    t.strictSame([(await keyed()).status, (await keyed()).status], [200, 200]);
    t.equal((await w.approvalOf(held)).uses_left, 9);

    const replies = await Promise.all(Array.from({ length: 30 }, () => pay({ pence: 3 })));
    t.equal(replies.filter(({ status }) => status === 200).length, 9);
    t.equal((await pay()).code, 'approval_required', 'the request that was seen is one of the ten');
    t.equal(w.sent().length, 11);
  });

  await t.test('a typed limit holds to the penny, and takes a person who may answer for its risk', async (t) => {
    const { w, pay, answer } = await setUp(t);
    const approver = await w.person('approver');
    await w.admin.put('/v1/approval-routes/high', { role_ids: ['admin'] });
    const held = await pay();
    for (const wrong of [{ up_to: 19_999 }, { up_to: 20_000.5 }, { up_to: '25000' }, { up_to: 25_000, extent: 'call' }])
      t.match(await answer(approver, held, wrong), { status: 400, text: /up_to/ }, JSON.stringify(wrong));
    t.match(await answer(approver, held, { up_to: 30_000 }), { status: 403, text: /£300.00 is high risk/ });
    t.match(await answer(w.admin, held, { up_to: 50_000 }), { status: 200, json: { up_to: { amount: 50_000 } } });
    t.strictSame([(await pay({ pence: 50_000 })).status, (await pay({ pence: 50_001 })).status], [200, 403]);
  });

  await t.test('a typed limit ends when its giver may no longer answer for its risk', async (t) => {
    const { w, pay, answer } = await setUp(t);
    await w.admin.put('/v1/approval-routes/high', { role_ids: ['admin'] });
    const giver = await w.person('admin');
    t.equal((await answer(giver, await pay({ pence: 100 }), { up_to: 900_000 })).status, 200);
    await w.admin.put(`/v1/people/${giver.id}`, { role_ids: ['approver'] });
    t.equal((await pay({ pence: 900_000 })).code, 'approval_required');
  });

  await t.test('a yes to an amount that cannot be read covers that request alone', async (t) => {
    const { w, pay, answer } = await setUp(t);
    const held = await pay({ currency: 'EUR' });
    t.match(await answer(w.admin, held, { up_to: 50_000 }), { status: 400, text: /up_to/ });
    await w.approve(held, { extent: 'unit' });
    const statuses = [];
    for (const body of [{ currency: 'EUR' }, { currency: 'EUR' }, { pence: 0 }])
      statuses.push((await pay(body)).status);
    t.strictSame(statuses, [200, 403, 403]);
  });
});
