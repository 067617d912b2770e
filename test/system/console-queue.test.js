import t from 'tap';
import { apiClient } from '../support/api.js';
import { button, checkPage, needsBrowser, shows, startBrowser, tabTo } from '../support/browser.js';
import { QUICK_STORE, startCountersign } from '../support/countersign.js';
import { FORM_DATA, formData } from '../support/multipart.js';
import { cardEvent, SAMPLE } from '../support/rules.js';

const charge = (pence, account = 'acct_1') => ({ account, pence });
const linkOf = (refusal) => `/approvals/${refusal.approvalIds[0]}`;

await t.test('the queue', needsBrowser(), async (t) => {
  const countersign = await startCountersign(t, { store: QUICK_STORE });
  const { open } = await startBrowser(t, countersign);

  await t.test("a refusal's link survives signing in; approving by keyboard lets the retry out", async (t) => {
    const w = await countersign.workspace(t);
    const [agent, approver] = [await w.withKey(), await w.person('approver')];
    const held = await agent.post('/charges', charge(12_000));
    const page = await open(t, w, new URL(held.json.error.approvals[0].url).pathname, { as: null });

    await page.getByLabel('E-mail address').fill(approver.email);
    await page.getByLabel('Password').fill('not the password');
    await page.keyboard.press('Enter');
    await shows(t, page.getByRole('alert'), 'the password is wrong');
    await checkPage(t, page, 'sign-in');
    await page.getByLabel('Password').fill(approver.password);
    await page.keyboard.press('Enter');

    const approve = button(page, 'Approve charge of £120.00');
    await approve.and(page.locator('[aria-disabled=false]')).waitFor();
    t.equal(await page.locator('button:focus').count(), 0, 'no button has the first focus');
    await shows(t, page, 'What it does.');
    await checkPage(t, page, 'approval');
    await tabTo(page, approve);
    await approve.and(page.locator('[aria-disabled=false]')).waitFor();
    await page.keyboard.press('Enter');
    await shows(t, page, 'Approved, not sent yet');

    t.equal((await agent.post('/charges', charge(12_000))).status, 200);
    await shows(t, page, 'Sent: the API answered 200 OK');
    t.match(await w.records(), [{ by: { id: approver.id } }]);
  });

  await t.test('an upload shows its recipient, and each of its files as text', async (t) => {
    const binds = ['to', 'scan[].name', 'scan[].type', 'scan[].size', 'scan[].sha256'];
    const send = {
      requires: 'send',
      matches: 'POST /scans',
      body: 'multipart',
      binds,
      show: { to: 'To', 'scan[].name': 'Scans' },
    };
    const whole = { requires: 'keep', matches: 'POST /whole', body: 'multipart', binds: ['to', 'scan[]'] };
    const w = await countersign.workspace(t, { skills: { api: { gates: { send, whole } } } });
    const body = formData([
      ['scan', 'x'.repeat(12_345), 'March.pdf'],
      ['scan', 'y', '<b>April.png', 'image/png'],
      ['to', 'ann@example.com'],
    ]);
    const agent = await w.withKey();
    const pageFor = async (path) => open(t, w, linkOf(await agent.post(path, body, { headers: FORM_DATA })));
    const pages = [await pageFor('/scans'), await pageFor('/whole')];
    for (const page of pages) {
      await shows(t, page, 'ann@example.com');
      t.match(await page.locator('.files li').allInnerTexts(), [
        /^March.pdf 12,345 bytes, application\/pdf\s+SHA-256 \w{64}$/,
        /^<b>April.png 1 byte, image\/png/,
      ]);
    }
    await checkPage(t, pages[0], 'approval-files');
  });

  await t.test('of two people who answer at once, the loser sees who won', async (t) => {
    const w = await countersign.workspace(t);
    const agent = await w.withKey();
    const held = await agent.post('/charges', charge(100));
    const people = [await w.person('approver'), await w.person('approver')];
    const [winner, loser] = await Promise.all(people.map((as) => open(t, w, linkOf(held), { as })));

    // The loser's answer is on its way while the winner's arrives.
    await loser.route('**/answer', async (route) => {
      await winner.getByLabel('Note').fill('Wrong customer');
      await button(winner, 'Decline').click();
      await winner.getByText('Declined: nothing was sent').waitFor();
      await route.continue();
    });
    await button(loser, 'Approve').click();
    await shows(t, loser, 'That was not done');
    await shows(t, loser, `Declined by ${(await w.approvalOf(held)).answered_by.name}`);
    t.has((await agent.post('/charges', charge(100))).json.error, {
      code: 'approval_declined',
      note: 'Wrong customer',
    });
  });

  await t.test('someone who cannot answer reads why, and who can', async (t) => {
    const w = await countersign.workspace(t);
    const held = await (await w.withKey()).post('/charges', charge(90_000));
    await w.admin.put('/v1/approval-routes/high', { role_ids: ['admin'] });
    for (const [role, why] of Object.entries({
      auditor: 'None of your roles',
      approver: 'High risk is put to other',
    })) {
      const page = await open(t, w, linkOf(held), { as: await w.person(role) });
      await shows(t, page, new RegExp(`${why}.* waiting for admin: Admin`));
      t.equal(await button(page, /Approve|Decline/).count(), 0);
    }
  });

  await t.test("an agent's values stay text, whole and exact, and the unit grant starts unticked", async (t) => {
    const w = await countersign.workspace(t);
    const long = `${'a'.repeat(300)}@example.com`;
    const body = `{"invoice":"<img src=x>[pay](/x) \\u202egpj.exe","cents":9007199254740993,"bcc":"${long}"}`;
    const held = await (await w.withKey()).post('/wallets/w1/payouts', body);
    const page = await open(t, w, linkOf(held));
    for (const text of ['<img src=x>[pay](/x) U+202Egpj.exe', '9007199254740993', long, 'Undeclared'])
      await shows(t, page, text);
    t.equal(await page.locator('main img').count(), 0);
    await checkPage(t, page, 'approval-hostile');

    const unit = page.getByLabel('further requests for this invoice');
    t.notOk(await unit.isChecked());
    await unit.check();
    await button(page, 'Approve payout').click();
    await shows(t, page, 'with further requests for this invoice');
  });

  await t.test("a unit grant's limit is typed in whole units, and cannot be below the amount shown", async (t) => {
    const w = await countersign.workspace(t);
    const agent = await w.withKey();
    const payout = (cents) => agent.post('/wallets/w1/payouts', { invoice: 'i1', cents });
    const page = await open(t, w, linkOf(await payout(20_000)));
    await page.getByLabel('further requests for this invoice').check();
    for (const [typed, shown] of [
      ['12,50', 'must be an amount'],
      ['199', "must be at least this request's amount, €200.00"],
      ['250.50', 'each up to €250.50 (0 of 10 used)'],
    ]) {
      await page.getByLabel('Limit for each request, in EUR').fill(typed);
      await button(page, 'Approve payout').click();
      await shows(t, page, shown);
    }
    t.strictSame([(await payout(25_050)).status, (await payout(25_051)).status], [200, 403]);
  });

  await t.test('a right-to-left item leaves its list in order, and the record shows what was undeclared', async (t) => {
    const w = await countersign.workspace(t);
    const agent = await w.withKey();
    const body = { account: 'a', pence: 100, to: ['שרה', 'דוד', 'bob'] };
    const held = await agent.post('/charges', body);
    const page = await open(t, w, linkOf(held));
    const leftOf = async (name) => (await page.getByText(`"${name}"`, { exact: true }).boundingBox()).x;
    const [first, second, third] = await Promise.all(body.to.map(leftOf));
    t.ok(first < second && second < third, 'drawn in the order sent');

    await w.admin.post(`/v1/approvals/${held.approvalIds[0]}/answer`, { decision: 'approve', note: 'ok\u202e' });
    await shows(t, page, 'Note: okU+202E');
    t.equal((await agent.post('/charges', body)).status, 200);
    await page.getByRole('link', { name: 'See the record' }).click();
    await shows(t, page.getByRole('region', { name: 'A person said yes' }), 'bob');
  });

  await t.test(
    'new items wait behind a button, answered ones keep their place, and offline is not empty',
    async (t) => {
      const w = await countersign.workspace(t);
      const agent = await w.withKey();
      const page = await open(t, w, '/');
      await shows(t, page, 'Nothing is waiting');
      await page.context().setOffline(true);
      await shows(t, page, 'Requests may be waiting');
      t.equal(await page.getByText('Nothing is waiting').count(), 0);
      await page.context().setOffline(false);

      const first = await agent.post('/charges', charge(12_000));
      const row = page.getByRole('link', { name: '£120.00' });
      t.equal(await row.locator('strong').textContent(), 'Charge');
      const place = await row.boundingBox();
      await w.admin.post('/v1/rule-bundles', SAMPLE);
      await w.admin.post(
        '/v1/events',
        cardEvent({ vendor: 'Singapore Airlines', amount: 402_950, currency: 'SGD', mcc: 4511 }),
      );
      await w.admin.post('/v1/policy-proposals', {
        policy: { selector: 'act', requires: 'charge', per_turn: 1, per_day: 1 },
        why: 'x',
      });
      await agent.post('/charges', charge(900));
      await w.decline(first);
      await button(page, 'Show 3 new').waitFor();
      await shows(t, row, 'Closed');
      t.strictSame(await row.boundingBox(), place);

      await button(page, 'Show 3 new').click();
      await shows(t, page, 'Singapore Airlines');
      await checkPage(t, page, 'queue');
      await page.goto('/approvals?status=declined');
      await shows(t, page, 'Charge of £120.00');
      await checkPage(t, page, 'past-approvals');
    },
  );

  await t.test('an answer given offline, or in the moment that a button appears, is never made', async (t) => {
    const w = await countersign.workspace(t);
    const held = await (await w.withKey()).post('/charges', charge(100));
    const page = await open(t, w, '/queue');
    await page.getByRole('link', { name: '£1.00' }).evaluate(async (link) => {
      const { ownerDocument: document } = link;
      link.click();
      while (!document.querySelector('.answers .primary')) await new Promise((resolve) => setTimeout(resolve));
      document.querySelector('.answers .primary').click();
    });
    await page.context().setOffline(true);
    await shows(t, page, 'Not connected');
    await button(page, 'Approve').click();
    await shows(t, page, 'This may not have been done');
    await page.context().setOffline(false);
    await page.getByText('Not connected').first().waitFor({ state: 'detached' });
    t.equal((await w.approvalOf(held)).status, 'open');
  });

  await t.test('the third approval of an act brings the offer', async (t) => {
    const w = await countersign.workspace(t);
    const agent = await w.withKey();
    for (const pence of [1000, 2000]) await w.approve(await agent.post('/charges', charge(pence)));
    const page = await open(t, w, linkOf(await agent.post('/charges', charge(3850))));
    await button(page, 'Approve').click();
    await shows(t, page, 'all under £40.00');
    t.match(
      await page.getByRole('link', { name: 'Set up a policy' }).getAttribute('href'),
      'line=charge&currency=GBP&low=5000',
    );
  });

  await t.test('an invitation is accepted in the browser, and signing in leads nowhere else', async (t) => {
    const w = await countersign.workspace(t);
    const person = { email: 'new@example.com', name: 'Newcomer', role_ids: ['approver'] };
    const { invitation_url } = await w.admin.post('/v1/people', person);
    const page = await open(t, w, invitation_url, { as: null });
    await page.getByLabel('Choose a password').fill('short');
    await button(page, 'Join').click();
    await page.getByRole('link', { name: 'Choose a password: must have at least' }).click();
    await checkPage(t, page, 'invitation');
    await page.keyboard.type(' no longer');
    await page.keyboard.press('Enter');
    await button(page, 'Sign out').click();

    await page.getByRole('heading', { name: 'Sign in' }).waitFor();
    await page.goto('/sign-in?next=/.//localhost:1/');
    await page.getByLabel('E-mail address').fill(person.email);
    await page.getByLabel('Password').fill('short no longer');
    await page.keyboard.press('Enter');
    await shows(t, page, 'Page not found');
    t.equal(new URL(page.url()).origin, countersign.control);

    for (const next of ['x:http://localhost:1/', 'x:javascript:void(0)']) {
      await button(page, 'Sign out').click();
      await page.getByRole('heading', { name: 'Sign in' }).waitFor();
      await page.goto(`/sign-in?next=${encodeURIComponent(next)}`);
      await page.getByLabel('E-mail address').fill(person.email);
      await page.getByLabel('Password').fill('short no longer');
      await page.keyboard.press('Enter');
      await page.waitForURL('**/queue*');
      t.equal(new URL(page.url()).origin, countersign.control, next);
    }
  });

  await t.test("an unlisted write is described in words, which the agent's own keys cannot borrow", async (t) => {
    const w = await countersign.workspace(t, { skills: { payments: { unlisted: 'ask' } } });
    const held = await (await w.withKey()).post('/other', { 'body:bytes': 1 });
    const page = await open(t, w, linkOf(held));
    await shows(t, page, 'does not say what this does');
    const text = await page.getByRole('main').innerText();
    t.match(text, /"body:bytes" Undeclared\s+1\n/);
    t.match(text, /The body’s size, in bytes Undeclared\s+16\n/);
    t.notMatch(text, /body:type|ANY/);
  });

  await t.test('pages come with a strict policy, and cannot be framed', async (t) => {
    const { status, headers } = await apiClient(countersign.control).call('GET', '/record', undefined, {
      accept: 'text/html',
    });
    t.equal(status, 200);
    t.match(headers['content-security-policy'], /default-src 'none'; script-src 'self';.*frame-ancestors 'none'/);
  });
});
