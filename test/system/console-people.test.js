import t from 'tap';
import { apiClient, signIn } from '../support/api.js';
import { button, checkPage, needsBrowser, shows, startBrowser, tabTo } from '../support/browser.js';
import { startCountersign } from '../support/countersign.js';
import { ADMIN } from '../support/deployment.js';
import { confirm } from '../support/dialogs.js';
import { SSO_VARIABLES, startProvider } from '../support/identity-provider.js';
import { runCommand } from '../support/processes.js';

const link = (page, name) => page.getByRole('main').getByRole('link', { name, exact: true });
const row = (page, name) => page.getByRole('row', { name });
const tick = (page, name) => page.getByRole('checkbox', { name });

await t.test('people', needsBrowser(), async (t) => {
  const countersign = await startCountersign(t, { variables: SSO_VARIABLES });
  const { control, files } = countersign;
  const { open } = await startBrowser(t, countersign);
  const stranger = apiClient(control);

  await t.test('an invitation is made by keyboard, replaced and accepted, and the person later removed', async (t) => {
    const w = await countersign.workspace(t);
    const page = await open(t, w, '/people');
    await page.context().grantPermissions(['clipboard-read', 'clipboard-write']);
    const press = async (locator, key = 'Enter') => tabTo(page, locator).then(() => page.keyboard.press(key));
    await press(link(page, 'Invite someone'));
    await tabTo(page, page.getByLabel('Name'));
    await page.keyboard.type('Newcomer');
    await page.keyboard.press('Tab');
    await page.keyboard.type('new@example.com\n');
    await link(page, 'Roles: must name at least one role').waitFor();
    await checkPage(t, page, 'invite');
    await press(tick(page, /^approver/), 'Space');
    await press(button(page, 'Make the invitation'));
    await press(button(page, 'Copy the link'));
    await shows(t, page, 'Copied');
    const replaced = await page.evaluate(() => navigator.clipboard.readText());
    await press(link(page, 'Done'));
    await shows(t, row(page, /Newcomer.*approver/), 'Invited');
    await checkPage(t, page, 'people');

    await link(page, 'Newcomer').click();
    await tick(page, /^operator/).check();
    await button(page, 'Save the roles').click();
    await shows(t, page, 'Saved: approver, operator');
    await confirm(page, 'Make a new link', 'Replace the link');
    const url = await page.getByText(/invitation\?token=/).textContent();
    await checkPage(t, page, 'person');

    const theirs = await open(t, w, replaced, { as: null });
    await shows(t, theirs, 'Ask whoever invited you for a new link');
    await theirs.goto(url);
    await theirs.getByLabel('Choose a password').fill('a password of my own');
    await button(theirs, 'Join').click();
    await button(theirs, 'Sign out').waitFor();
    t.has((await w.admin.list('/v1/people'))[0], { status: 'active', role_ids: ['approver', 'operator'] });

    await confirm(page, 'Remove new@example.com', 'Remove for good');
    await shows(t, page.getByRole('table'), ADMIN.email);
    await theirs.reload();
    await theirs.getByRole('heading', { name: 'Sign in' }).waitFor();
    t.equal((await w.admin.list('/v1/people')).length, 1);
  });

  await t.test('removing someone leads to the keys that they made', async (t) => {
    const w = await countersign.workspace(t);
    const person = await w.person('admin');
    await person.post('/v1/keys', { name: 'Card feed', authorities: ['read'] });
    const kept = await person.post('/v1/agents/billing/keys', { name: 'Nightly' });
    const page = await open(t, w, `/people/${person.id}`);
    await confirm(page, `Remove ${person.email}`, 'Remove for good');
    await page.getByRole('heading', { name: 'Revoke or keep their keys' }).waitFor();
    await shows(t, page.getByRole('table'), 'Nightly');
    await checkPage(t, page, 'keys-left');
    await confirm(page, 'Revoke Card feed', 'Revoke the key');
    await button(page, 'Revoke Card feed').waitFor({ state: 'detached' });
    t.strictSame(
      (await w.admin.list(`/v1/people/${person.id}/keys`)).map(({ id }) => id),
      [kept.id],
    );
  });

  await t.test('a role is made and changed, and can go only once nobody holds it', async (t) => {
    const w = await countersign.workspace(t);
    const page = await open(t, w, '/roles/+new');
    await page.getByLabel('Name').fill('treasury');
    await tick(page, /^Approve and decline/).check();
    await button(page, 'Save the role').click();
    await shows(t, row(page, /^treasury/), 'Approve and decline');
    await checkPage(t, page, 'roles');

    const holder = await w.person('treasury');
    await link(page, 'treasury').click();
    await tick(page, /^Approve and decline/).uncheck();
    await confirm(page, 'Remove treasury', 'Remove for good');
    await shows(t, page.getByRole('alert'), 'People hold the role');
    await checkPage(t, page, 'role');
    await confirm(page, 'Save the role', 'Take them away');
    await link(page, 'treasury').waitFor();
    t.strictSame((await holder.get('/v1/session')).workspaces[0].authorities, ['read']);
  });

  await t.test('an API key is shown once, cannot be made to approve, and works until revoked', async (t) => {
    const w = await countersign.workspace(t);
    const page = await open(t, w, '/keys');
    await shows(t, page, 'There is no API key yet');
    await link(page, 'Make a key').click();
    await page.getByLabel('Name').fill('<b>Reports</b>\u202E');
    t.equal(await tick(page, /^Approve/).count(), 0);
    await tick(page, /^Read everything/).check();
    await button(page, 'Make the key').click();
    const key = await page.getByText(/^csk_/).textContent();
    const read = async () =>
      (await apiClient(control, { authorization: `Bearer ${key}` }).call('GET', '/v1/records')).status;
    t.equal(await read(), 200);
    await checkPage(t, page, 'new-key');

    await link(page, 'Done').click();
    await shows(t, page, '<b>Reports</b>U+202E');
    t.notMatch(await page.content(), key);
    await checkPage(t, page, 'keys');
    await confirm(page, 'Revoke', 'Revoke the key');
    await shows(t, page, 'Revoked');
    t.equal(await read(), 401);
  });

  await t.test('someone without the authority reads who has it, and a manager gives only what they hold', async (t) => {
    const w = await countersign.workspace(t);
    await w.admin.post('/v1/keys', { name: 'Card feed', authorities: ['events:write'] });
    const approver = await w.person('approver');
    const page = await open(t, w, '/people', { as: approver });
    for (const path of ['/keys', '/roles/+new', '/people/+new', `/people/${approver.id}`]) {
      await page.goto(path);
      await shows(t, page, `Ask ${ADMIN.email}`);
      await page.locator('.loading').first().waitFor({ state: 'detached' });
      t.equal(await page.locator('main :is(.button, input)').count(), 0, `${path} offers no change`);
    }
    await checkPage(t, page, 'person-read-only');

    await w.admin.post('/v1/roles', { id: 'helpdesk', authorities: ['read', 'records:dispute', 'people:manage'] });
    const desk = await open(t, w, `/people/${approver.id}`, { as: await w.person('helpdesk') });
    await shows(t, desk, 'you can neither change nor remove them');
    await desk.goto('/people/+new');
    t.ok(await tick(desk, /^approver/).isDisabled());
    t.ok(await tick(desk, /^auditor/).isEnabled());
  });

  await t.test('with any one authority, signing in leads to a page that opens, and so does every link', async (t) => {
    const w = await countersign.workspace(t);
    await w.policy();
    const deciding = ['Queue', 'Auto-approval', 'Spend rules'];
    for (const [authority, landing, sections] of [
      ['read', '/queue', ['Queue', 'Auto-approval', 'Record', 'Spend rules', 'Agents and skills', 'People']],
      ['approvals:answer', '/queue', deciding],
      ['approvals:delegate', '/queue', deciding],
      ['skills:write', '/agents', ['Agents and skills']],
      ['people:manage', '/people', ['People']],
      ...['turns:open', 'events:write', 'policies:propose', 'records:dispute'].map((each) => [each, '/account', []]),
    ]) {
      const { id } = await w.admin.post('/v1/roles', { id: authority.replace(':', '-'), authorities: [authority] });
      const person = await w.person(id);
      const page = await open(t, w, '/sign-in', { as: null });
      const refused = [];
      page.on('response', (response) => response.status() === 403 && refused.push(response.url()));
      await page.getByLabel('E-mail address').fill(person.email);
      await page.getByLabel('Password').fill(person.password);
      await button(page, 'Sign in').click();
      await page.waitForURL(({ pathname }) => pathname === landing);
      const navigation = page.getByRole('navigation', { name: 'Sections', includeHidden: true }).locator('a');
      await button(page, 'Sign out').waitFor();
      t.strictSame(await navigation.allTextContents(), sections, authority);

      const paths = new Set([landing]);
      const isOwnSection = ['skills:write', 'people:manage'].includes(authority);
      for (const path of paths) {
        await page.goto(path);
        await page.getByRole('heading', { level: 1 }).waitFor();
        await page.locator('.loading').first().waitFor({ state: 'detached' });
        // Every page of the two narrow roles is visited, and the navigation's pages for the rest.
        const links = page.locator(isOwnSection ? 'a[href^="/"]' : 'nav a');
        for (const href of await links.evaluateAll((all) => all.map(({ pathname }) => pathname))) paths.add(href);
        if (isOwnSection)
          t.notMatch(await page.locator('main').innerText(), /\b[a-z]+:[a-z]+\b|\b[a-z]{3}_\w{12}/, path);
      }
      t.strictSame(refused, [], `${authority} is refused nothing on ${paths.size} pages`);
      await page.close();
    }
  });

  await t.test('a link from the command line sets a password, and the next change needs that one', async (t) => {
    const w = await countersign.workspace(t);
    const { email } = await w.person('approver');
    const env = { COUNTERSIGN_DATABASE_URL: countersign.postgres?.urlFor() };
    const { stdout } = await runCommand(t, ['sign-in-link', email, '--config', files.file], { env });
    const page = await open(t, w, stdout.trim(), { as: null });
    async function save(password, again = password) {
      await page.getByLabel('New password', { exact: true }).fill(password);
      await page.getByLabel('New password again').fill(again);
      await page.keyboard.press('Enter');
    }
    await button(page, 'Sign in').click();
    await save('the first new one', 'the first new eno');
    await shows(t, page.getByRole('alert'), 'is not the same');
    await save('the first new one');
    await shows(t, page, 'Your new password is saved');

    await page.getByLabel('Current password').fill('a guess');
    await save('the second new one');
    await link(page, 'Current password: is wrong').waitFor();
    await checkPage(t, page, 'account');
    await page.getByLabel('Current password').fill('the first new one');
    await page.keyboard.press('Enter');
    await shows(t, page, 'Your new password is saved');
    t.equal((await stranger.call('POST', '/v1/session', { email, password: 'the first new one' })).status, 401);
    t.has(await (await signIn(control, { email, password: 'the second new one' })).get('/v1/session'), { email });
  });

  await t.test('single sign-on says why it turned someone away, and then leads to the page wanted', async (t) => {
    const w = await countersign.workspace(t, { sso_groups: { it: ['admin'] } });
    const account = (await startProvider(t, countersign)).account([]);
    const page = await open(t, w, '/account', { as: null });
    await link(page, 'Sign in with Acme ID').click();
    await page.getByLabel('User name').fill(account.sub);
    await button(page, 'Continue').click();
    await shows(t, page.getByRole('alert'), 'None of your groups gives you a role');
    await checkPage(t, page, 'sign-in-sso');

    account.groups = ['it'];
    await link(page, 'Sign in with Acme ID').click();
    await shows(t, page, 'You use single sign-on, so you have no password here');
    await link(page, 'People').click();
    await link(page, account.name).click();
    await shows(t, page, 'Change them at the identity provider');
    t.equal(await page.getByRole('checkbox').count(), 0);
  });
});
