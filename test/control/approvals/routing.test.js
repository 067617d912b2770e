import t from 'tap';
import { startCountersign } from '../../support/countersign.js';
import { charges, outcomes, penceSent } from '../../support/outcomes.js';

const countersign = await startCountersign(t);
const ROUTE = '/v1/approval-routes/high';
const EVERY_APPROVER = ['admin', 'approver', 'manager'];

/** A workspace that puts high risk to its one manager. */
async function withManager(t) {
  const w = await countersign.workspace(t);
  await w.admin.post('/v1/roles', { id: 'manager', authorities: ['read', 'approvals:answer'] });
  const manager = await w.person('manager');
  await w.admin.put(ROUTE, { role_ids: ['manager'] });
  return { w, manager, agent: await w.inTurn() };
}
const ask = (agent, pence) => agent.post('/charges', charges(pence)[0]);
const askedRoles = async (w, held) => (await w.approvalOf(held)).asked_role_ids.toSorted();
const approveAs = async (person, { approvalIds: [id] }) =>
  (await person.call('POST', `/v1/approvals/${id}/answer`, { decision: 'approve' })).status;

await t.test('only the named roles can answer high risk, and any approver the rest', async (t) => {
  const { w, manager, agent } = await withManager(t);
  const approver = await w.person('approver');
  const [low, medium, high] = [await ask(agent, 1), await ask(agent, 19_999), await ask(agent, 20_000)];
  t.strictSame(await askedRoles(w, low), EVERY_APPROVER);
  t.strictSame(await askedRoles(w, medium), EVERY_APPROVER);
  t.hasStrict(await w.approvalOf(high), { risk: 'high', asked_role_ids: ['manager'], can_answer: false });
  t.hasStrict((await w.admin.list('/v1/queue'))[0], {
    risk: 'high',
    asked_role_ids: ['manager'],
    money: { display: '£200.00' },
  });

  t.strictSame([await approveAs(approver, high), await approveAs(w.admin, high)], [403, 403]);
  t.equal(await approveAs(approver, medium), 200);
  await outcomes(agent, charges(19_999, 20_000));
  t.strictSame(penceSent(w), [19_999]);
  t.equal(await approveAs(manager, high), 200);
  await ask(agent, 20_000);
  t.strictSame(penceSent(w), [19_999, 20_000]);
});

await t.test("who is asked follows today's bands, and an amount that cannot be read is high", async (t) => {
  const { w, agent } = await withManager(t);
  t.strictSame(await askedRoles(w, await ask(agent, '1')), ['manager']);
  t.strictSame(await askedRoles(w, await ask(agent, 100)), EVERY_APPROVER);
  await w.admin.put('/v1/approval-bands', { currency: 'GBP', bands: { low: 50 } });
  t.strictSame(await askedRoles(w, await ask(agent, 101)), ['manager'], 'in a turn that began before the change');
  t.strictSame(await askedRoles(w, await ask(agent, 100)), ['manager'], 'when an open one is asked again');
});

await t.test('an approval that waits follows its band, down and back up', async (t) => {
  const { w, manager, agent } = await withManager(t);
  const approver = await w.person('approver');
  const [first, second] = [await ask(agent, 100), await ask(agent, 101)];
  const band = await w.admin.put('/v1/approval-bands', { currency: 'GBP', bands: { low: 50 } });
  t.hasStrict(await w.approvalOf(first), { risk: 'high' });
  t.strictSame((await w.admin.list('/v1/queue'))[0].asked_role_ids, ['manager']);
  t.strictSame([await approveAs(approver, first), await approveAs(manager, first)], [403, 200]);

  await w.admin.delete(`/v1/approval-bands/${band.id}`);
  t.equal(await approveAs(approver, second), 200);
  t.equal((await w.approvalOf(first)).risk, 'high', 'an answered one keeps the risk that it was answered at');
});

const NOBODY_LEFT = {
  'no role is named': ({ w }) => w.admin.put(ROUTE, { role_ids: [] }),
  'the last holder of the role has left': ({ w, manager }) => w.admin.delete(`/v1/people/${manager.id}`),
  'the role can no longer answer': ({ w }) => w.admin.put('/v1/roles/manager', { authorities: ['read'] }),
};
for (const [state, bringAbout] of Object.entries(NOBODY_LEFT)) {
  await t.test(`once ${state}, every approver is asked, also about what already waits`, async (t) => {
    const { w, manager, agent } = await withManager(t);
    const held = await ask(agent, 20_000);
    t.equal(await approveAs(w.admin, held), 403);
    await bringAbout({ w, manager });
    t.ok((await askedRoles(w, held)).includes('approver'));
    t.strictSame((await w.admin.get('/v1/approval-routes')).high.asked_role_ids.toSorted(), await askedRoles(w, held));
    t.equal(await approveAs(w.admin, held), 200);
    await ask(agent, 20_000);
    t.strictSame(penceSent(w), [20_000]);
  });
}

await t.test('a route names only roles that can answer, and only someone who may delegate sets it', async (t) => {
  const { w, manager } = await withManager(t);
  for (const role of ['auditor', 'nobody']) {
    const message = new RegExp(`role_ids: "${role}" is not a role with approvals:answer`);
    t.match(await w.admin.call('PUT', ROUTE, { role_ids: ['admin', role] }), { status: 400, json: { message } });
  }
  t.equal((await manager.call('PUT', ROUTE, { role_ids: [] })).status, 403);
  t.hasStrict(await w.admin.get('/v1/approval-routes'), {
    high: { role_ids: ['manager'], asked_role_ids: ['manager'] },
  });
});
