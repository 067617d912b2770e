import t from 'tap';
import { apiClient, signIn, withCookieOf } from '../support/api.js';
import { onEachStore } from '../support/countersign.js';
import { ADMIN, ADMIN_VARIABLES, operatorFiles } from '../support/deployment.js';
import { copyEmbeddedStore } from '../support/embedded.js';
import { runCommand, startProcess } from '../support/processes.js';

const pathIn = ({ stdout }) => stdout.slice(stdout.indexOf('/sign-in?'));

await onEachStore(t, async (t, countersign) => {
  const { control, files, postgres } = countersign;
  const stranger = apiClient(control);
  const env = postgres ? { COUNTERSIGN_DATABASE_URL: postgres.urlFor() } : {};
  const ask = (email) => runCommand(t, ['sign-in-link', email, '--config', files.file], { env });

  await t.test('beside a running server, the newest link lets someone in once to set a password', async (t) => {
    const w = await countersign.workspace(t);
    const before = await w.person('admin');
    const { email, password } = before;
    await stranger.call('POST', '/v1/session', { email, password: 'forgotten' });
    await countersign.sql.query('update sign_in_attempts set attempts = 11');
    t.equal((await stranger.call('POST', '/v1/session', { email, password })).status, 429);

    const [replaced, link] = [pathIn(await ask(email)), pathIn(await ask(email.toUpperCase()))];
    t.equal((await stranger.call('GET', replaced)).status, 401);
    const answer = await stranger.call('GET', link);
    t.has(answer.json, { email, needs_password: true });
    t.equal((await stranger.call('GET', link)).status, 401);

    const person = withCookieOf(control, answer);
    await person.put('/v1/session/password', { password: 'a new password' });
    t.equal((await person.get('/v1/session')).needs_password, false);
    t.equal((await before.call('GET', '/v1/session')).status, 401, 'other sessions end');
    const again = await person.call('PUT', '/v1/session/password', { password: 'a third password' });
    t.equal(again.status, 403, 'the next change needs the current password');
    t.equal((await (await signIn(control, { email, password: 'a new password' })).get('/v1/session')).email, email);
    t.equal((await w.admin.list('/v1/audit-log?action=person.sign_in_link_made')).length, 2);
  });

  await t.test('restore-admin gives the role in the workspace that is named, with a link', async (t) => {
    const [w, other] = [await countersign.workspace(t), await countersign.workspace(t)];
    const restore = (...args) => runCommand(t, ['restore-admin', ...args, '--config', files.file], { env });
    const { email } = await w.person('auditor');
    t.match(await restore(email), { code: 1, stderr: new RegExp(`--workspace.*${other.name}`) });
    const { workspaces } = await stranger.get(pathIn(await restore(email, '--workspace', w.name)));
    t.match(workspaces, [{ id: w.name, role_ids: ['auditor', 'admin'] }]);
    t.equal(workspaces.length, 1);
    t.match(await w.admin.list('/v1/audit-log?action=person.made_admin'), [{ by: { id: 'command-line' } }]);
  });

  await t.test('a link lasts an hour, and there is none for a stranger', async (t) => {
    t.match(await ask('nobody@example.com'), { code: 1, stdout: /^$/, stderr: /has no role in any workspace/ });
    const link = pathIn(await ask(ADMIN.email));
    await countersign.shiftClock(t, '61 minutes');
    t.equal((await stranger.call('GET', link)).status, 401);
  });
});

await t.test('with the server stopped, it opens the embedded store itself, and never makes one', async (t) => {
  const files = operatorFiles();
  const ask = (email) => runCommand(t, ['sign-in-link', email, '--config', files.file]);
  t.match(await ask('admin'), { code: 1, stderr: /not an e-mail address/ });
  t.match(await ask(ADMIN.email), { code: 1, stderr: /There is no store/ });

  await copyEmbeddedStore(files.dataDir);
  const first = await startProcess(t, 'control', files.file, ADMIN_VARIABLES);
  first.child.kill('SIGKILL');
  await first.exited;
  const link = pathIn(await ask(ADMIN.email));
  const { urls } = await startProcess(t, 'control', files.file);
  t.has(await apiClient(urls.control).get(link), { email: ADMIN.email, needs_password: true });
});
