import { randomBytes } from 'node:crypto';
import t from 'tap';
import { startCountersign } from '../../support/countersign.js';
import { no, withTeam, yes } from '../../support/two-people.js';
import { startUpstream } from '../../support/upstream.js';
import { eventually } from '../../support/waiting.js';

const HIGH = 400_000;
const ESCALATING = { role_ids: ['finance'], escalate_after_seconds: 1800, escalate_to: ['approver'] };
const variables = { COUNTERSIGN_NOTIFY_SECRET: `whsec_${randomBytes(24).toString('base64')}` };
const countersign = await startCountersign(t, { variables });

async function withFinance(t, route = ESCALATING) {
  const receiver = await startUpstream(t, { tls: false });
  const notifications = { webhook: { url: receiver.url, secret_variable: 'COUNTERSIGN_NOTIFY_SECRET' } };
  const team = await withTeam(t, countersign, {}, { notifications });
  await team.w.admin.post('/v1/roles', { id: 'finance', authorities: ['read', 'approvals:answer'] });
  const finance = await team.w.person('finance');
  await team.w.admin.put('/v1/approval-routes/high', route);
  const sent = (type) => receiver.received.map(({ body }) => JSON.parse(body)).filter((each) => each.type === type);
  return { ...team, finance, sent };
}

await t.test('after the set time the other roles can answer too, and are told once', async (t) => {
  const { w, ann, finance, agent, sent } = await withFinance(t);
  const [first, second, answered] = [
    await agent.charge(HIGH),
    await agent.charge(HIGH + 1),
    await agent.charge(HIGH + 2),
  ];
  await agent.charge(100);
  await no(finance, answered);
  await countersign.shiftClock(t, '29 minutes');
  t.equal((await yes(ann, first)).status, 403);

  await countersign.shiftClock(t, '30 minutes');
  t.match(await ann.list('/v1/queue?risk=high'), [
    { asked_role_ids: ['finance', 'approver'], progress: { is_escalated: true, can_answer: true } },
  ]);
  await eventually('both are announced', () => sent('queue.escalation').length === 2);
  t.match(sent('queue.escalation')[0].data, { title: /^Now also for the role approver\. billing/, url: /approvals/ });
  t.match(await yes(ann, first), { json: { status: 'approved', escalated_at: String } });
  t.match(await yes(finance, second), { json: { status: 'approved' } });
  t.equal(await agent.tryCharge(HIGH), 'sent');
  t.hasStrict(await w.approvalOf(answered), { asked_role_ids: ['finance'], escalated_at: null });
  t.equal((await yes(ann, await agent.charge(HIGH + 3))).status, 403, 'a new one starts with its own roles');
  const metrics = await (await fetch(`${countersign.metrics}/metrics`)).text();
  t.match(metrics, `countersign_approvals_escalated_total{workspace="${w.name}"} 2`);
});

await t.test('escalation adds people, and never lowers how many are needed or admits the requester', async (t) => {
  const { ann, bob, finance, actingFor } = await withFinance(t, {
    ...ESCALATING,
    approvers: 2,
    exclude_requester: true,
  });
  const held = await (await actingFor(ann.email)).charge(HIGH);
  await countersign.shiftClock(t, '1 hour');
  t.equal((await yes(ann, held)).status, 403);
  t.match(await yes(bob, held), { json: { status: 'open' } });
  t.match(await yes(finance, held), { json: { status: 'approved' } });
});

await t.test('an admin who is not asked can decline but not approve, and an approver can do neither', async (t) => {
  const { w, ann, agent } = await withFinance(t);
  const held = await agent.charge(HIGH);
  t.hasStrict(await w.approvalOf(held), { can_answer: false, cannot_answer_because: 'not_asked', can_decline: true });
  t.strictSame([(await no(ann, held)).status, (await yes(w.admin, held)).status], [403, 403]);
  t.equal((await no(w.admin, held)).status, 200);
  t.equal(await agent.tryCharge(HIGH), 'approval_declined');
});

await t.test('a policy that waits for a second person is announced once', async (t) => {
  const { w, sent } = await withFinance(t, { role_ids: [], approvers: 2 });
  const { id } = await w.policy();
  await w.admin.put('/v1/approval-routes/low', { role_ids: ['admin'] });
  await eventually('the outbox is empty', async () => (await countersign.sql.query('select from outbox')).length === 0);
  t.match(sent('queue.confirmation'), { length: 1, 0: { data: { id, url: `/policies/${id}` } } });
});

await t.test('a route that cannot mean what it says is refused, and a deleted role leaves every route', async (t) => {
  const { w, setRoute } = await withTeam(t, countersign, {});
  const wrong = [
    ['urgent', {}, /risk: must be low, medium or high/],
    ['high', { approvers: 0 }, /approvers: must be at least 1/],
    ['high', { approvers: '2' }, /approvers: must be a whole number/],
    ['high', { escalate_after_seconds: 60 }, /escalate_to: must name a role/],
    ['high', { escalate_to: ['admin'] }, /escalate_after_seconds: is required/],
    ['high', { escalate_after_seconds: 86_400, escalate_to: ['admin'] }, /expires after a day/],
    ['high', { escalate_after_seconds: 60, escalate_to: ['auditor'] }, /escalate_to: .*auditor.* is not a role with/],
  ];
  for (const [risk, route, text] of wrong) t.match(await setRoute(risk, route), { status: 400, text });

  await w.admin.post('/v1/roles', { id: 'cover', authorities: ['approvals:answer'] });
  await setRoute('low', { role_ids: ['cover', 'admin'], escalate_after_seconds: 60, escalate_to: ['cover'] });
  await w.admin.delete('/v1/roles/cover');
  const { role_ids, escalate_after_seconds, escalate_to } = (await w.admin.get('/v1/approval-routes')).low;
  t.strictSame([role_ids, escalate_after_seconds, escalate_to], [['admin'], null, []]);
});
