import t from 'tap';
import { recoveryPath } from '#src/control/people/recovery.js';
import { signIn, withCookieOf, withKey } from '../../support/api.js';
import { onEachStore } from '../../support/countersign.js';
import { charges } from '../../support/outcomes.js';
import { cardEvent, SAMPLE } from '../../support/rules.js';

await onEachStore(t, async (t, countersign) => {
  const { control, sql } = countersign;
  const anyone = withKey(control);
  const sentencesOf = async (w, action = '') =>
    (await w.admin.list(`/v1/audit-log${action && `?action=${action}`}`)).map(({ sentence }) => sentence).toReversed();

  /** Checks the sentences for each kind of action, and that the whole log is free of ids and codes. */
  async function says(t, w, expected) {
    for (const [action, sentences] of Object.entries(expected))
      t.match(await sentencesOf(w, action), sentences, action);
    t.notMatch((await sentencesOf(w)).join('\n'), /undefined|null|\[object|\b[a-z]{3}_\w{8}|[a-z]:[a-z]/);
  }

  await t.test('changes to what goes out by itself are told with names and money', async (t) => {
    const w = await countersign.workspace(t);
    const band = await w.admin.put('/v1/approval-bands', { currency: 'USD', bands: { low: 2000, medium: 500_000 } });
    await w.admin.delete(`/v1/approval-bands/${band.id}`);
    await w.admin.put('/v1/approval-bands', { currency: 'JPY', bands: { low: 2000 } });
    const operation = { skill_id: w.skillIds.payments, requires: 'charge', matches: 'POST /charges' };
    await w.admin.put('/v1/approval-bands', { ...operation, bands: { low: 1250 } });
    const author = await w.person('admin');
    const policy = await w.policy({ daily_totals: { GBP: 500_000 } }, author);
    await w.admin.delete(`/v1/people/${author.id}`);
    await w.edit(policy, { daily_totals: { GBP: 600_000 } });
    await w.revoke(policy);
    await w.admin.put('/v1/settings', { auto_approve_max_risk: 'low' });
    await w.admin.put('/v1/approval-routes/high', { role_ids: ['admin'] });
    await says(t, w, {
      bands: [
        'Admin set the risk bands for USD: low risk under $20.00 and medium risk under $5,000.00.',
        'Admin removed the risk bands for USD.',
        'low risk under ¥2,000.',
        `for charges (POST /charges in ${operation.skill_id}): low risk under £12.50.`,
      ],
      policy: [
        /^Person \d+ created the policy “Charges”\. .*£5,000 a day/,
        `(${author.email}) may no longer write policies.`,
        /^Admin edited .*£6,000 a day/,
        'Admin revoked the policy “Charges”.',
      ],
      settings: ["from the operator's setting to low."],
      route: ['from any approver to the role admin.'],
    });
  });

  await t.test('a disputed record, a withdrawn approval and a reviewed event say what they were for', async (t) => {
    const w = await countersign.workspace(t);
    const agent = await w.withKey();
    const [{ id }] = await w.approve(await agent.post('/charges', charges(4100)[0]));
    await w.admin.post(`/v1/approvals/${id}/withdraw`);
    await w.policy();
    await agent.post('/charges', charges(1200)[0]);
    const { key } = await w.admin.post('/v1/keys', { name: 'Reconciler', authorities: ['records:dispute'] });
    await withKey(control, key).post(`/v1/records/${(await w.records())[0].id}/dispute`, { reason: 'Paid twice' });
    await w.admin.post('/v1/rule-bundles', SAMPLE);
    await w.admin.post('/v1/events', cardEvent({ vendor: 'Casino', mcc: '7995' }));
    const [decision] = await w.admin.list('/v1/decisions');
    await w.admin.post(`/v1/decisions/${decision.id}/review`, { mark: 'violation' });
    await says(t, w, {
      grant: ['Admin took back the approval of a charge of £41.00 at '],
      record: [/^The API key “Reconciler” disputed a charge of £12\.00 at .*, by billing\.$/],
      'policy.suspended': ['put the policy “Charges” back in trial.'],
      key: ['Admin made the API key “Reconciler”, with the permission “Dispute records”.'],
      rules: [`version ${SAMPLE.version} of the spend rules, with ${SAMPLE.rules.length} rules.`],
      event: ['Admin marked the payment of $10.00 to Casino as a violation.'],
    });
  });

  await t.test('people, roles, agents and keys keep their names after they are gone', async (t) => {
    const w = await countersign.workspace(t);
    await w.admin.post('/v1/roles', { id: 'clerk', authorities: ['read', 'approvals:answer'] });
    const { id, email } = await w.person('clerk');
    await w.admin.put(`/v1/people/${id}`, { role_ids: ['auditor', 'operator'] });
    await w.admin.delete(`/v1/people/${id}`);
    await w.admin.delete('/v1/roles/clerk');
    await w.admin.post('/v1/agents', { id: 'helper', skills: [w.skillIds.payments], wait_for_approval: '30s' });
    await w.admin.post('/v1/agents/helper/keys', { name: 'Laptop' });
    await w.admin.delete('/v1/agents/helper');
    await says(t, w, {
      role: ['the role clerk, with the permissions “Read everything” and “Approve and decline”.', 'deleted the role'],
      'person.changed': [`(${email}) the roles auditor and operator. Before, they had the role clerk.`],
      'person.removed': [`(${email}), who had the roles auditor and operator.`],
      agent: [
        `with the skill ${w.skillIds.payments} and no other hosts. Its requests wait up to 30 seconds`,
        'deleted the agent helper',
      ],
      agent_key: ['made the key “Laptop” for the agent helper.', 'revoked the key “Laptop” for the agent helper.'],
    });
  });

  await t.test("a change to the operator's files says what changed", async (t) => {
    const w = await countersign.workspace(t, { agents: { support: {} } });
    delete w.settings.agents.support;
    w.settings.auto_approve_max_risk = 'low';
    await countersign.reload();
    await says(t, w, {
      configuration: [
        'added the agents billing and support',
        "The operator's files removed the agent support; set the highest risk that policies may approve to low.",
      ],
    });
  });

  await t.test("a password that is set is noted in each of the person's workspaces, with how it was set", async (t) => {
    const [w, other] = [await countersign.workspace(t), await countersign.workspace(t)];
    const [email, password] = [`new-${w.name}@example.com`, 'a password for a test'];
    for (const { admin } of [w, other]) {
      const { invitation_url } = await admin.post('/v1/people', { email, name: 'Newcomer', role_ids: ['auditor'] });
      await anyone.post('/v1/invitations/accept', {
        token: new URL(invitation_url).searchParams.get('token'),
        password,
      });
    }
    const person = await signIn(control, { email, password });
    const change = (current_password) =>
      person.call('PUT', '/v1/session/password', { current_password, password: 'a second password' });
    t.strictSame([(await change('wrong')).status, (await change(password)).status], [403, 200]);
    const linked = withCookieOf(control, await anyone.call('GET', await recoveryPath(sql, { email })));
    await linked.put('/v1/session/password', { password: 'a third password' });

    const later = ['Newcomer changed their password.', 'Newcomer set a password through a one-time sign-in link.'];
    const first = 'Newcomer set a password through an invitation link.';
    t.strictSame(await sentencesOf(w, 'person.password_set'), [first, ...later]);
    t.strictSame(await sentencesOf(other, 'person.password_set'), later);
    t.notMatch((await w.admin.call('GET', '/v1/audit-log')).text, /a (second|third) password|for a test/);
  });
});
