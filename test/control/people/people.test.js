import t from 'tap';
import { apiClient, signIn, withCookieOf, withKey } from '../../support/api.js';
import { startCountersign } from '../../support/countersign.js';

const countersign = await startCountersign(t, { realPasswords: true });
const { control } = countersign;
const anyone = apiClient(control);
const tokenOf = ({ invitation_url }) => new URL(invitation_url).searchParams.get('token');
const accept = (invitation, password) =>
  anyone.call('POST', '/v1/invitations/accept', { token: tokenOf(invitation), password });

await t.test('a session is a cookie that scripts cannot read, and ends on signing out or with time', async (t) => {
  const { email, password } = await (await countersign.workspace(t)).person('auditor');
  const answer = await anyone.call('POST', '/v1/session', { email: ` ${email.toUpperCase()}`, password });
  t.match(answer.headers['set-cookie'], /HttpOnly.*SameSite=Lax/);
  t.match(answer.json.workspaces, [{ role_ids: ['auditor'], authorities: ['read', 'records:dispute'] }]);

  const [first, second] = [withCookieOf(control, answer), await signIn(control, { email, password })];
  await first.delete('/v1/session');
  t.equal((await first.call('GET', '/v1/records')).status, 401);
  t.equal((await second.call('GET', '/v1/records')).status, 200);
  await countersign.sql.query(
    'update sessions s set expires_at = clock() from people p where p.id = s.person_id and email = $1',
    [email],
  );
  t.equal((await second.call('GET', '/v1/records')).status, 401);
});

await t.test('passwords are stored by scrypt, and no secret is stored or logged as it is', async (t) => {
  const w = await countersign.workspace(t);
  const person = await w.person('auditor');
  const { key } = await w.admin.post('/v1/keys', { name: 'k', authorities: ['read'] });
  const invitation = await w.admin.post('/v1/people', { email: 'new@example.com', name: 'N', role_ids: ['auditor'] });
  const session = (await anyone.call('POST', '/v1/session', { email: person.email, password: person.password }))
    .headers;
  const [agent, turn] = [await w.withKey(), await w.inTurn()];
  await Promise.all([agent.post('/charges', {}), turn.post('/charges', {})]);

  let everything = JSON.stringify(countersign.logs);
  for (const { tablename } of await countersign.sql.query(
    `select tablename from pg_tables where schemaname = 'public'`,
  )) {
    everything += JSON.stringify(await countersign.sql.query(`select * from ${tablename}`));
  }
  t.match(everything, '"password_hash":"scrypt$');
  const cookie = /=([^;]+)/.exec(session['set-cookie'])[1];
  const secrets = {
    password: person.password,
    key,
    cookie,
    invitation: tokenOf(invitation),
    agentKey: agent.credential,
    token: turn.credential,
  };
  for (const [what, secret] of Object.entries(secrets)) t.notOk(everything.includes(secret), what);
});

await t.test('sign-in attempts are limited, also when they come at once, and the limit lifts', async (t) => {
  const { email, password } = await (await countersign.workspace(t)).person('auditor');
  const attempt = (given, who = email) => anyone.call('POST', '/v1/session', { email: who, password: given });
  t.strictSame(
    (await attempt('wrong', 'nobody@example.com')).json,
    (await attempt('wrong')).json,
    'no hint of who exists',
  );

  const statuses = (await Promise.all(Array.from({ length: 14 }, () => attempt('wrong')))).map(({ status }) => status);
  t.equal(statuses.filter((status) => status === 401).length, 9);
  t.equal((await attempt(password)).status, 429, 'then even the right password waits');
  await countersign.shiftClock(t, '16 minutes');
  t.equal((await attempt(password)).status, 201);
});

await t.test('changing a password takes the old one, and ends the other sessions', async (t) => {
  const person = await (await countersign.workspace(t)).person('auditor');
  const other = await signIn(control, person);
  const change = (json) => person.call('PUT', '/v1/session/password', json);
  t.equal((await change({ password: 'a new password' })).status, 403);
  t.equal((await change({ current_password: person.password, password: 'short' })).status, 400);
  t.equal((await change({ current_password: person.password, password: 'a new password' })).status, 200);
  t.strictSame(
    [(await other.call('GET', '/v1/session')).status, (await person.call('GET', '/v1/session')).status],
    [401, 200],
  );
  await t.resolves(signIn(control, { email: person.email, password: 'a new password' }));
});

await t.test("a write from another site's origin is refused", async (t) => {
  const w = await countersign.workspace(t);
  const write = (headers, body = { agent_id: 'billing' }) => w.admin.call('POST', '/v1/turns', body, headers);
  for (const origin of ['https://elsewhere.example', 'null', 'http://127.0.0.1:1'])
    t.equal((await write({ origin })).status, 403, origin);
  t.equal((await write({ 'sec-fetch-site': 'cross-site' })).status, 403);
  t.match(await write({ 'content-type': 'text/plain' }), { status: 400, text: /application\/json/ });
  t.has(await write({}, '{"agent_id":'), { status: 400, json: { error: { code: 'invalid_request' } } });
  t.strictSame(await w.admin.list('/v1/turns'), []);
  t.equal((await write({ origin: control })).status, 201);
});

await t.test('an invitation that has run out says so, until a new one replaces it', async (t) => {
  const w = await countersign.workspace(t);
  const late = { email: 'late@example.com', name: 'L', role_ids: ['approver'] };
  const invitation = await w.admin.post('/v1/people', late);
  await countersign.sql.query('update invitations set expires_at = clock() where person_id = $1', [invitation.id]);
  t.equal((await w.admin.get(`/v1/people/${invitation.id}`)).status, 'invitation_expired');
  t.equal((await accept(invitation, 'chosen too late')).status, 404);
  t.equal((await w.admin.post('/v1/people', late)).status, 'invited');
});

await t.test('an invitation lets a new person choose a password, once', async (t) => {
  const w = await countersign.workspace(t);
  const invitation = await w.admin.post('/v1/people', {
    email: 'invited@example.com',
    name: 'I',
    role_ids: ['approver'],
  });
  t.equal(invitation.status, 'invited');
  t.has(await anyone.get(invitation.invitation_url.slice(control.length)), {
    email: 'invited@example.com',
    workspace: w.name,
  });
  t.equal((await accept(invitation, 'short')).status, 400);

  const person = withCookieOf(control, await accept(invitation, 'chosen by the person'));
  t.has(await person.get(`/v1/people/${invitation.id}`), { status: 'active', role_ids: ['approver'] });
  t.equal((await accept(invitation, 'chosen by another')).status, 404);
  t.equal(
    (await w.admin.call('POST', '/v1/people', { email: 'Invited@example.com', name: 'I', role_ids: ['admin'] })).status,
    409,
  );
});

await t.test(
  'someone who already exists is only invited, and the inviter cannot take their account over',
  async (t) => {
    const [home, other] = [await countersign.workspace(t), await countersign.workspace(t)];
    const person = await home.person('admin');
    const takeover = { email: person.email, password: 'chosen by the inviter' };
    const invitation = await other.admin.post('/v1/people', { ...takeover, name: 'P', role_ids: ['auditor'] });

    await t.rejects(signIn(control, takeover));
    t.equal((await accept(invitation, takeover.password)).status, 401);
    t.equal((await person.in(other.name).call('GET', '/v1/records')).status, 403, 'no role until they accept');
    t.equal((await accept(invitation, person.password)).status, 200);
    t.equal((await person.in(other.name).call('GET', '/v1/records')).status, 200);
    t.match(await person.call('GET', '/v1/records'), { status: 400, text: /Countersign-Workspace/ });
  },
);

await t.test('nobody hands out, or takes away, an authority that they lack', async (t) => {
  const w = await countersign.workspace(t);
  await w.admin.post('/v1/roles', { id: 'hr', authorities: ['read', 'people:manage'] });
  const [hr, approver] = [await w.person('hr'), await w.person('approver')];
  for (const [method, path, json] of [
    ['POST', '/v1/people', { email: 'friend@example.com', name: 'F', role_ids: ['approver'] }],
    ['PUT', `/v1/people/${hr.id}`, { role_ids: ['admin'] }],
    ['POST', '/v1/roles', { id: 'wide', authorities: ['approvals:answer'] }],
    ['PUT', '/v1/roles/hr', { authorities: ['read', 'people:manage', 'approvals:answer'] }],
    ['POST', '/v1/keys', { name: 'k', authorities: ['turns:open'] }],
    ['DELETE', `/v1/people/${approver.id}`],
  ]) {
    t.equal((await hr.call(method, path, json)).status, 403, `${method} ${path}`);
  }
  t.equal((await hr.call('POST', '/v1/keys', { name: 'k', authorities: ['read'] })).status, 201);
});

await t.test(
  'roles change at once, built-in ones never, and a workspace keeps someone who can manage it',
  async (t) => {
    const w = await countersign.workspace(t);
    await w.admin.post('/v1/roles', { id: 'runner', authorities: ['turns:open'] });
    const person = await w.person('runner');
    t.equal((await person.call('GET', '/v1/records')).status, 403);
    await w.admin.put('/v1/roles/runner', { authorities: ['read'] });
    t.equal((await person.call('GET', '/v1/records')).status, 200);

    const { id } = await w.admin.get('/v1/session');
    for (const [method, path, json] of [
      ['DELETE', '/v1/roles/runner'],
      ['PUT', '/v1/roles/auditor', { authorities: ['approvals:answer'] }],
      ['POST', '/v1/roles', { id: 'admin', authorities: ['read'] }],
      ['DELETE', `/v1/people/${id}`],
      ['PUT', `/v1/people/${id}`, { role_ids: ['auditor'] }],
    ]) {
      t.equal((await w.admin.call(method, path, json)).status, 409, `${method} ${path}`);
    }
    await w.admin.delete(`/v1/people/${person.id}`);
    t.equal((await person.call('GET', '/v1/records')).status, 401);
    await t.rejects(signIn(control, person));
    await w.admin.delete('/v1/roles/runner');
  },
);

await t.test('an API key holds only what a key may, and stops when it is revoked', async (t) => {
  const w = await countersign.workspace(t);
  for (const authority of ['approvals:answer', 'approvals:delegate', 'skills:write', 'people:manage']) {
    t.equal((await w.admin.call('POST', '/v1/keys', { name: 'k', authorities: [authority] })).status, 400, authority);
  }
  const { id, key } = await w.admin.post('/v1/keys', { name: 'orchestrator', authorities: ['turns:open'] });
  const open = () => withKey(control, key).call('POST', '/v1/turns', { agent_id: 'billing' });
  t.equal((await open()).status, 201);
  t.notMatch((await w.admin.call('GET', '/v1/keys')).text, key, 'it is shown once');
  await w.admin.delete(`/v1/keys/${id}`);
  t.equal((await open()).status, 401);
});
