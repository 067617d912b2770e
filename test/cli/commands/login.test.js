import { once } from 'node:events';
import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { dirname } from 'node:path';
import t from 'tap';
import { withKey } from '../../support/api.js';
import { logIn, sessionFileIn, startLogin } from '../../support/command-line.js';
import { QUICK_STORE, startCountersign } from '../../support/countersign.js';
import { folderWith } from '../../support/folders.js';
import { runCommand } from '../../support/processes.js';
import { behindRun } from '../../support/run.js';

const countersign = await startCountersign(t, { store: QUICK_STORE });
const { control } = countersign;
const statusWith = async (secret) => (await withKey(control, secret).call('GET', '/v1/session')).status;

/** A server that is not control. It notes each request's credential. */
async function otherServer(t, answer = (response) => response.end('{}')) {
  const seen = [];
  const server = createServer(({ headers }, response) => {
    seen.push(headers.authorization);
    answer(response);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  t.teardown(() => server.close());
  return { seen, url: `http://127.0.0.1:${server.address().port}` };
}

await t.test(
  'login finds control from the configuration, and saves a session that only the user can read',
  async (t) => {
    const w = await countersign.workspace(t);
    const [person, home] = [await w.person('approver'), folderWith()];
    const login = await startLogin(t, home, ['--config', countersign.files.file, '--json']);
    t.match(login.stderr, `${control}/command-line\n`);
    await person.post('/v1/logins/confirm', { code: login.code });
    const { code, stdout, stderr } = await login.exited;
    t.equal(code, 0);
    t.has(JSON.parse(stdout), { control, email: person.email, workspaces: [w.name] });

    const file = sessionFileIn(home);
    t.strictSame(
      [file, dirname(file)].map((path) => statSync(path).mode & 0o777),
      [0o600, 0o700],
    );
    const [{ secret }] = JSON.parse(readFileSync(file, 'utf8'));
    t.equal(await statusWith(secret), 200);
    t.notOk((stdout + stderr).includes(secret));
  },
);

await t.test('a new login ends the one before it, and logout ends the session at control', async (t) => {
  const person = await (await countersign.workspace(t)).person('approver');
  const first = await logIn(t, control, person);
  const second = await logIn(t, control, person, first.home);
  t.strictSame([await statusWith(first.secret), await statusWith(second.secret)], [401, 200]);
  t.has(await second.run(['logout']), { code: 0, stdout: `Signed ${person.email} out of ${control}.` });
  t.equal(await statusWith(second.secret), 401);
  t.strictSame(JSON.parse(readFileSync(sessionFileIn(first.home), 'utf8')), []);
  t.match(await second.run(['logout']), { code: 3, stderr: 'You are not signed in' });
});

await t.test('login stops when its code expires', async (t) => {
  const login = await startLogin(t, folderWith(), ['--control', control]);
  await countersign.shiftClock(t, '10 minutes');
  t.match(await login.exited, { code: 3, stderr: 'Nobody confirmed the code in time' });
});

await t.test('a session goes only to the control that issued it, and follows no redirect', async (t) => {
  const { home, secret, run } = await logIn(t, control, await (await countersign.workspace(t)).person('approver'));
  const other = await otherServer(t);
  t.equal((await run(['logout', '--control', other.url])).code, 3);
  t.equal((await run(['logout'], { COUNTERSIGN_CONTROL_URL: other.url })).code, 3);

  const moved = await otherServer(t, (response) => response.writeHead(307, { location: other.url }).end());
  writeFileSync(sessionFileIn(home), JSON.stringify([{ control: moved.url, secret, email: 'a@example.com' }]));
  t.match(await run(['logout']), { code: 1, stderr: 'redirect' });
  t.strictSame(other.seen, []);
  t.match(readFileSync(sessionFileIn(home), 'utf8'), secret, 'a session that was not ended stays saved');

  writeFileSync(sessionFileIn(home), '{');
  t.match(await run(['logout']), { code: 1, stderr: 'is damaged' });
});

await t.test('login refuses plain HTTP unless the address is certain to be loopback', async (t) => {
  const other = await otherServer(t);
  const login = (url) => runCommand(t, ['login', '--json', '--control', url], { env: { HOME: folderWith() } });
  const { code, stdout } = await login(other.url.replace('127.0.0.1', 'control.localhost'));
  t.equal(code, 2);
  t.match(JSON.parse(stdout), { error: { code: 'invalid_request', message: 'is plain HTTP' } });
  t.strictSame(other.seen, []);
  t.match(await login('control'), { code: 2, stdout: '--control must be an http or https URL' });
});

await t.test('whoever has signed in is the requester of a run, on this machine or with an API key', async (t) => {
  const w = await countersign.workspace(t);
  const ann = await w.person('approver');
  const { home } = await logIn(t, control.replace('127.0.0.1', 'localhost'), ann);
  const { key } = await w.admin.post('/v1/keys', { name: 'runs', authorities: ['turns:open'] });
  const remote = { COUNTERSIGN_API_KEY: key, COUNTERSIGN_CONTROL_URL: control };
  const requesterWith = async (env) => {
    const command = ['curl', '--silent', `${w.upstream.url}/balance`];
    const { code, stderr } = await behindRun(t, countersign, w, command, { flags: ['--uncontained'], env });
    t.equal(code, 0, stderr);
    return (await w.admin.list('/v1/turns'))[0].requested_by;
  };
  t.strictSame(await requesterWith({ HOME: home }), [ann.email]);
  t.strictSame(await requesterWith({}), []);
  t.strictSame(await requesterWith({ ...remote, HOME: home }), [ann.email]);
  t.strictSame(await requesterWith(remote), [(await w.admin.get('/v1/session')).email]);
});
