import t from 'tap';
import { apiClient, signIn, withKey } from '../../support/api.js';
import { onEachStore } from '../../support/countersign.js';

await onEachStore(t, async (t, countersign) => {
  const { control } = countersign;
  const stranger = apiClient(control);
  const confirm = (who, code) => who.call('POST', '/v1/logins/confirm', { code });
  const statusOf = async (who, path = '/v1/queue') => (await who.call('GET', path)).status;
  const loggedIn = async (person) => {
    const { secret, code } = await stranger.post('/v1/logins');
    await person.post('/v1/logins/confirm', { code });
    return withKey(control, secret);
  };

  await t.test('a login gives nothing until a person types its code, and the code works once', async (t) => {
    const w = await countersign.workspace(t);
    const [ada, bob] = [await w.person('approver'), await w.person('approver')];
    const { secret, code, url } = await stranger.post('/v1/logins');
    const terminal = withKey(control, secret);
    t.equal(url, `${control}/command-line`, 'the link holds no code');
    t.equal(await statusOf(terminal), 401);
    t.has(await terminal.get('/v1/logins/current'), { status: 'waiting' });

    const key = withKey(control, (await w.admin.post('/v1/keys', { name: 'k', authorities: ['read'] })).key);
    for (const who of [stranger, terminal, key]) t.equal((await confirm(who, code)).status, 401);
    t.has(await confirm(ada, 'BBBB-BBBB-BBBB'), { status: 400, json: { error: { fields: [{ field: 'code' }] } } });
    const fromElsewhere = await ada.call('POST', '/v1/logins/confirm', { code }, { origin: 'https://other.example' });
    t.equal(fromElsewhere.status, 403);

    t.equal((await confirm(ada, ` ${code.toLowerCase().replaceAll('-', ' ')} `)).status, 200);
    t.equal((await confirm(bob, code)).status, 400);
    t.has(await terminal.get('/v1/logins/current'), { status: 'confirmed' });
    t.has(await terminal.get('/v1/session'), { email: ada.email });
    t.equal(await statusOf(terminal), 200);
    const entries = (await w.admin.list('/v1/audit-log')).filter(({ action }) => action === 'person.logged_in');
    t.strictSame(
      entries.map(({ by }) => by.email),
      [ada.email],
    );
    t.notMatch(JSON.stringify([entries, countersign.logs]), new RegExp(`${secret}|${code}`));
  });

  await t.test('its session cannot start another, set a password, invite anyone or make an API key', async (t) => {
    const w = await countersign.workspace(t);
    const admin = await w.person('admin');
    const { secret, code } = await stranger.post('/v1/logins');
    await confirm(admin, code);
    const next = await stranger.post('/v1/logins');
    const terminal = withKey(control, secret);
    for (const who of [terminal, apiClient(control, { cookie: `countersign_session=${secret}` })]) {
      t.equal((await confirm(who, next.code)).status, 401);
      const password = { current_password: admin.password, password: 'another password' };
      t.equal((await who.call('PUT', '/v1/session/password', password)).status, 401);
    }
    t.equal(await statusOf(stranger, `/sign-in?token=${secret}`), 401);
    t.equal((await terminal.call('POST', '/v1/people', { email: 'x@example.com', role_ids: ['admin'] })).status, 403);
    t.equal((await terminal.call('POST', '/v1/keys', { name: 'k', authorities: ['read'] })).status, 403);
    t.equal((await terminal.call('POST', '/mcp', {})).status, 401);
  });

  const ENDINGS = {
    'it signs out': ({ terminal }) => terminal.delete('/v1/session'),
    'the browser that confirmed it signs out': ({ person }) => person.delete('/v1/session'),
    'the person is removed': ({ w, person }) => w.admin.delete(`/v1/people/${person.id}`),
    'the password changes': ({ person }) =>
      person.put('/v1/session/password', { current_password: person.password, password: 'another password' }),
    'twelve hours have passed': ({ t }) => countersign.shiftClock(t, '12 hours'),
  };
  for (const [when, end] of Object.entries(ENDINGS)) {
    await t.test(`the session ends when ${when}`, async (t) => {
      const w = await countersign.workspace(t);
      const person = await w.person('approver');
      const terminal = await loggedIn(person);
      t.equal(await statusOf(terminal), 200);
      await end({ t, w, person, terminal });
      t.equal(await statusOf(terminal), 401);
    });
  }

  await t.test("the session does not outlast the browser's, and ending it leaves the browser signed in", async (t) => {
    const person = await (await countersign.workspace(t)).person('approver');
    const browser = await signIn(control, person);
    const [{ expires_at }] = await countersign.sql.query(
      `update sessions set expires_at = date_trunc('second', clock()) + interval '1 hour' where person_id = $1
       returning expires_at`,
      [person.id],
    );
    const terminal = await loggedIn(browser);
    t.strictSame(new Date((await terminal.get('/v1/logins/current')).expires_at), expires_at);
    await terminal.delete('/v1/session');
    t.equal(await statusOf(browser), 200);
  });

  await t.test('only twenty codes wait for one address, and each expires after ten minutes', async (t) => {
    const person = await (await countersign.workspace(t)).person('approver');
    await countersign.sql.query('delete from logins');
    const answers = await Promise.all(Array.from({ length: 25 }, () => stranger.call('POST', '/v1/logins')));
    t.strictSame(
      answers.map(({ status }) => status).toSorted((a, b) => a - b),
      [...Array(20).fill(201), ...Array(5).fill(429)],
    );
    const { code, secret } = answers.find(({ status }) => status === 201).json;
    await countersign.shiftClock(t, '10 minutes');
    t.equal((await confirm(person, code)).status, 400);
    t.equal(await statusOf(withKey(control, secret), '/v1/logins/current'), 401);
    t.equal((await stranger.call('POST', '/v1/logins')).status, 201);
  });
});
