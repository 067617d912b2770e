import t from 'tap';
import { localPath } from '#src/control/sso/routes.js';
import { apiClient } from '../../support/api.js';
import { startCountersign } from '../../support/countersign.js';
import { signOn, SSO_VARIABLES, startProvider, visitor } from '../../support/identity-provider.js';
import { freePort, runCommand } from '../../support/processes.js';

// `sign-in-link` finds the embedded store from the configuration alone.
const countersign = await startCountersign(t, { variables: SSO_VARIABLES, store: 'embedded' });
const { control, files } = countersign;
const stranger = apiClient(control);
const provider = await startProvider(t, countersign);

const withGroups = (subtest) =>
  countersign.workspace(subtest, { sso_groups: { finance: ['approver'], it: ['admin', 'operator'] } });

const rolesIn = async (w, person) =>
  (await person.get('/v1/session')).workspaces.find(({ id }) => id === w.name)?.role_ids;
const isSignedIn = async (person) => (await person.call('GET', '/v1/session')).status === 200;

await t.test('groups give roles, and the person lands on the page that they wanted', async (t) => {
  const w = await withGroups(t);
  t.strictSame(await stranger.get('/v1/sign-in-options'), { sso: { label: 'Acme ID' } });
  const account = provider.account(['finance', 'cycling']);
  const person = await signOn(control, account, `/approvals/apr_1?workspace=${w.name}`);
  t.equal(person.landed, `/approvals/apr_1?workspace=${w.name}`);
  t.hasStrict(await person.get('/v1/session'), { email: account.email, sso: true, needs_password: false });
  t.strictSame(await rolesIn(w, person), ['approver']);

  const agent = await w.withKey();
  const held = await agent.post('/charges', { account: 'a', pence: 100 });
  await person.post(`/v1/approvals/${held.approvalIds[0]}/answer`, { decision: 'approve' });
  t.equal((await agent.post('/charges', { account: 'a', pence: 100 })).status, 200);
  t.match(await w.records(), [{ by: { name: account.name, email: account.email } }]);
});

await t.test('each sign-in sets the roles afresh, and with the last go the sessions and policies', async (t) => {
  const w = await withGroups(t);
  const account = provider.account(['finance']);
  const first = await signOn(control, account);
  account.groups = 'it';
  await signOn(control, account);
  t.strictSame(await rolesIn(w, first), ['admin', 'operator']);
  await w.policy({}, first);
  const agent = await w.withKey();
  t.equal((await agent.post('/charges', { account: 'a', pence: 1 })).status, 200);

  account.groups = { unreadable: true };
  t.equal((await signOn(control, account)).landed, '/sign-in?error=sso_failed');
  t.strictSame(await rolesIn(w, first), ['admin', 'operator'], 'groups that cannot be read take nothing away');

  account.groups = [];
  t.equal((await signOn(control, account)).landed, '/sign-in?error=sso_no_role');
  t.notOk(await isSignedIn(first));
  t.equal((await agent.post('/charges', { account: 'a', pence: 1 })).code, 'approval_required');
  const log = (await w.admin.list('/v1/audit-log')).filter(({ by }) => by.id === 'sso');
  t.strictSame(
    log.map(({ action }) => action).filter((action) => action.startsWith('person.')),
    ['person.removed', 'person.changed', 'person.added'],
  );
});

await t.test('whoever is turned away gets no account, and keeps the page that they wanted', async (t) => {
  const w = await withGroups(t);
  for (const [account, error] of [
    [provider.account(['cycling']), 'sso_no_role'],
    [provider.account(['it'], { email_verified: false }), 'sso_unverified'],
    [provider.account(['it'], { email_verified: undefined }), 'sso_unverified'],
    [{ sub: 'refused by the provider' }, 'sso_failed'],
  ]) {
    const person = await signOn(control, account, '/record');
    t.equal(person.landed, `/sign-in?error=${error}&next=%2Frecord`);
    t.notOk(await isSignedIn(person));
  }
  t.equal((await w.admin.list('/v1/people')).length, 1);
});

await t.test("the provider's answer works once, and only in the browser that asked", async (t) => {
  await withGroups(t);
  const [account, browser] = [provider.account(['it']), visitor(control)];
  const callback = await browser.begin(account);
  const other = await visitor(control).finish(callback);
  t.equal(other.landed, '/sign-in?error=sso_failed');
  t.notOk(await isSignedIn(other));
  t.equal((await browser.finish(callback)).landed, '/');
  t.equal((await browser.finish(callback)).landed, '/sign-in?error=sso_failed');

  const logged = JSON.stringify(countersign.logs);
  t.notMatch(logged, new URL(callback).searchParams.get('code'));
  t.notMatch(logged, SSO_VARIABLES.COUNTERSIGN_SSO_CLIENT_SECRET);
});

await t.test('an account with the same address loses its password, and its roles cannot be set here', async (t) => {
  const w = await withGroups(t);
  const before = await w.person('auditor');
  const { id, email, password } = before;
  const person = await signOn(control, provider.account(['finance'], { email: email.toUpperCase() }));
  t.equal((await person.get('/v1/session')).id, id);
  t.notOk(await isSignedIn(before));
  t.equal((await stranger.call('POST', '/v1/session', { email, password })).status, 401);
  t.equal((await person.call('PUT', '/v1/session/password', { password })).status, 403);
  t.has(await w.admin.get(`/v1/people/${id}`), { role_ids: ['approver'], from_groups: true });
  t.equal((await w.admin.call('PUT', `/v1/people/${id}`, { role_ids: ['admin'] })).status, 409);

  const namesake = await signOn(control, provider.account(['it'], { email }));
  t.equal(namesake.landed, '/sign-in?error=sso_failed', 'another subject cannot take it over');
});

await t.test('next is only ever a page of this console', async (t) => {
  t.equal(localPath('/record?via=policy#top'), '/record?via=policy#top');
  for (const next of [
    'https://example.com',
    '//example.com',
    '/\\example.com',
    '/.//example.com',
    '/\t/x.test',
    null,
  ]) {
    t.equal(localPath(next), '/', JSON.stringify(next));
  }
});

await t.test('a provider may put the claims in the ID token alone', async (t) => {
  const w = await withGroups(t);
  const other = await startProvider(t, countersign, { inIdToken: true });
  t.strictSame(await rolesIn(w, await signOn(control, other.account(['finance']))), ['approver']);
});

await t.test(
  "an address is verified by the standard claim or by Entra ID's, in the forms that providers send",
  async (t) => {
    await withGroups(t);
    const entra = await startProvider(t, countersign, { inIdToken: true });
    const landing = async (claims) =>
      (await signOn(control, entra.account(['it'], { email_verified: undefined, ...claims }))).landed;
    for (const claims of [{ xms_edov: true }, { xms_edov: '1' }, { email_verified: 'true' }]) {
      t.equal(await landing(claims), '/', JSON.stringify(claims));
    }
    for (const claims of [
      { xms_edov: false },
      { xms_edov: '0' },
      { email_verified: 'false' },
      { xms_edov: true, email_verified: false },
      { xms_edov: false, email_verified: true },
      { xms_edov: true, email: undefined },
    ]) {
      t.equal(await landing(claims), '/sign-in?error=sso_unverified', JSON.stringify(claims));
    }
  },
);

await t.test('a role that the operator takes from a group does not last until the next sign-in', async (t) => {
  const w = await withGroups(t);
  const current = await startProvider(t, countersign);
  const account = current.account(['finance']);
  const [approver, admin] = [await signOn(control, account), await signOn(control, current.account(['it']))];
  const { id } = await admin.get('/v1/session');
  await w.policy({}, admin);
  const agent = await w.withKey();
  const charge = async (pence) => (await agent.post('/charges', { account: 'a', pence })).status;
  t.equal(await charge(1), 200);

  files.settings.workspaces[w.name].sso_groups = { payables: ['approver'] };
  await countersign.reload();
  t.equal((await w.admin.call('GET', `/v1/people/${id}`)).status, 404, 'no group gives their roles');
  t.equal(await charge(2), 403, 'their policy has lapsed');
  t.notOk(await isSignedIn(approver), 'only the provider knows who is in the new group');
  account.groups = ['payables'];
  t.strictSame(await rolesIn(w, await signOn(control, account)), ['approver']);
});

await t.test('groups do not take from the last admin a role that they did not give', async (t) => {
  const w = await withGroups(t);
  const { email } = await w.person('admin');
  await w.admin.delete(`/v1/people/${(await w.admin.get('/v1/session')).id}`);
  const current = await startProvider(t, countersign);
  const account = current.account(['finance'], { email });
  t.strictSame(await rolesIn(w, await signOn(control, account)), ['admin']);
  await signOn(control, current.account(['it']));
  t.strictSame(await rolesIn(w, await signOn(control, account)), ['approver'], 'until there is another admin');
});

await t.test(
  'while the provider is unavailable, a sign-in link works; once sso is gone, it allows a password',
  async (t) => {
    const w = await withGroups(t);
    const account = (await startProvider(t, countersign)).account(['it']);
    await signOn(control, account);
    const byLink = async () => {
      const { stdout } = await runCommand(t, ['sign-in-link', account.email, '--config', files.file]);
      return stranger.get(stdout.replace(control, ''));
    };

    files.settings.sso.issuer = `http://127.0.0.1:${await freePort()}`;
    await countersign.reload();
    t.equal((await stranger.call('GET', '/sso/start')).headers.location, '/sign-in?error=sso_failed');
    t.hasStrict(await byLink(), { sso: true, needs_password: false, workspaces: [{ id: w.name }] });

    delete files.settings.sso;
    await countersign.reload();
    t.strictSame(await stranger.get('/v1/sign-in-options'), { sso: null });
    t.hasStrict(await byLink(), { sso: false, needs_password: true });
  },
);

await t.test('an issuer on another machine needs https', async (t) => {
  files.settings.sso = { issuer: 'http://id.example.com', client_id: 'countersign' };
  await t.rejects(countersign.reload(), /must be an https URL/);
});
