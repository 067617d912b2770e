import t from 'tap';
import { button, checkPage, needsBrowser, shows, startBrowser } from '../support/browser.js';
import { QUICK_STORE, startCountersign } from '../support/countersign.js';
import { ADMIN } from '../support/deployment.js';
import { confirm } from '../support/dialogs.js';
import { shop } from '../support/openapi.js';
import { cardEvent, SAMPLE } from '../support/rules.js';
import { skillFiles } from '../support/skills.js';

const FLIGHT = { vendor: 'Singapore Airlines', amount: 402_950, currency: 'SGD', mcc: 4511, country: 'SG' };
const dialog = (page) => page.getByRole('dialog');
const heading = (page, name) => page.getByRole('heading', { name, exact: true });
const leave = (page) =>
  page.getByRole('navigation', { name: 'Sections' }).getByRole('link', { name: 'People' }).click();
const focused = (page) => page.locator(':focus').innerText();
const contents = (page) =>
  page.locator('main :is(input, textarea, select)').evaluateAll((all) => all.map(({ value }) => value));

/** Tries each way out of the page, and stays each time. */
async function isKept(t, page, what) {
  const before = [page.url(), await contents(page)];
  for (const go of [
    () => leave(page),
    () => page.evaluate(() => globalThis.history.back()),
    () => button(page, 'Sign out').click(),
  ]) {
    await go();
    await button(dialog(page), 'Stay here').click();
    await page.waitForURL(before[0]);
  }
  const asked = page.waitForEvent('dialog');
  await page.evaluate(() => void setTimeout(() => globalThis.location.reload()));
  await (await asked).dismiss();
  t.strictSame([page.url(), await contents(page)], before, `${what} survives a link, Back, signing out and a reload`);
}

/** Ends the session, lets `attempt` find that out, and signs in again in another tab. */
async function outlivesSession(page, attempt, check) {
  await page.context().request.delete('/v1/session');
  await attempt();
  await page.getByText('Your session has ended, and what you entered is still here').waitFor();
  await check?.();
  const opening = page.context().waitForEvent('page');
  await page.getByRole('link', { name: 'Sign in again' }).click();
  const tab = await opening;
  await tab.getByLabel('E-mail address').fill(ADMIN.email);
  await tab.getByLabel('Password').fill(ADMIN.password);
  await button(tab, 'Sign in').click();
  await button(tab, 'Sign out').waitFor();
  await tab.close();
  // The page also finds out by itself when it is shown again, so the button may have gone.
  await button(page, 'carry on here').evaluateAll((all) => all.forEach((each) => each.click()));
  await button(page, 'carry on here').waitFor({ state: 'detached' });
}

/** Holds back the next request to `url`, and returns the function that lets it go. */
async function holdBack(page, url) {
  let release;
  const released = new Promise((resolve) => (release = resolve));
  await page.route(url, (route) => released.then(() => route.continue()), { times: 1 });
  return release;
}

await t.test('the guards that every page shares', needsBrowser(), async (t) => {
  const countersign = await startCountersign(t, { store: QUICK_STORE });
  const { open } = await startBrowser(t, countersign);

  await t.test('a double click or a double Enter makes one key, and leaves its secret showing', async (t) => {
    const w = await countersign.workspace(t);
    const page = await open(t, w, '/keys/+new');
    for (const [index, twice] of [
      () => button(page, 'Make the key').dblclick(),
      async () => {
        await page.getByLabel('Name').press('Enter');
        await page.keyboard.press('Enter');
      },
    ].entries()) {
      await page.reload();
      await page.getByLabel('Name').fill('Reports');
      await page.getByRole('checkbox', { name: /^Read everything/ }).check();
      await twice();
      await shows(t, page, /^csk_/);
      t.equal((await w.admin.list('/v1/keys')).length, index + 1);
    }
  });

  await t.test('the second half of a double click does not land on what the first brought up', async (t) => {
    const w = await countersign.workspace(t);
    const page = await open(t, w, '/keys/+new');
    await page.getByLabel('Name').fill('Reports');
    await page.getByRole('checkbox', { name: /^Read everything/ }).check();
    const path = await button(page, 'Make the key').evaluate((make) => {
      const { document, location, MouseEvent } = globalThis;
      make.click();
      document
        .querySelector('a.back')
        .dispatchEvent(new MouseEvent('click', { detail: 2, bubbles: true, cancelable: true }));
      return location.pathname;
    });
    await shows(t, page, /^csk_/);
    t.strictSame([path, await dialog(page).count()], ['/keys/+new', 0]);
  });

  await t.test('the skill editor', async (t) => {
    const w = await countersign.workspace(t);
    const page = await open(t, w, '/skills');
    await page.getByRole('link', { name: 'Add a skill' }).click();
    await page.getByLabel('SKILL.md').click();
    await leave(page);
    await heading(page, 'People').waitFor();
    t.pass('an untouched form asks nothing');

    await page.goBack();
    await button(page, 'Leave out').click();
    await isKept(t, page, 'a removed operation');
    await leave(page);
    await dialog(page).waitFor();
    t.equal(await focused(page), 'Leave without saving?', 'no button has the first focus');
    await checkPage(t, page, 'leave-dialog');
    await button(page, 'Leave and discard it').click();
    await heading(page, 'People').waitFor();

    await page.goBack();
    await page.getByLabel('SKILL.md').fill('no settings');
    const release = await holdBack(page, '**/v1/skills');
    await button(page, 'Publish the skill').click();
    await leave(page);
    await dialog(page).waitFor();
    await page.keyboard.press('Escape');
    release();
    await shows(t, page, 'There is a problem');

    await page.getByLabel('SKILL.md').fill('---\nname: mail\ndescription: Mine.\nhosts: [api.example.com]\n---\n');
    await isKept(t, page, 'typed text');
    const publish = () => button(page, 'Publish the skill').click();
    await outlivesSession(page, publish, () => checkPage(t, page, 'session-ended'));
    await publish();
    await heading(page, 'mail').waitFor();
    t.equal((await w.admin.get('/v1/skills/mail')).description, 'Mine.');
  });

  await t.test('the import wizard, at each step', async (t) => {
    const w = await countersign.workspace(t);
    const page = await open(t, w, '/skills');
    await page.getByRole('link', { name: 'Import from OpenAPI' }).click();
    await page.getByLabel('Name of the skill').click();
    await page.keyboard.type('shop');
    const file = { name: 'shop.json', mimeType: 'application/json', buffer: Buffer.from(JSON.stringify(shop())) };
    await page.getByLabel('Document', { exact: true }).setInputFiles(file);
    await isKept(t, page, 'the chosen document');
    await button(page, 'Suggest gates').click();
    await button(page, 'Edit POST /refunds').waitFor();
    await isKept(t, page, 'the preview');
    await button(page, 'Edit POST /refunds').click();
    await page.getByLabel('Low risk under').fill('19.99');
    await isKept(t, page, 'an open edit');
    await button(page, 'Keep these changes').click();
    await shows(t, page, 'low under 19.99 GBP');
    await confirm(page, 'Start again', 'Stay here');
    await isKept(t, page, 'a kept edit');

    const publish = () => button(page, 'Publish shop').click();
    await outlivesSession(page, publish);
    await publish();
    await heading(page, 'shop').waitFor();
    const { operations } = await w.admin.get('/v1/skills/shop');
    t.equal(operations.find((each) => each.file === 'create-refund.md').gate.bands.low, 1999);
  });

  await t.test('the rule editor, with added and removed rules', async (t) => {
    const w = await countersign.workspace(t);
    const { rules } = await w.admin.post('/v1/rule-bundles', SAMPLE);
    const page = await open(t, w, '/rules');
    await page.getByRole('link', { name: 'Edit rules' }).click();
    await button(page, 'Add rule').click();
    await isKept(t, page, 'an added rule');
    await button(page, 'Remove rule').click();
    await leave(page);
    await heading(page, 'People').waitFor();
    t.pass('a change that was undone asks nothing');

    await page.goBack();
    await page.locator('summary').first().click();
    await button(page, 'Remove rule').click();
    await isKept(t, page, 'a removed rule');
    await page.getByLabel('New version').fill('fewer');
    await button(page, 'Run over past events').click();
    await button(page, 'Publish').waitFor();
    await isKept(t, page, 'a draft that has been run');
    const publish = () => confirm(page, 'Publish', 'Put it in force');
    await outlivesSession(page, publish);
    await publish();
    await heading(page, 'Version fewer').waitFor();
    t.strictSame((await w.admin.get('/v1/rule-bundles/fewer')).rules, rules.slice(1));
  });

  await t.test('a review note keeps its lines, and is not lost when someone else marks first', async (t) => {
    const w = await countersign.workspace(t);
    await w.admin.post('/v1/rule-bundles', SAMPLE);
    const { items } = await w.admin.post('/v1/events', [FLIGHT, { ...FLIGHT, vendor: 'Qantas' }].map(cardEvent));
    const page = await open(t, w, '/decisions');
    await page.locator(`a[href$="${items[0].id}"]`).click();
    await page.getByLabel('Note').fill('Agreed.\nSee the e-mail.');
    await isKept(t, page, 'a note');
    await outlivesSession(page, () => {});
    await confirm(page, 'Mark as fine', 'It is fine');
    await page.getByRole('link', { name: 'Back to the queue' }).waitFor();
    t.match(await page.getByText('Note:').innerText(), 'Agreed.\nSee the e-mail.');

    await page.locator('a.back').click();
    await page.locator(`a[href$="${items[1].id}"]`).click();
    await page.getByLabel('Note').fill('Mine');
    await page.route('**/review', async (route) => {
      await w.admin.post(`/v1/decisions/${items[1].id}/review`, { mark: 'violation' });
      await route.continue();
    });
    await confirm(page, 'Mark as fine', 'It is fine');
    await shows(t, page.getByRole('alert'), 'That was not done');
    await shows(t, page, 'Marked as a violation');
    await shows(t, page.locator('.notice', { hasText: 'your note was not saved' }), 'Mine');
    await checkPage(t, page, 'conflict');
  });

  await t.test('a save asks nothing afterwards, but what is typed during one is still unsaved', async (t) => {
    const w = await countersign.workspace(t);
    const page = await open(t, w, `/people/${(await w.person('auditor')).id}`);
    const tick = (name) => page.getByRole('checkbox', { name }).check();
    await tick(/^approver/);
    const release = await holdBack(page, '**/v1/people/*');
    await button(page, 'Save the roles').click();
    await tick(/^operator/);
    release();
    await shows(t, page, 'Saved: approver, auditor');
    await leave(page);
    await button(page, 'Stay here').click();
    await button(page, 'Save the roles').click();
    await shows(t, page, 'Saved: approver, operator, auditor');
    await leave(page);
    await heading(page, 'People').waitFor();

    await page.goBack();
    await tick(/^admin/);
    await confirm(page, 'Sign out', 'Sign out and discard it');
    await heading(page, 'Sign in').waitFor();
  });

  await t.test('a confirmation can be cancelled until it is sent, and gives way to a conflict', async (t) => {
    const w = await countersign.workspace(t);
    await w.admin.post('/v1/skills', { files: skillFiles({ name: 'own', hosts: ['own.example.com'], gates: {} }) });
    const page = await open(t, w, '/skills/own/edit');
    await button(page, 'Remove own').dblclick();
    await dialog(page).waitFor();
    await checkPage(t, page, 'confirm-dialog');
    await page.keyboard.press('Escape');
    t.equal(await focused(page), 'Remove own', 'the focus returns');

    await w.admin.post('/v1/agents', { id: 'holder', skills: ['own'] });
    const release = await holdBack(page, '**/v1/skills/own');
    await confirm(page, 'Remove own', 'Remove for good');
    await button(page, 'Cancel').and(page.locator('[aria-disabled=true]')).waitFor();
    for (let presses = 0; presses < 3; presses++) await page.keyboard.press('Escape');
    await dialog(page).waitFor();
    release();
    await shows(t, page.locator(':focus'), 'The agent "holder" has this skill');

    await w.admin.delete('/v1/agents/holder');
    await page.getByLabel('SKILL.md').fill('typed');
    await confirm(page, 'Remove own', 'Remove for good');
    await page.getByRole('link', { name: 'Add a skill' }).waitFor();
    t.equal((await w.admin.call('GET', '/v1/skills/own')).status, 404);
  });
});
