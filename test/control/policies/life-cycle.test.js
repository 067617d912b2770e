import t from 'tap';
import { withKey } from '../../support/api.js';
import { startCountersign } from '../../support/countersign.js';

const countersign = await startCountersign(t);
const CALL = { account: 'a', pence: 100 };
const pathOf = ({ id }) => `/v1/approval-policies/${id}`;

await t.test('every version is kept, with who set, changed and revoked it', async (t) => {
  const w = await countersign.workspace(t);
  const [setter, changer, revoker] = [await w.person('admin'), await w.person('admin'), await w.person('admin')];
  const policy = await w.policy({ per_day: 10 }, setter);
  await changer.put(pathOf(policy), { ...policy, per_day: 20 });
  t.has(await revoker.post(`${pathOf(policy)}/revoke`), {
    status: 'revoked',
    version: 2,
    created_by: { id: setter.id },
    updated_by: { id: changer.id },
    author: { id: changer.id },
    revoked_by: { id: revoker.id },
  });
  t.match(await w.admin.list(`${pathOf(policy)}/versions`), [
    { version: 2, cause: 'edited', by: { id: changer.id }, terms: { per_day: 20 } },
    { version: 1, cause: 'created', by: { id: setter.id }, terms: { per_day: 10 } },
  ]);
});

await t.test('of two people who edit one version, the second is told', async (t) => {
  const w = await countersign.workspace(t);
  const policy = await w.policy();
  const answers = await Promise.all(
    [1, 2].map((per_day) => w.admin.call('PUT', pathOf(policy), { ...policy, per_day })),
  );
  t.strictSame(new Set(answers.map(({ status }) => status)), new Set([200, 409]));
  t.equal((await w.admin.get(pathOf(policy))).version, 2);
});

await t.test('edits that name no version and arrive together each get their own version back', async (t) => {
  const w = await countersign.workspace(t);
  const policy = await w.policy();
  const caps = [1, 2, 3, 4, 5, 6];
  const answers = await Promise.all(
    caps.map((per_day) => w.admin.put(pathOf(policy), { ...policy, version: undefined, per_day })),
  );
  t.strictSame(
    answers.map(({ per_day }) => per_day),
    caps,
  );
  t.equal(new Set(answers.map(({ version }) => version)).size, caps.length);
});

await t.test('a policy is never deleted, and a revoked one never comes back', async (t) => {
  const w = await countersign.workspace(t);
  const policy = await w.policy();
  await w.revoke(policy);
  t.equal((await w.admin.call('DELETE', pathOf(policy))).status, 404);
  t.equal((await w.admin.call('PUT', pathOf(policy), policy)).status, 409);
  t.equal((await w.admin.call('POST', `${pathOf(policy)}/accept`)).status, 409);
  for (const table of ['policies', 'policy_versions', 'audit_log']) {
    await t.rejects(countersign.sql.query(`delete from ${table}`), /append-only/);
  }
  t.match(await w.admin.list('/v1/approval-policies'), [{ id: policy.id, status: 'revoked' }]);
});

await t.test("a policy lapses when its author leaves, and stands again only on someone else's word", async (t) => {
  const w = await countersign.workspace(t);
  const author = await w.person('admin');
  const policy = await w.policy({}, author);
  const agent = await w.withKey();

  await w.admin.put(`/v1/people/${author.id}`, { role_ids: ['auditor', 'admin'] });
  t.equal((await agent.post('/charges', CALL)).status, 200, 'a change of roles alone ends nothing');
  await w.admin.delete(`/v1/people/${author.id}`);
  t.equal((await w.admin.get(pathOf(policy))).status, 'lapsed');
  t.equal((await agent.post('/charges', CALL)).reason, 'policy_withdrawn');

  const renewed = await w.edit(policy, {});
  t.equal((await agent.post('/charges', CALL)).status, 200);
  t.match(await w.records(), [{ by: renewed.author }, { by: { id: author.id } }]);
  t.not(renewed.author.id, author.id);
});

await t.test('disputing what a policy let out returns it to trial at once, and no broader one steps in', async (t) => {
  const w = await countersign.workspace(t);
  await w.policy({ selector: 'risk', max_risk: 'high' });
  const policy = await w.policy();
  const [turn, key] = [await w.inTurn(), await w.withKey()];
  await turn.post('/charges', CALL);
  const [record] = await w.records();

  const made = await w.admin.post('/v1/keys', { name: 'reconciler', authorities: ['records:dispute'] });
  const dispute = () =>
    withKey(countersign.control, made.key).call('POST', `/v1/records/${record.id}/dispute`, {
      reason: 'Charged twice',
    });
  t.has(await dispute(), { status: 201, json: { suspended_policy_id: policy.id } });
  t.equal((await turn.post('/charges', CALL)).code, 'approval_required');
  t.equal((await key.post('/charges', CALL)).reason, 'in_trial');
  t.has(await w.admin.get(pathOf(policy)), { status: 'trial', author: policy.author, updated_by: { kind: 'key' } });
  t.has((await w.records())[0].dispute, { reason: 'Charged twice', by: { name: 'reconciler' } });

  await w.edit(policy, { mode: 'on' });
  t.equal((await dispute()).status, 409, 'one record suspends it once');
  t.equal((await key.post('/charges', CALL)).status, 200);
});

await t.test("disputing a person's yes marks the record and touches no policy", async (t) => {
  const w = await countersign.workspace(t);
  const policy = await w.policy({ conditions: [{ field: 'account', op: '=', value: 'b' }] });
  const agent = await w.withKey();
  await w.approve(await agent.post('/charges', CALL));
  await agent.post('/charges', CALL);
  const [record] = await w.records();
  t.equal((await w.admin.post(`/v1/records/${record.id}/dispute`, { reason: 'Wrong' })).suspended_policy_id, null);
  t.equal((await w.admin.get(pathOf(policy))).status, 'on');
});

await t.test('every change lands in the audit log with who made it, and no secret or refused write does', async (t) => {
  const w = await countersign.workspace(t);
  const person = await w.person('admin');
  const policy = await w.policy({}, person);
  await person.put(pathOf(policy), policy);
  await person.post(`${pathOf(policy)}/expire`);
  await person.post(`${pathOf(policy)}/revoke`);
  const bands = await person.put('/v1/approval-bands', { currency: 'GBP', bands: { low: 100 } });
  await person.delete(`/v1/approval-bands/${bands.id}`);
  await person.call('PUT', '/v1/approval-bands', { currency: 'GBP', bands: { low: 99_999_999 } });
  await person.put('/v1/approval-routes/high', { role_ids: ['admin'] });
  await person.post('/v1/roles', { id: 'reader', authorities: ['read'] });
  await person.put('/v1/roles/reader', { authorities: ['read', 'turns:open'] });
  await person.delete('/v1/roles/reader');
  const apiKey = await person.post('/v1/keys', { name: 'k', authorities: ['read'] });
  await person.delete(`/v1/keys/${apiKey.id}`);
  const agentKey = await person.post('/v1/agents/billing/keys');
  await person.delete(`/v1/agents/billing/keys/${agentKey.id}`);
  await person.put('/v1/settings', { auto_approve_max_risk: 'low' });

  const log = (await w.admin.list('/v1/audit-log')).toReversed();
  // prettier-ignore
  t.strictSame(log.filter(({ by }) => by.id === person.id).map(({ action }) => action), [
    'policy.created', 'policy.edited', 'policy.expired', 'policy.revoked', 'bands.set', 'bands.deleted',
    'route.changed', 'role.created', 'role.changed', 'role.deleted', 'key.created', 'key.revoked',
    'agent_key.created', 'agent_key.revoked', 'settings.changed',
  ]);
  t.has(log[0], { action: 'configuration.changed', by: { kind: 'operator' } });
  const text = JSON.stringify(log);
  t.notOk([apiKey.key, agentKey.key, person.password].some((secret) => text.includes(secret)));
  t.equal((await w.admin.list(`/v1/audit-log?subject_id=${policy.id}`)).length, 4);
});

await t.test(
  'a workspace is left alone while it is out of the file, and takes what changed when it returns',
  async (t) => {
    const { files } = countersign;
    const w = await countersign.workspace(t);
    const agent = await w.withKey();
    await w.policy();
    t.equal((await agent.post('/charges', CALL)).status, 200);
    const changes = async () =>
      (await w.admin.list('/v1/audit-log')).filter(({ action }) => action === 'configuration.changed').length;
    const before = await changes();

    delete files.settings.workspaces[w.name];
    await countersign.reload();
    await t.rejects(agent.post('/charges', CALL), { status: 407 });
    files.settings.auto_approve_max_risk = 'none';
    t.teardown(() => void (files.settings.auto_approve_max_risk = 'high'));
    await countersign.reload();

    files.settings.workspaces[w.name] = w.settings;
    await countersign.reload();
    t.equal((await (await w.withKey()).post('/charges', CALL)).code, 'approval_required', 'the lower ceiling holds');
    t.equal(await changes(), before + 2, 'its log has its leaving and its return');
  },
);
