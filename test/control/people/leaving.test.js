import t from 'tap';
import { AUTHORITIES } from '#src/control/auth/authorities.js';
import { recoveryPath } from '#src/control/people/recovery.js';
import { apiClient, withCookieOf, withKey } from '../../support/api.js';
import { QUICK_STORE, startCountersign } from '../../support/countersign.js';
import { skillFiles } from '../../support/skills.js';

const countersign = await startCountersign(t, { store: QUICK_STORE });
const { control } = countersign;
const anyone = apiClient(control);
const statusOf = async (caller, ...request) => (await caller.call(...request)).status;
/** A credential that has ended is refused at the CONNECT, or on a tunnel that was already open. */
const statusAtProxy = (sending) =>
  sending.then(
    ({ status }) => status,
    ({ message }) => Number(/CONNECT answered (\d+)/.exec(message)?.[1]),
  );
const reads = (person, w) => statusOf(person.in(w.name), 'GET', '/v1/records');
const accept = ({ invitation_url }, password = 'a password for a test') =>
  anyone.call('POST', '/v1/invitations/accept', { token: new URL(invitation_url).searchParams.get('token'), password });
const invite = (by, email, ...role_ids) => by.post('/v1/people', { email, name: 'N', role_ids });
const join = async (w, { email }, role) => withCookieOf(control, await accept(await invite(w.admin, email, role)));

await t.test("a removed person's session and link stay ended when they are invited again", async (t) => {
  const w = await countersign.workspace(t);
  const person = await w.person('auditor');
  const link = await recoveryPath(countersign.sql, { email: person.email });
  await w.admin.delete(`/v1/people/${person.id}`);
  const back = await join(w, person, 'admin');
  t.strictSame([await reads(person, w), await statusOf(anyone, 'GET', link), await reads(back, w)], [401, 401, 200]);
});

await t.test('they still open the workspaces that the person was not removed from', async (t) => {
  const [w, other] = [await countersign.workspace(t), await countersign.workspace(t)];
  const person = await w.person('auditor');
  await join(other, person, 'auditor');
  const link = await recoveryPath(countersign.sql, { email: person.email });
  await w.admin.delete(`/v1/people/${person.id}`);
  const back = await join(w, person, 'admin');

  for (const old of [person, withCookieOf(control, await anyone.call('GET', link))]) {
    t.strictSame([await reads(old, w), await reads(old, other)], [403, 200]);
    t.strictSame(
      (await old.get('/v1/session')).workspaces.map(({ id }) => id),
      [other.name],
    );
  }
  t.strictSame([await reads(back, w), await reads(back, other)], [200, 200]);
});

const DEPUTY = '/v1/roles/deputy';
for (const [how, lose] of Object.entries({
  'is removed': (w, { id }) => w.admin.delete(`/v1/people/${id}`),
  'is given a lesser role': (w, { id }) => w.admin.put(`/v1/people/${id}`, { role_ids: ['auditor'] }),
  'has their role narrowed': (w) => w.admin.put(DEPUTY, { authorities: ['read'] }),
})) {
  await t.test(`invitations and grants end when whoever gave them ${how}`, async (t) => {
    const w = await countersign.workspace(t);
    await w.admin.post('/v1/roles', { id: 'deputy', authorities: AUTHORITIES });
    const [person, agent] = [await w.person('deputy'), await w.withKey()];
    const theirs = await invite(person, `theirs@${w.name}.example.com`, 'admin');
    const others = await invite(w.admin, `others@${w.name}.example.com`, 'admin');
    const answer = async (refusal, json) => person.post(`/v1/approvals/${refusal.approvalIds[0]}/answer`, json);
    const charge = (pence) => agent.post('/charges', { account: 'a', pence });
    const payout = (cents) => agent.post('/wallets/w/payouts', { invoice: 'i', cents });
    await answer(await charge(1), { decision: 'approve' });
    await answer(await charge(2), { decision: 'decline' });
    await w.approve(await charge(3));
    await answer(await payout(500), { decision: 'approve', extent: 'unit' });
    t.strictSame([(await payout(500)).status, (await payout(400)).status], [200, 200]);

    await lose(w, person);
    t.equal((await charge(1)).code, 'approval_required');
    t.equal((await payout(300)).code, 'approval_required');
    t.equal((await charge(2)).code, 'approval_declined', 'a decline stands');
    t.equal((await charge(3)).status, 200, "so does someone else's grant");
    t.strictSame([(await accept(theirs)).status, (await accept(others)).status], [404, 200]);
    t.equal((await w.admin.list('/v1/audit-log?action=grant.ended')).length, 2);
  });
}

await t.test("a host's grant ends with whoever gave it", async (t) => {
  const w = await countersign.workspace(t);
  w.settings.agents.billing = { skills: [], hosts: [w.upstream.host], approve_new_hosts: true };
  delete countersign.files.skills[w.skillIds.payments];
  await countersign.reload();
  const [person, agent] = [await w.person('approver'), await w.withKey()];
  await person.post(`/v1/approvals/${(await agent.get('/')).approvalIds[0]}/answer`, { decision: 'approve' });
  t.equal((await agent.get('/')).status, 200);
  await w.admin.delete(`/v1/people/${person.id}`);
  t.equal((await agent.get('/')).code, 'approval_required');
});

await t.test('a change of role ends only what the new role could not have given', async (t) => {
  const w = await countersign.workspace(t);
  await w.admin.post('/v1/roles', { id: 'hr', authorities: ['read', 'people:manage'] });
  await w.admin.put('/v1/approval-routes/high', { role_ids: ['admin'] });
  const [person, agent] = [await w.person('admin'), await w.withKey()];
  const invitations = [
    await invite(person, 'a@kept.example.com', 'approver'),
    await invite(person, 'b@kept.example.com', 'admin'),
  ];
  const charge = (pence) => agent.post('/charges', { account: 'a', pence });
  for (const pence of [1, 900_000]) {
    await person.post(`/v1/approvals/${(await charge(pence)).approvalIds[0]}/answer`, { decision: 'approve' });
  }
  await w.admin.put(`/v1/people/${person.id}`, { role_ids: ['approver', 'hr'] });
  t.strictSame([(await charge(1)).status, (await charge(900_000)).code], [200, 'approval_required']);
  t.strictSame([(await accept(invitations[0])).status, (await accept(invitations[1])).status], [200, 404]);
});

await t.test("a removed person's keys are listed, and work until they are revoked", async (t) => {
  const w = await countersign.workspace(t);
  const person = await w.person('admin');
  const apiKey = await person.post('/v1/keys', { name: 'feed', authorities: ['read', 'turns:open'] });
  const direct = await person.post('/v1/agents/billing/keys');
  const indirect = await withKey(control, apiKey.key).post('/v1/agents/billing/keys');
  await person.delete(`/v1/agents/billing/keys/${(await person.post('/v1/agents/billing/keys')).id}`);
  await w.withKey();

  const { keys } = await w.admin.delete(`/v1/people/${person.id}`);
  t.strictSame(new Set(keys.map(({ id }) => id)), new Set([apiKey.id, direct.id, indirect.id]));
  t.strictSame(await w.admin.list(`/v1/people/${person.id}/keys`), keys);
  t.has(await withKey(control, apiKey.key).list('/v1/keys'), [{ made_by: { id: person.id }, maker_has_left: true }]);
  for (const { href } of keys) await w.admin.delete(href);
  t.strictSame(await w.admin.list(`/v1/people/${person.id}/keys`), []);
  t.equal(await statusOf(withKey(control, apiKey.key), 'GET', '/v1/keys'), 401);
});

for (const [how, lose] of Object.entries({
  'a person who is removed': (w, { id }) => w.admin.delete(`/v1/people/${id}`),
  'a person who is given a lesser role': (w, { id }) => w.admin.put(`/v1/people/${id}`, { role_ids: ['approver'] }),
  'a key that is revoked': (w, { id }) => w.admin.delete(`/v1/keys/${id}`),
})) {
  await t.test(`turns and runs end when they were opened by ${how}`, async (t) => {
    const w = await countersign.workspace(t);
    await w.admin.post('/v1/roles', { id: 'deputy', authorities: ['read', 'turns:open'] });
    await w.policy();
    const { id, key } = await w.admin.post('/v1/keys', { name: 'orchestrator', authorities: ['turns:open'] });
    const opener = how.includes('key') ? { ...withKey(control, key), id } : await w.person('deputy');
    const open = () => opener.call('POST', '/v1/turns', { agent_id: 'billing' });
    const [{ json: turn }, run] = [await open(), await opener.post('/v1/agents/billing/runs')];
    const agents = [w.client(turn.token), w.client(run.key), await w.inTurn()];
    const charge = (agent) => statusAtProxy(agent.post('/charges', { account: 'a', pence: 1 }));
    t.strictSame(await Promise.all(agents.map(charge)), [200, 200, 200]);

    await Promise.all([open(), lose(w, opener), open(), open()]);
    t.strictSame(await Promise.all(agents.map(charge)), [407, 407, 200]);
    t.equal(await statusOf(withKey(control, turn.token), 'POST', `/v1/turns/${turn.id}/token`), 401);
    const theirs = (await w.admin.list('/v1/turns')).filter(({ opened_by }) => opened_by === opener.id);
    t.strictSame(
      new Set(theirs.map(({ ended_at }) => ended_at !== null)),
      new Set([true]),
      'also those opened meanwhile',
    );
    t.has(await w.admin.list('/v1/audit-log?action=turns.ended'), [{ subject_id: opener.id }]);
  });
}

const inFile = (w, settings) => {
  if (settings) w.settings.agents.temp = settings;
  else delete w.settings.agents.temp;
  return countersign.reload();
};
const inApi = (w, settings) =>
  settings ? w.admin.post('/v1/agents', { id: 'temp', ...settings }) : w.admin.delete('/v1/agents/temp');
for (const [how, first, second, isRemoved] of [
  ['is deleted and made again', inApi, inApi, true],
  ['leaves the file and comes back', inFile, inFile, true],
  ['is hidden by one in the file', inApi, inFile, false],
]) {
  await t.test(`nothing passes to the next of its name when an agent ${how}`, async (t) => {
    const w = await countersign.workspace(t);
    const settings = { skills: [w.skillIds.payments] };
    await first(w, settings);
    const policy = await w.policy({ agent_id: 'temp', conditions: [{ field: 'account', op: '=', value: 'a' }] });
    const exclusion = await w.policy({ agent_id: 'temp', effect: 'exclude', requires: 'payout' });
    const other = await w.policy({ agent_id: 'billing' });
    const charge = (agent, account) => agent.post('/charges', { account, pence: 1 });
    const [key, turn] = [await w.withKey('temp'), await w.inTurn({ agent_id: 'temp' })];
    t.equal((await charge(key, 'a')).status, 200);
    await w.approve(await charge(key, 'granted'));
    await w.decline(await charge(key, 'declined'));
    const [waiting, records] = [await charge(key, 'waiting'), await w.records()];

    if (isRemoved) await first(w);
    await second(w, settings);
    t.strictSame([await statusAtProxy(charge(key, 'a')), await statusAtProxy(charge(turn, 'a'))], [407, 407]);
    t.equal((await w.approvalOf(waiting)).status, 'expired');
    const next = await w.withKey('temp');
    t.equal((await charge(next, 'a')).reason, 'policy_withdrawn');
    t.equal((await charge(next, 'granted')).code, 'approval_required');
    t.equal((await charge(next, 'declined')).code, 'approval_declined');
    t.has(await w.admin.list('/v1/approval-policies'), [
      { id: other.id, status: 'on' },
      { id: exclusion.id, status: 'on' },
      { id: policy.id, status: 'lapsed', lapse_cause: 'agent' },
    ]);
    const lapses = await w.admin.list('/v1/audit-log?action=policy.lapsed');
    t.strictSame(
      lapses.map(({ subject_id, detail }) => [subject_id, detail.agent_id]),
      [[policy.id, 'temp']],
    );
    t.strictSame(await w.records(), records);

    await w.edit(policy, {});
    t.equal((await charge(next, 'a')).status, 200, 'until a person takes the policy over');
  });
}

await t.test('a skill that comes back under its name gets no grant, no accepted gate and no looser band', async (t) => {
  const w = await countersign.workspace(t);
  const id = w.skillIds.payments;
  const policy = await w.policy({ conditions: [{ field: 'account', op: '=', value: 'a' }] });
  const agent = await w.withKey();
  const charge = (account) => agent.post('/charges', { account, pence: 1 });
  await w.approve(await charge('granted'));
  const operation = async () =>
    (await w.admin.get('/v1/approval-bands')).operations.find(({ requires }) => requires === 'charge');
  const edges = async () => Object.values((await operation()).effective).map(({ amount }) => amount);
  const [{ requires, matches }, [low, medium]] = [await operation(), await edges()];
  const setting = { skill_id: id, requires, matches, bands: { low: low + 1, medium: medium - 1 } };
  await w.admin.put('/v1/approval-bands', setting);

  const skill = countersign.files.skills[id];
  delete countersign.files.skills[id];
  w.settings.agents.billing.skills = [];
  await countersign.reload();
  countersign.files.skills[id] = skill;
  w.settings.agents.billing.skills = [id];
  await countersign.reload();
  t.strictSame([(await charge('a')).code, (await charge('granted')).code], ['approval_required', 'approval_required']);
  t.strictSame(await edges(), [low, medium - 1]);
  t.has(await w.admin.list('/v1/approval-bands'), [{ lapsed: true, bands: setting.bands }]);

  await w.admin.post(`/v1/approval-policies/${policy.id}/accept`, {});
  await w.admin.put('/v1/approval-bands', setting);
  t.equal((await charge('a')).status, 200);
  t.strictSame(await edges(), [low + 1, medium - 1]);
});

await t.test('the last admin stays, though another role can manage people', async (t) => {
  const w = await countersign.workspace(t);
  await w.admin.post('/v1/roles', { id: 'hr', authorities: ['read', 'people:manage'] });
  await w.admin.post('/v1/roles', { id: 'deputy', authorities: AUTHORITIES });
  await w.person('hr');
  await invite(w.admin, 'not-yet@example.com', 'admin');
  const self = `/v1/people/${(await w.admin.get('/v1/session')).id}`;
  t.match(await w.admin.call('PUT', self, { role_ids: ['hr'] }), { status: 409, text: /no admin/ });
  t.equal(await statusOf(w.admin, 'DELETE', self), 409);

  await w.admin.put(self, { role_ids: ['deputy'] });
  t.equal(await statusOf(w.admin, 'PUT', DEPUTY, { authorities: ['read', 'people:manage'] }), 409);
  t.equal(await statusOf(w.admin, 'DELETE', DEPUTY), 409);
  await w.admin.put(self, { role_ids: ['admin'] });

  const second = await w.person('admin');
  const statuses = await Promise.all([
    statusOf(w.admin, 'PUT', self, { role_ids: ['hr'] }),
    statusOf(second, 'PUT', `/v1/people/${second.id}`, { role_ids: ['hr'] }),
  ]);
  t.strictSame(
    statuses.toSorted((a, b) => a - b),
    [200, 409],
    'of two who step down at once',
  );
});

await t.test('a save that names an old version is refused, and one that names none is taken', async (t) => {
  const w = await countersign.workspace(t);
  const files = (prose) => ({ files: skillFiles({ name: 'own', hosts: ['own.example.com'], prose }) });
  await w.admin.post('/v1/skills', files('First.'));
  await w.admin.post('/v1/agents', { id: 'own' });
  await w.admin.post('/v1/roles', { id: 'own', authorities: ['read'] });
  const roles = [{ role_ids: ['approver'] }, { role_ids: ['admin'] }];
  for (const [path, first, second] of [
    ['/v1/skills/own', files('Second.'), files('Third.')],
    ['/v1/agents/own', { skills: ['own'] }, { skills: [] }],
    ['/v1/roles/own', { authorities: ['turns:open'] }, { authorities: ['events:write'] }],
    [`/v1/people/${(await w.person('auditor')).id}`, ...roles],
    [`/v1/people/${(await invite(w.admin, 'stale@example.com', 'auditor')).id}`, ...roles],
  ]) {
    const { version } = await w.admin.get(path);
    const saved = await w.admin.put(path, { ...first, version });
    const stale = await w.admin.call('PUT', path, { ...second, version });
    t.has(stale, { status: 409, json: { error: { code: 'conflict', current_version: saved.version } } }, path);
    t.strictSame(await w.admin.get(path), saved);
    t.not((await w.admin.put(path, second)).version, saved.version);
  }
});

await t.test('bands, the route, the ceiling and spend rules are not saved over a newer change', async (t) => {
  const w = await countersign.workspace(t);
  const BANDS = '/v1/approval-bands';
  const [{ skill_id, requires, matches, setting_version }] = (await w.admin.get(BANDS)).operations;
  const bands = (target) => (low, version) => ['PUT', BANDS, { ...target, bands: { low }, version }];
  for (const [read, save] of [
    [null, bands({ currency: 'GBP' })],
    [setting_version, bands({ skill_id, requires, matches })],
    [
      (await w.admin.get('/v1/approval-routes')).high.version,
      (step, version) => [
        'PUT',
        '/v1/approval-routes/high',
        { role_ids: [step === 1 ? 'admin' : 'approver'], version },
      ],
    ],
    [
      (await w.admin.get('/v1/settings')).version,
      (step, version) => ['PUT', '/v1/settings', { auto_approve_max_risk: step === 1 ? 'none' : 'low', version }],
    ],
    [null, (step, replaces) => ['POST', '/v1/rule-bundles', { version: `v${step}`, rules: [], replaces }]],
  ]) {
    const [, path] = save(1);
    const { version } = (await w.admin.call(...save(1, read))).json;
    t.hasStrict(
      await w.admin.call(...save(2, read)),
      { status: 409, json: { error: { current_version: version } } },
      path,
    );
    t.ok((await statusOf(w.admin, ...save(2, version))) < 300, 'the refused save changed nothing');
    t.equal(await statusOf(w.admin, ...save(3, version)), 409);
  }
  const [{ id, version }] = await w.admin.list(BANDS);
  t.equal(await statusOf(w.admin, 'DELETE', `${BANDS}/${id}?version=old`), 409);
  t.equal(await statusOf(w.admin, 'DELETE', `${BANDS}/${id}?version=${version}`), 200);
});

await t.test("an edit to a skill's comments is kept, though it makes no new version", async (t) => {
  const w = await countersign.workspace(t);
  const files = skillFiles({ name: 'own', hosts: ['own.example.com'] });
  const { version } = await w.admin.post('/v1/skills', { files });
  files['charge.md'] = files['charge.md'].replace('---\n', '---\n# Agreed with finance.\n');
  await w.admin.put('/v1/skills/own', { files, version });
  t.hasStrict(await w.admin.get('/v1/skills/own'), { files, version });
});
