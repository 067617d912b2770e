import t from 'tap';
import { startCountersign } from '../../support/countersign.js';
import { SAMPLE } from '../../support/rules.js';
import { BUSY, charge, idOf, sendApproved, transfer } from '../../support/triage.js';
import { startUpstream } from '../../support/upstream.js';

const countersign = await startCountersign(t);

const together = (person, held, decision = 'approve', more = {}) =>
  person.call('POST', '/v1/approvals/answer', { ids: held.map(idOf), decision, ...more });
const statusesOf = (w, held) => Promise.all(held.map(async (each) => (await w.approvalOf(each)).status));

await t.test('several approvals get one answer, and each then covers its own request once', async (t) => {
  const w = await countersign.workspace(t, BUSY);
  const [agent, approver] = [await w.withKey(), await w.person('approver')];
  const held = [await charge(agent, 100), await charge(agent, 19_999)];
  const { json } = await together(approver, held, 'approve', { note: 'Checked' });
  t.strictSame(
    json.items,
    held.map((each) => ({ id: idOf(each), status: 'approved' })),
  );
  t.hasStrict(await w.approvalOf(held[1]), { note: 'Checked', extent: 'call', answered_by: { id: approver.id } });
  for (const pence of [100, 100, 19_999, 101]) await charge(agent, pence);
  t.strictSame(
    w.sent().map((body) => JSON.parse(body).pence),
    [100, 19_999],
  );
});

await t.test('one that needs attention stops the whole approval, and can still be declined with others', async (t) => {
  const other = await startUpstream(t);
  const w = await countersign.workspace(t, { ...BUSY, agent: { hosts: [other.host], approve_new_hosts: true } });
  const agent = await w.withKey();
  const cap = { id: 'cap', name: 'Cap', kind: 'amount_cap', amount: 100_000, currency: 'USD', severity: 'flag' };
  await w.admin.post('/v1/rule-bundles', { ...SAMPLE, rules: [cap] });
  await w.admin.put('/v1/approval-bands', { currency: 'USD', bands: { low: 1_000_000 } });
  await sendApproved(w, () => charge(agent, 700));
  await w.decline(await transfer(agent, { dest: 'a', pence: 5 }));
  const cases = {
    high_risk: () => charge(agent, 20_000),
    finding: () => agent.post('/payments', { payee: 'Acme', country: 'US', invoice: 'i', cents: 400_000 }),
    undeclared: () => charge(agent, 100, 'a', { on_behalf_of: 'b' }),
    repeat: () => charge(agent, 700),
    like_declined: () => transfer(agent, { dest: 'a', pence: 4 }),
    not_compared: () =>
      agent.post('/emails', { to: Array.from({ length: 21 }, (_, index) => `p${index}@example.com`) }),
    no_amount: () => agent.post('/charges', { account: 'a' }),
    not_shown: () => agent.post('/emails', { to: ['a@example.com'], subject: 'word '.repeat(7000) }),
    whole_host: () => agent.with({ url: other.url }).post('/', {}),
  };
  let pence = 1;
  for (const [reason, request] of Object.entries(cases)) {
    const held = [await charge(agent, ++pence), await request()];
    const [{ approval }] = await w.admin.list(`/v1/queue?id=${idOf(held[1])}`);
    t.ok(approval.approve_alone.includes(reason), `${reason} is among ${approval.approve_alone.join()}`);
    t.match(await together(w.admin, held), { status: 409, json: { error: { id: idOf(held[1]) } } });
    t.strictSame(await statusesOf(w, held), ['open', 'open']);
    t.equal((await together(w.admin, held, 'decline')).status, 200);
  }
  t.equal((await together(w.admin, [await charge(agent, 20_001)])).status, 200, 'a list of one is by itself');
});

await t.test('one payment asked twice under two idempotency keys is not approved twice at once', async (t) => {
  const w = await countersign.workspace(t, BUSY);
  const agent = await w.withKey();
  const body = { dest: 'a', pence: 500 };
  const held = [await transfer(agent, body, 'one'), await transfer(agent, body, 'two')];
  t.match(await together(w.admin, held), { status: 409, json: { error: { approve_alone: 'repeat' } } });
  const reworded = [
    await transfer(agent, { dest: 'b', pence: 5 }),
    await transfer(agent, { dest: 'b', pence: 5, memo: 'x' }),
  ];
  t.match(await together(w.admin, reworded), {
    status: 409,
    text: `the transfer of £0.05 at ${w.upstream.host} must be approved by itself`,
  });
  await w.approve(held[0]);
  t.match((await w.approvalOf(held[1])).similar, [{ likeness: 'same', result: 'approved' }]);
});

await t.test("the risk is today's, and a person answers only what is put to them", async (t) => {
  const w = await countersign.workspace(t, BUSY);
  const agent = await w.withKey();
  const held = [await charge(agent, 10), await charge(agent, 100)];
  await w.admin.put('/v1/approval-bands', { currency: 'GBP', bands: { low: 50 } });
  t.match(await together(w.admin, held), { status: 409, text: 'its risk is high' });
  await w.admin.put('/v1/approval-routes/high', { role_ids: ['admin'] });
  t.equal((await together(await w.person('approver'), held, 'decline')).status, 403);
  t.equal((await together(await w.person('auditor'), held.slice(0, 1), 'decline')).status, 403);
  t.strictSame(await statusesOf(w, held), ['open', 'open']);
});

await t.test(
  'of two opposing answers to the same approvals, one counts in full and the other not at all',
  async (t) => {
    const w = await countersign.workspace(t, BUSY);
    const agent = await w.withKey();
    const held = [];
    for (let pence = 1; pence <= 12; pence++) held.push(await charge(agent, pence));
    const [yes, no] = await Promise.all([together(w.admin, held), together(w.admin, held.toReversed(), 'decline')]);
    t.strictSame(new Set([yes.status, no.status]), new Set([200, 409]));
    t.match((yes.status === 409 ? yes : no).json.message, /^Nothing was answered, because one of these 12 .* by Admin/);
    t.strictSame(new Set(await statusesOf(w, held)), new Set([yes.status === 200 ? 'approved' : 'declined']));
  },
);

await t.test('an approval whose gate has changed since is approved only by itself', async (t) => {
  const w = await countersign.workspace(t, BUSY);
  const agent = await w.withKey();
  const held = [await charge(agent, 1), await charge(agent, 2)];
  const skill = countersign.files.skills[w.skillIds.payments];
  skill.gates = { ...skill.gates, charge: { ...skill.gates.charge, free: ['memo'] } };
  await countersign.reload();
  t.match(await together(w.admin, held), { status: 409, json: { error: { approve_alone: 'not_compared' } } });
});

await t.test('a list that is empty, too long, repeated or asks for a unit grant is refused', async (t) => {
  const w = await countersign.workspace(t, BUSY);
  const id = idOf(await charge(await w.withKey(), 1));
  for (const [body, text] of [
    [{ ids: [] }, 'at least one'],
    [{ ids: Array.from({ length: 101 }, (_, index) => `apr_${index}`) }, 'at most 100'],
    [{ ids: [id, id] }, 'each approval once'],
    [{ ids: [id], extent: 'unit' }, 'extent'],
  ]) {
    t.match(await w.admin.call('POST', '/v1/approvals/answer', { decision: 'approve', ...body }), {
      status: 400,
      text,
    });
  }
});
