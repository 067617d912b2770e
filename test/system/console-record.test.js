import { text } from 'node:stream/consumers';
import t from 'tap';
import { button, checkPage, needsBrowser, shows, startBrowser, tabTo } from '../support/browser.js';
import { QUICK_STORE, startCountersign } from '../support/countersign.js';
import { generateRecords } from '../support/history.js';
import { charges, outcomes } from '../support/outcomes.js';
import { CHARGE } from '../support/skills.js';

const link = (page, name) => page.getByRole('link', { name });
const rowsOf = (page, name = 'Records') => page.getByRole('table', { name }).locator('tbody tr');

/** Waits until a table's rows link to exactly these records, in this order. */
async function lists(t, page, records, message) {
  const expected = records.map(({ id }) => `/record/${id}`).join();
  await page.waitForFunction(
    (hrefs) =>
      [...globalThis.document.querySelectorAll('.records a')].map((a) => a.getAttribute('href')).join() === hrefs,
    expected,
  );
  t.not(records.length, 0, message);
}

await t.test('the record', needsBrowser(), async (t) => {
  const countersign = await startCountersign(t, { store: QUICK_STORE });
  const { open } = await startBrowser(t, countersign);

  async function withHistory(t) {
    const w = await countersign.workspace(t, { agents: { support: {} } });
    const [{ id: personId }] = await w.admin.list('/v1/people');
    const { id: policyId } = await w.policy();
    await generateRecords(countersign.sql, { workspace: w.name, personId, policyId, count: 120, days: 25 });
    return w;
  }

  await t.test('filters live in the address, and the list, the chart and the export follow them', async (t) => {
    const w = await withHistory(t);
    const all = await w.records();
    const page = await open(t, w, '/record');
    await lists(t, page, all.slice(0, 50), 'the newest fifty');
    await button(page, 'Show more').click();
    await lists(t, page, all.slice(0, 100), 'and the next');

    await page.getByLabel('Agent').selectOption('support');
    await page.getByLabel('Act').selectOption('charge');
    await page.getByLabel('Approved by').selectOption('A policy');
    const wanted = all.filter((r) => r.agent_id === 'support' && r.requires === 'charge' && r.via === 'policy');
    await lists(t, page, wanted, 'filtered');
    await page.reload();
    await lists(t, page, wanted, 'after a reload');
    await shows(t, page, `${wanted.length} by a policy`);

    for (const [name, heads] of [
      ['CSV', 1],
      ['JSON Lines', 0],
    ]) {
      const [download] = await Promise.all([page.waitForEvent('download'), link(page, `Export ${name}`).click()]);
      const lines = (await text(await download.createReadStream())).trim().split('\n').slice(heads);
      t.strictSame(
        lines.map((line) => /rec_\w+/.exec(line)[0]),
        wanted.map(({ id }) => id),
        name,
      );
    }

    await button(page, 'Clear filters').click();
    await lists(t, page, all.slice(0, 50), 'cleared');
    const day = all[20].at.slice(0, 10);
    await page.getByLabel('To (UTC)').fill(day);
    await page.getByLabel('From (UTC)').pressSequentially(`${day.slice(5)}${day.slice(0, 4)}`.replace('-', ''));
    const ofThatDay = all.filter(({ at }) => at.startsWith(day));
    await lists(t, page, ofThatDay, 'one day, typed a digit at a time');
    await page.getByLabel('To (UTC)').fill('2001-01-01');
    await shows(t, page.getByRole('alert'), 'The last day is before the first');
  });

  await t.test('a filter that is set before the page has drawn the last one keeps both', async (t) => {
    const page = await open(t, await withHistory(t), '/record');
    await page.getByLabel('Agent').selectOption('support');
    await page.locator('[name=requires] [value=charge]').waitFor({ state: 'attached' });
    await page.evaluate(async () => {
      const { document, location } = globalThis;
      for (const [name, value] of Object.entries({ requires: 'charge', via: 'policy' })) {
        const select = Object.assign(document.querySelector(`[name=${name}]`), { value });
        select.dispatchEvent(new Event('change', { bubbles: true }));
        // Promises let the address change, and give the page no time to draw.
        for (let turns = 0; turns < 1000 && !location.search.includes(value); turns++) await Promise.resolve();
      }
    });
    await page.waitForURL(/via=policy/);
    t.match(page.url(), /agent_id=support&requires=charge&via=policy/);
  });

  await t.test("the chart's figures are the API's, and can be read without seeing it", async (t) => {
    const w = await withHistory(t);
    const { items, total } = await w.admin.get('/v1/records/daily?agent_id=billing');
    const page = await open(t, w, '/record?agent_id=billing');
    const headlines = page.locator('.headline');
    await page.getByRole('img', { name: /^Spend in EUR by day/ }).waitFor();
    t.strictSame(await headlines.allTextContents(), [`${total.person + total.policy}`, total.money[0].display]);
    await button(page, total.money[1].display).click();
    await shows(t, page, 'Spend in GBP');
    await checkPage(t, page, 'record');

    const back = items.findIndex(({ money }) => money.some(({ currency }) => currency === 'GBP'));
    const { person, policy, money } = items[back];
    await page
      .locator('.plot > div')
      .nth(29 - back)
      .hover();
    await page.locator('.pointed').first().waitFor();
    t.strictSame(await headlines.allTextContents(), [`${person + policy}`, money.at(-1).display], 'a day pointed at');

    await tabTo(page, page.getByText('Show as a table'));
    await page.keyboard.press('Enter');
    t.strictSame(
      await rowsOf(page, 'Days with requests').locator('[data-heading="By a policy"]').allTextContents(),
      items.filter((day) => day.person + day.policy > 0).map((day) => `${day.policy}`),
    );
  });

  await t.test("a policy's yes is disputed by keyboard, which stops the policy and is in the audit log", async (t) => {
    const w = await countersign.workspace(t);
    const [agent, policy] = [await w.withKey(), await w.policy()];
    const account = '<img src=x>\u202Egnp.exe';
    await agent.post('/charges', { account, pence: 1200 });
    const page = await open(t, w, '/record', { as: await w.person('approver') });
    t.match(await rowsOf(page).textContent(), /<img src=x>U\+202Egnp\.exe.*Policyset by.*Sent£12\.00/);

    await tabTo(page, link(page, 'Charge by billing'));
    await page.keyboard.press('Enter');
    await shows(t, page, policy.summary);
    await tabTo(page, button(page, 'Dispute this record'));
    await page.keyboard.press('Enter');
    await shows(t, page.getByRole('alert'), 'must say what is wrong');
    await checkPage(t, page, 'record-of-a-policy');
    await tabTo(page, page.getByLabel('Reason'));
    await page.keyboard.type('Paid twice');
    await page.keyboard.press('Tab');
    await page.keyboard.press('Enter');
    await shows(t, page.locator(':focus'), 'is back in trial');
    await shows(t, page, 'It has since changed, to version 2.');
    t.not((await outcomes(agent, charges(1)))[0], 'sent');

    await page.goto('/record');
    await page.getByLabel('Disputed only').click();
    await shows(t, rowsOf(page), 'Disputed');
    await link(page, 'Audit log').click();
    await tabTo(page, page.locator('summary', { hasText: 'Record disputed' }));
    await page.keyboard.press('Enter');
    await shows(t, page, 'Paid twice');
    await checkPage(t, page, 'audit-log');
    await page.getByLabel('Show').selectOption('Policies');
    await page.getByText('Record disputed').waitFor({ state: 'detached' });
    await page.getByText('Policy suspended').click();
    t.match(await page.locator('summary').allTextContents(), [/^Policy suspended/, /^Policy created/]);
    await link(page, 'All changes to it').click();
    await shows(t, page, `Only changes to ${policy.id}`);
  });

  await t.test("a person's yes shows who gave it, and the request's other gates; an auditor only reads", async (t) => {
    const skills = { payments: {}, audit: { gates: { charge: { ...CHARGE, requires: 'spend' } } } };
    const w = await countersign.workspace(t, { skills });
    await w.policy();
    const [agent, [body]] = [await w.inTurn({ session_id: 'chat 7' }), charges(3400)];
    await w.approve(await agent.post('/charges', body), { note: 'Checked with Dana' });
    await agent.post('/charges', body);
    const [record] = await w.admin.list('/v1/records?via=person');

    const page = await open(t, w, `/record/${record.id}`, { as: await w.person('auditor') });
    for (const fact of ['Spend of £34.00', record.by.email, 'Checked with Dana', 'the API answered 200', 'chat 7'])
      await shows(t, page, fact);
    await lists(t, page, await w.admin.list('/v1/records?via=policy'), 'its other gate');
    await shows(t, page, 'ask someone with records:dispute');
    t.equal(await button(page, 'Dispute').count(), 0);
    await checkPage(t, page, 'record-of-a-person');
  });

  await t.test('a retry is marked, leads to its first try, and is not counted in the chart', async (t) => {
    const charge = { ...CHARGE, idempotency: 'header:Idempotency-Key' };
    const w = await countersign.workspace(t, { skills: { payments: { gates: { charge } } } });
    await w.policy();
    const agent = await w.withKey();
    const send = () => agent.post('/charges', { account: 'a', pence: 100 }, { headers: { 'Idempotency-Key': 'k' } });
    t.strictSame([(await send()).status, (await send()).status], [200, 200]);
    const [retry] = await w.records();
    const page = await open(t, w, '/record');
    await shows(t, page, /^1 by a policy/);
    await shows(t, rowsOf(page).first(), 'Retry');
    t.notMatch(await rowsOf(page).last().innerText(), 'Retry');
    await rowsOf(page).first().getByRole('link').click();
    t.equal(await link(page, 'the first try').getAttribute('href'), `/record/${retry.retry_of}`);
  });

  await t.test('an empty record says what to do, and is never shown in place of a failure', async (t) => {
    const w = await countersign.workspace(t);
    const page = await open(t, w, '/record');
    await shows(t, page, 'Nothing has been let out yet');
    await page.route('**/v1/records?*', (route) => route.abort());
    await page.getByLabel('Approved by').selectOption('A person');
    await shows(t, page.getByRole('alert'), 'Not connected');
    t.equal(await page.locator('.empty').count(), 0);
    await page.goto('/record/rec_none');
    await shows(t, page.getByRole('alert'), 'This cannot be shown');
  });
});
