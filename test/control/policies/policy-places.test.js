/** What a policy holds, and what no later change may hand to another policy or switch back on. */
import t from 'tap';
import { startCountersign } from '../../support/countersign.js';
import { charges, outcomes, penceSent } from '../../support/outcomes.js';
import { CHARGE, GATES } from '../../support/skills.js';

const countersign = await startCountersign(t);
const pathOf = ({ id }) => `/v1/approval-policies/${id}`;
const withGates = (t, gates) => countersign.workspace(t, { skills: { payments: { gates } }, agents: { support: {} } });
const ONLY_B = { conditions: [{ field: 'account', op: '=', value: 'b' }] };

await t.test('a narrow policy holds the gates of its act that it cannot test', async (t) => {
  const mail = (matches, field) => ({ requires: 'mail', matches, binds: [field], risk: 'medium' });
  const w = await withGates(t, { one: mail('POST /emails', 'to[]'), many: mail('POST /batch', 'mails[].to[]') });
  const ours = (field) => ({
    requires: 'mail',
    conditions: [{ field, op: 'email_domain_in', value: ['example.com'] }],
  });
  const broad = await w.policy({ selector: 'risk', max_risk: 'medium' });
  const narrow = await w.policy(ours('to[]'));
  const agent = await w.withKey();
  const batches = ['a@example.org', 'a@example.com'].map((to) => ({ mails: [{ to: [to] }] }));

  t.strictSame(await outcomes(agent, batches, '/batch'), ['no_policy', 'no_policy']);
  t.match(
    (await w.approvalOf(await agent.post('/batch', batches[0]))).why,
    'the most specific policy for these requests',
  );
  t.match((await w.admin.get(pathOf(broad))).warnings, [
    `“${narrow.name}” sends requests to mail (Many in ${w.skillIds.payments}) to a person`,
  ]);

  const equal = await w.policy({ requires: 'mail' });
  t.strictSame(await outcomes(agent, batches, '/batch'), ['policy_tie', 'policy_tie']);
  await w.revoke(equal);
  await w.policy(ours('mails[].to[]'));
  t.strictSame(await outcomes(agent, batches, '/batch'), ['conditions_not_met', 'sent']);
});

for (const [edit, terms] of Object.entries({
  'to one other agent': { agent_id: 'support' },
  'to another act': { requires: 'payout', conditions: [] },
  'into a trial for another agent': { agent_id: 'support', mode: 'trial' },
})) {
  await t.test(`editing a narrow policy ${edit} hands nothing to a broader one`, async (t) => {
    const w = await withGates(t, GATES);
    await w.policy({ selector: 'risk', max_risk: 'high' });
    await w.edit(await w.policy(ONLY_B), terms);
    const agent = await w.withKey();
    t.strictSame(await outcomes(agent, charges(1)), ['no_policy']);
    await w.policy();
    t.strictSame(await outcomes(agent, charges(2)), ['sent'], 'a policy that is as specific takes its place');
  });
}

await t.test('a stricter band ends no exclusion', async (t) => {
  const w = await countersign.workspace(t);
  await w.policy();
  await w.policy({ effect: 'exclude', selector: 'risk', max_risk: 'low' });
  await w.admin.put('/v1/approval-bands', { currency: 'GBP', bands: { medium: 100 } });
  t.strictSame(await outcomes(await w.withKey(), charges(1)), ['excluded']);
});

await t.test('a policy for pushes deletes no ref through a DELETE operation', async (t) => {
  const matches = 'DELETE /refs/{ref}';
  const w = await withGates(t, { remove: { requires: 'push', matches, binds: ['ref'], risk: 'medium' } });
  t.match((await w.policy({ requires: 'push' })).warnings, [/written for those requests alone/]);
  const agent = await w.withKey();
  t.equal((await agent.send('DELETE', '/refs/old')).code, 'approval_required');
  await w.policy({ selector: 'operation', skill_id: w.skillIds.payments, requires: 'push', matches });
  t.equal((await agent.send('DELETE', '/refs/old')).status, 200);
});

await t.test('a waiting gate still waits after its policy is edited away and back', async (t) => {
  const w = await withGates(t, GATES);
  const policy = await w.policy({ agent_id: 'billing' });
  countersign.files.skills[w.skillIds.payments].gates = { ...GATES, more: { ...CHARGE, matches: 'POST /more' } };
  w.settings.agents.idle = { hosts: ['idle.invalid'] };
  await countersign.reload();
  const agent = await w.withKey();
  const operation = { selector: 'operation', skill_id: w.skillIds.payments, matches: CHARGE.matches };
  for (const away of [{ agent_id: 'idle' }, { agent_id: null }, { requires: 'payout' }, operation]) {
    await w.edit(policy, away);
    t.match(await w.edit(policy, { ...policy, version: undefined }), { waiting: [{ matches: 'POST /more' }] });
    t.strictSame(await outcomes(agent, charges(1), '/more'), ['in_trial']);
  }
  await w.admin.post(`${pathOf(policy)}/accept`, {});
  t.strictSame(await outcomes(agent, charges(1), '/more'), ['sent']);
});

const DELEGATOR = ['read', 'approvals:answer', 'approvals:delegate'];
const setRoles = (w, { id }, ...role_ids) => w.admin.put(`/v1/people/${id}`, { role_ids });
const setAuthorities = (w, authorities) => w.admin.put('/v1/roles/delegator', { authorities });
const inviteBack = (w, { email }) => w.admin.post('/v1/people', { email, name: 'Back', role_ids: ['delegator'] });

for (const [loss, [lose, regain]] of Object.entries({
  'is demoted': [(w, author) => setRoles(w, author, 'auditor'), (w, author) => setRoles(w, author, 'delegator')],
  'is removed': [(w, { id }) => w.admin.delete(`/v1/people/${id}`), inviteBack],
  'has a role that can no longer delegate': [
    (w) => setAuthorities(w, ['read', 'approvals:answer']),
    (w) => setAuthorities(w, DELEGATOR),
  ],
})) {
  await t.test(`a policy lapses for good when its author ${loss}`, async (t) => {
    const w = await countersign.workspace(t);
    await w.admin.post('/v1/roles', { id: 'delegator', authorities: DELEGATOR });
    const author = await w.person('delegator');
    await w.policy({ selector: 'risk', max_risk: 'high' });
    const policy = await w.policy({}, author);
    const exclusion = await w.policy({ effect: 'exclude', requires: 'payout' }, author);
    const [key, turn] = [await w.withKey(), await w.inTurn()];
    await outcomes(turn, charges(1));

    for (const step of [lose, regain]) {
      await step(w, author);
      await outcomes(key, charges(2));
      await outcomes(turn, charges(3));
      t.equal((await w.admin.get(pathOf(policy))).status, 'lapsed');
    }
    t.equal((await w.admin.get(pathOf(exclusion))).status, 'on');
    const log = await w.admin.list(`/v1/audit-log?subject_id=${policy.id}`);
    t.strictSame(
      log.map(({ action }) => action),
      ['policy.lapsed', 'policy.created'],
    );

    t.not((await w.edit(policy, {})).author.id, author.id);
    await outcomes(key, charges(4));
    t.strictSame(penceSent(w), [1, 4]);
  });
}

await t.test('stopping a policy keeps its author, and turning it on makes a new one', async (t) => {
  const w = await countersign.workspace(t);
  const author = await w.person('admin');
  const policy = await w.policy({}, author);
  t.has(await w.edit(policy, { mode: 'trial' }), { status: 'trial', author: { id: author.id } });
  t.has(await w.admin.post(`${pathOf(policy)}/expire`), { status: 'expired', author: { id: author.id } });
  t.not((await w.edit(policy, { mode: 'on', expires_at: null })).author.id, author.id);
});
