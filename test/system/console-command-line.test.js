import t from 'tap';
import { button, checkPage, needsBrowser, shows, startBrowser } from '../support/browser.js';
import { startLogin } from '../support/command-line.js';
import { QUICK_STORE, startCountersign } from '../support/countersign.js';
import { folderWith } from '../support/folders.js';

await t.test('a person signs in, reads what confirming gives, and must type the code', needsBrowser(), async (t) => {
  const countersign = await startCountersign(t, { store: QUICK_STORE });
  const { open } = await startBrowser(t, countersign);
  const w = await countersign.workspace(t);
  const person = await w.person('approver');
  const login = await startLogin(t, folderWith(), ['--control', countersign.control]);

  const page = await open(t, w, '/command-line', { as: null });
  await page.getByLabel('E-mail address').fill(person.email);
  await page.getByLabel('Password').fill(person.password);
  await button(page, 'Sign in').click();
  await shows(t, page, `will act as ${person.email} in ${w.name}`);
  await shows(t, page, 'gave you this link or a code, close this page');
  await page.goto(`/command-line?code=${login.code}`);
  const field = page.getByLabel('Code in your terminal');
  t.equal(await field.inputValue(), '', 'a link cannot fill the code in');
  await checkPage(t, page, 'command-line');

  await field.fill('BBBB-BBBB-BBBB');
  await button(page, 'Let that terminal act as me').click();
  await shows(t, page, 'is wrong, has been used or has expired');
  await field.fill(login.code.toLowerCase());
  await field.press('Enter');
  await shows(t, page, 'Your terminal is signed in');
  await checkPage(t, page, 'command-line-confirmed');
  t.match(await login.exited, { code: 0, stdout: `as ${person.email}, until` });
});
