import t from 'tap';
import { button, checkPage, needsBrowser, press, shows, startBrowser } from '../support/browser.js';
import { startCountersign } from '../support/countersign.js';
import { SLACK_VARIABLES, slackWorkspace } from '../support/slack-app.js';

await t.test('a person links and unlinks their Slack user by keyboard', needsBrowser(), async (t) => {
  const countersign = await startCountersign(t, { variables: SLACK_VARIABLES });
  const { open } = await startBrowser(t, countersign);
  const { slack, w, ask } = await slackWorkspace(t, countersign);
  const person = await w.person('approver');
  const page = await open(t, w, '/account', { as: person });
  async function start() {
    await press(page, button(page, 'Link Slack'));
    return page.getByText('/countersign link').textContent();
  }

  await slack.user({ name: 'mallory' }).send(await start());
  await shows(t, page, '@mallory');
  await press(page, button(page, 'No, cancel'));

  const command = await start();
  await checkPage(t, page, 'slack-code');
  const user = slack.user({ name: 'dana' });
  await user.send(command);
  await shows(t, page, '@dana');
  await checkPage(t, page, 'slack-confirm');
  await press(page, button(page, 'Yes, link this user'));
  await shows(t, page, 'Changing your password unlinks it');
  await checkPage(t, page, 'slack-linked');

  const asked = await ask();
  await user.click(asked.message, 'approve');
  await asked.shows(/Approved by Person/);

  await press(page, button(page, 'Unlink'));
  await press(page, button(page, 'Unlink it'));
  await button(page, 'Link Slack').waitFor();
  t.equal((await person.get('/v1/slack-link')).linked, null);
  await shows(t, await open(t, w, '/audit-log'), 'because they unlinked it');
});
