import t from 'tap';
import { button, checkPage, needsBrowser, shows, startBrowser } from '../support/browser.js';
import { QUICK_STORE, startCountersign } from '../support/countersign.js';
import { card, checkPolicyPage, policiesOf, ready } from '../support/policy-pages.js';
import { CHARGE } from '../support/skills.js';

const MAIL = { requires: 'send-email', matches: 'POST /mail', binds: ['to', 'cc[]', 'subject'], risk: 'low' };

await t.test('suggestions in the console', needsBrowser(), async (t) => {
  const countersign = await startCountersign(t, { store: QUICK_STORE });
  const { open } = await startBrowser(t, countersign);

  const charge = async (w, pence) => (await w.inTurn()).post('/charges', { account: '<b>main</b>', pence });
  async function approveCharges(w, amounts) {
    for (const pence of amounts) await w.approve(await charge(w, pence));
  }
  async function taught(t, { withMail = false } = {}) {
    const w = await countersign.workspace(t, { skills: { shop: { gates: { charge: CHARGE, mail: MAIL } } } });
    await approveCharges(w, [1000, 1500, 2000, 2500, 3800]);
    for (const name of withMail ? 'abcdef' : '')
      await w.approve(await (await w.inTurn()).post('/mail', { to: `${name}@acme.example`, subject: name }));
    return w;
  }
  const rowOf = (page, text) => card(page, 'Suggestions').getByRole('listitem').filter({ hasText: text });

  await t.test('the overview lists them beside the weekly share, and one step accepts one in trial', async (t) => {
    const w = await taught(t, { withMail: true });
    const page = await open(t, w, '/policies');
    await shows(t, card(page, 'How often people are asked'), '11 of 11');
    await shows(t, rowOf(page, 'Charges'), 'when Account is "<b>main</b>"');
    await shows(t, rowOf(page, 'Charges'), 'At most 10 charges a day, of up to £39.99 each and £250.00 in all.');
    await shows(t, rowOf(page, 'send email'), 'It does not test Subject');
    await checkPage(t, page, 'suggestions');

    await ready(rowOf(page, 'send email'), 'Accept in trial').click();
    await shows(t, card(page, 'Policies'), 'In trial: requests by billing to send email');
    await button(rowOf(page, 'Charges'), 'Dismiss').click();
    await ready(page, 'Dismiss it').click();
    await shows(t, card(page, 'Suggestions'), 'None now');
    const [policy, ...others] = await policiesOf(w);
    t.strictSame([policy.status, others], ['trial', []]);

    await page.goto(`/policies/${policy.id}/edit?workspace=${w.name}`);
    t.equal(await page.getByLabel('Test').last().inputValue(), 'absent');
    await page.getByLabel('Test').first().selectOption('is left out');
    await shows(t, page, 'there is no To or Cc');
  });

  await t.test("the queue and an approval's offer lead to one, which is turned on there", async (t) => {
    const w = await taught(t);
    const held = await charge(w, 1200);
    const page = await open(t, w, '/queue');
    await shows(t, card(page, 'Suggested policies'), 'In the last 30 days people approved 5 charges.');
    await checkPage(t, page, 'queue-suggestion');
    await page.getByRole('link', { name: /^Charges under £40/ }).click();
    await shows(t, page, 'It would have approved 6 of the last 6 requests');
    await checkPolicyPage(t, page, 'suggestion');

    await page.goto(`/approvals/${held.approvalIds[0]}?workspace=${w.name}`);
    await page.getByRole('link', { name: 'See the suggestion' }).click();
    await button(page, 'Accept and turn on').click();
    await ready(page, /^Turn on$/).click();
    await page.waitForURL(/\/policies\/pol_/);
    t.equal((await charge(w, 1300)).status, 200);
  });

  await t.test('terms that changed while they were being read are shown again, and not accepted', async (t) => {
    const w = await taught(t);
    const page = await open(t, w, '/policies');
    const accept = ready(page, 'Accept in trial');
    await accept.waitFor();
    await approveCharges(w, [5500]);
    await accept.click();
    await shows(t, page, 'This suggestion has changed since you read it');
    await shows(t, page, 'Charges under £60');
    t.strictSame(await policiesOf(w), []);
  });

  await t.test('a change to a policy that is on shows both versions, and an approver only reads it', async (t) => {
    const w = await taught(t);
    const [{ id }] = await w.admin.list('/v1/policy-suggestions');
    await w.admin.post(`/v1/policy-suggestions/${id}/accept`, { mode: 'on' });
    await approveCharges(w, [4100, 4200, 4300]);

    const reader = await open(t, w, '/policies', { as: await w.person('approver') });
    await shows(t, reader, 'which now says: Charges under £40');
    t.equal(await card(reader, 'Suggestions').getByRole('button').count(), 0);

    const page = await open(t, w, '/policies');
    await button(page, 'Accept the change').click();
    await ready(page, 'Make the change').click();
    await shows(t, card(page, 'Policies'), 'Charges under £50');
    t.hasStrict(await policiesOf(w), [{ status: 'on', version: 2 }]);
  });
});
