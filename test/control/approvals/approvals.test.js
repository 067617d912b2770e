import t from 'tap';
import { sweep } from '#src/control/sweep.js';
import { onEachStore } from '../../support/countersign.js';

const CALL = { account: 'acc_1', pence: 12_000 };
const answer = (who, id, decision, more) => who.call('POST', `/v1/approvals/${id}/answer`, { decision, ...more });

async function define(t, countersign) {
  await t.test('a refusal raises an approval, and says so in every place that a client might show', async (t) => {
    const w = await countersign.workspace(t);
    const body =
      '{"account":"acc_1","pence":12000,"note":"free","rush":1.0,"big":12345678901234567890,"nul":"\\u0000"}';
    const held = await (await w.withKey()).post('/charges', body, { headers: { 'X-Tenant': 'b', Cookie: 'secret' } });
    const [id] = held.approvalIds;
    const message = `Not sent: this charge of £120.00 needs a person's approval (${id}). Send the same request again once it is approved.`;
    t.has(held, {
      status: 403,
      phrase: `Approval required ${id}`,
      headers: { 'countersign-refusal': 'approval_required' },
    });
    t.strictSame(held.json, {
      message,
      error: {
        type: 'countersign',
        code: 'approval_required',
        message,
        reason: 'no_policy',
        approvals: [{ id, requires: 'charge', url: `${countersign.control}/approvals/${id}?workspace=${w.name}` }],
      },
    });

    const { json, text } = await w.admin.call('GET', `/approvals/${id}`);
    t.strictSame(json.bound, CALL);
    t.match(text, '"undeclared":{"rush":1.0,"big":12345678901234567890,"nul":"\\u0000","header:x-tenant":"b"}');
    t.has(json, {
      status: 'open',
      requires: 'charge',
      agent_id: 'billing',
      method: 'POST',
      host: w.upstream.host,
      path: '/charges',
      reason: 'no_policy',
      risk: 'medium',
      money: { amount: 12_000, currency: 'GBP', minor_units: 2, display: '£120.00' },
      would_auto_approve: null,
      findings: [],
    });
    const stored = JSON.stringify(await countersign.sql.query('select * from approvals where id = $1', [id]));
    t.notMatch(stored, /"free|secret/, 'free values are not stored');
  });

  await t.test('the same request asked many times, in any turn, is one approval', async (t) => {
    const w = await countersign.workspace(t);
    const agents = [await w.withKey(), await w.inTurn()];
    const replies = await Promise.all(
      Array.from({ length: 10 }, (_, n) => agents[n % 2].post('/charges', { ...CALL, note: n })),
    );
    t.equal(new Set(replies.flatMap(({ approvalIds }) => approvalIds)).size, 1);
    t.match(await w.admin.list('/v1/approvals'), { length: 1, 0: { times_asked: 10 } });
  });

  await t.test('the first answer wins, and whoever loses learns who answered', async (t) => {
    const w = await countersign.workspace(t);
    const approver = await w.person('approver');
    const agent = await w.withKey();
    const [id] = (await agent.post('/charges', CALL)).approvalIds;
    const answers = await Promise.all([answer(w.admin, id, 'decline'), answer(approver, id, 'approve')]);
    const [winner, loser] = answers.toSorted((a, b) => a.status - b.status);

    t.strictSame([winner.status, loser.status], [200, 409]);
    t.strictSame(loser.json.error.answered_by, winner.json.answered_by);
    await agent.post('/charges', CALL);
    t.equal(w.sent().length, winner.json.status === 'approved' ? 1 : 0);
  });

  await t.test('an unanswered approval expires after a day, which is not a decline', async (t) => {
    const w = await countersign.workspace(t);
    const agent = await w.withKey();
    const [first] = (await agent.post('/charges', CALL)).approvalIds;
    const [other] = (await agent.post('/charges', { ...CALL, pence: 1 })).approvalIds;
    await countersign.shiftClock(t, '24 hours 1 second');

    const withStatus = async (status) => (await w.admin.list(`/v1/approvals?status=${status}`)).map(({ id }) => id);
    t.strictSame(
      [await withStatus('open'), await withStatus('declined'), await withStatus('expired')],
      [[], [], [other, first]],
    );
    t.equal((await answer(w.admin, first, 'approve')).status, 409);
    await sweep(countersign.sql);
    t.strictSame(await countersign.sql.query('select status from approvals where id = $1', [first]), [
      { status: 'expired' },
    ]);

    const again = await agent.post('/charges', CALL);
    t.equal(again.code, 'approval_required');
    t.strictSame(await withStatus('open'), again.approvalIds);
    t.not(again.approvalIds[0], first);
  });

  await t.test('an agent can have only so many approvals open, however many it asks for at once', async (t) => {
    const w = await countersign.workspace(t, { agents: { other: {} } });
    const agent = await w.withKey();
    const replies = await Promise.all(
      Array.from({ length: 9 }, (_, pence) => agent.post('/charges', { ...CALL, pence })),
    );
    const held = replies.filter(({ code }) => code === 'approval_required');
    t.equal(held.length, 5);
    t.equal(replies.filter(({ status, code }) => status === 429 && code === 'too_many_approvals').length, 4);

    t.equal(
      (await agent.post('/charges', (await w.approvalOf(held[0])).bound)).status,
      403,
      'one that is open still merges',
    );
    t.equal((await (await w.withKey('other')).post('/charges', CALL)).status, 403, 'another agent has its own');
    await w.decline(held[0]);
    t.equal((await agent.post('/charges', CALL)).status, 403, 'an answer makes room');
  });

  await t.test('calls of one request are merged or added together, or past the limit none is', async (t) => {
    const gates = { pay: { requires: 'pay', matches: 'POST /rpc', when: { method: 'pay' }, binds: ['to'] } };
    const w = await countersign.workspace(t, { skills: { rpc: { gates } } });
    const agent = await w.withKey();
    const batch = (...payees) =>
      agent.post(
        '/rpc',
        payees.map((to) => ({ method: 'pay', to })),
      );
    const asked = async () =>
      (await w.admin.list('/v1/approvals')).map(({ bound, times_asked }) => [bound.to, times_asked]).toReversed();

    const first = await batch('a', 'b', 'z');
    const second = await batch('c\0', 'z', 'b', 'a');
    const [c] = second.approvalIds;
    t.strictSame(second.approvalIds, [c, ...first.approvalIds.toReversed()]);
    const stored = await asked();
    t.strictSame(stored, [
      ['a', 2],
      ['b', 2],
      ['z', 2],
      ['c\0', 1],
    ]);

    t.match(await batch('a', 'd', 'e', 'f'), { status: 429, text: /needs 3 approvals.* 4 of the 5.*been answered/ });
    t.match(await batch('d', 'e', 'f', 'g', 'h', 'i'), { status: 429, text: /smaller parts/ });
    t.strictSame(await asked(), stored);
  });

  await t.test('a list comes newest first, in pages, and refuses a filter that it does not know', async (t) => {
    const w = await countersign.workspace(t);
    const agent = await w.withKey();
    for (const pence of [1, 2, 3, 4, 5]) await agent.post('/charges', { ...CALL, pence });

    const pages = [];
    for (let cursor = ''; cursor !== null;) {
      const { items, next } = await w.admin.get(`/v1/approvals?status=open&limit=2${cursor}`);
      pages.push(items.map(({ bound }) => bound.pence));
      cursor = next && `&cursor=${next}`;
    }
    t.strictSame(pages, [[5, 4], [3, 2], [1]]);
    for (const query of ['limit=501', 'limit=0', 'cursor=x', 'status=pending', 'stauts=open', 'agent_id=%00']) {
      t.has(
        await w.admin.call('GET', `/v1/approvals?${query}`),
        { status: 400, json: { error: { type: 'countersign' } } },
        query,
      );
    }
  });

  await t.test('an approval and its record stay small, however large the request', async (t) => {
    const w = await countersign.workspace(t);
    const agent = await w.withKey();
    const large = { attachment: 'x'.repeat(4 * 2 ** 20), account: 'a'.repeat(4 * 2 ** 20), pence: 1 };
    const [approval] = await w.approve(await agent.post('/charges', large));
    t.match(approval, { bound: { pence: 1 }, undeclared: { attachment: /^x+… \[cut: \d+ more characters\]$/ } });
    t.equal((await agent.post('/charges', large)).status, 200);
    t.ok(w.sent()[0] === JSON.stringify(large));
    t.ok(JSON.stringify([approval, await w.records()]).length < 150_000);
  });
}

await onEachStore(t, define, { settings: { limits: { open_approvals_per_agent: 5, drain: '100ms' } } });
