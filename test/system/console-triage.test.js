import t from 'tap';
import { button, checkPage, needsBrowser, press, shows, startBrowser } from '../support/browser.js';
import { QUICK_STORE, startCountersign } from '../support/countersign.js';
import { BUSY, charge, idOf, sendApproved, transfer } from '../support/triage.js';

const rowsOf = (page) => page.locator('.items .item');
const paneOf = (page, name) => page.getByRole('region', { name, exact: true });

/** Waits until the rows have these amounts, in this order. */
async function lists(t, page, amounts) {
  await page.waitForFunction(
    (wanted) =>
      [...globalThis.document.querySelectorAll('.item[href^="/queue"] .amount')].map((e) => e.textContent).join() ===
      wanted,
    amounts.join(),
  );
  t.pass(`lists ${amounts.join(', ')}`);
}

/** Presses Enter on the focused button, once it takes a press. */
async function confirmFocused(page) {
  await page.locator('button:focus:not([aria-disabled=true])').waitFor();
  await page.keyboard.press('Enter');
}

await t.test('triage', needsBrowser(), async (t) => {
  const settings = { limits: { open_approvals_per_agent: 200 } };
  const countersign = await startCountersign(t, { store: QUICK_STORE, settings });
  const { open } = await startBrowser(t, countersign);

  async function setUp(t) {
    const w = await countersign.workspace(t, BUSY);
    return { w, agent: await w.withKey(), waiting: async () => (await w.admin.get('/v1/queue')).total };
  }

  await t.test('sixty ordinary approvals take five clicks, and those that need attention are left', async (t) => {
    const { w, agent, waiting } = await setUp(t);
    for (let n = 1; n <= 20; n++) {
      await charge(agent, 100 * n);
      await transfer(agent, { dest: `Supplier ${n}`, pence: 1000, memo: `Invoice ${n}` });
      await agent.post('/emails', { to: [`ann${n}@example.com`, 'bo@example.com'], subject: `Order ${n}` });
    }
    await charge(agent, 90_000);
    await charge(agent, 77, 'acct_77', { on_behalf_of: 'acct_9' });
    const page = await open(t, w, '/queue', { as: await w.person('approver') });
    await shows(t, page, '62 waiting');
    t.match(await rowsOf(page).filter({ hasText: 'Supplier 20' }).innerText(), /Transfer\s+£10.00.*billing.*ago|now/s);
    t.match(await rowsOf(page).filter({ hasText: 'ann20@' }).innerText(), 'bo@example.com');

    for (const act of ['Charge', 'Transfer', 'Email']) await page.getByLabel(`Select all: ${act}, by billing`).check();
    await shows(t, page, '2 can be approved only by opening each');
    await button(page, 'Approve 60…').click();
    const dialog = page.getByRole('alertdialog').or(page.getByRole('dialog'));
    await shows(t, dialog, /In total: .*£210.00 \(charge\).*£200.00 \(transfer\)/);
    t.equal(await dialog.getByRole('listitem').count(), 60);
    await shows(t, dialog, 'Invoice 20');
    t.equal(await waiting(), 62, 'nothing is answered before the confirmation');
    await button(dialog, 'Approve 60 requests').click();

    await shows(t, page, 'You approved 60 requests.');
    await lists(t, page, ['£0.77', '£900.00']);
    t.strictSame([(await charge(agent, 2000)).status, (await charge(agent, 90_000)).status], [200, 403]);
  });

  await t.test('a row that is pushed off the page stays open, and one answered elsewhere is closed', async (t) => {
    const { w, agent } = await setUp(t);
    const held = [];
    for (let pence = 1; pence <= 100; pence++) held.push(await charge(agent, pence));
    const page = await open(t, w, '/queue');
    await shows(t, page, '100 waiting');
    for (const pence of [101, 102, 103]) await charge(agent, pence);
    await button(page, 'Show 3 new').waitFor();
    await w.decline(held[0]);
    await shows(t, rowsOf(page).filter({ hasText: '£0.01' }), 'Closed');
    t.equal(await page.getByText('Closed').count(), 1);
    await shows(t, page, '102 waiting');

    await rowsOf(page).first().click();
    const approve = button(page, 'Approve charge');
    await approve.and(page.locator('[aria-disabled=false]')).waitFor();
    const afterScrolling = await approve.evaluate(async (element) => {
      globalThis.scrollBy(0, 900);
      for (let frame = 0; frame < 4; frame++) await new Promise(globalThis.requestAnimationFrame);
      return element.ariaDisabled;
    });
    t.equal(afterScrolling, 'false', 'scrolling does not make the button ignore a press');

    await button(page, 'Show 3 new').click();
    await button(page, 'Next page').click();
    await lists(t, page, ['£0.03', '£0.02']);
  });

  await t.test('order, search and filters are kept in the URL', async (t) => {
    const { w, agent } = await setUp(t);
    await charge(agent, 500);
    await transfer(agent, { dest: 'Acme & Sons', pence: 30_000 });
    await charge(await w.withKey('support'), 900);
    const page = await open(t, w, '/queue');
    await lists(t, page, ['£9.00', '£300.00', '£5.00']);
    await page.getByLabel('Order').selectOption('Largest');
    await lists(t, page, ['£300.00', '£9.00', '£5.00']);
    await page.getByLabel('Agent', { exact: true }).selectOption('billing');
    await lists(t, page, ['£300.00', '£5.00']);
    await page.keyboard.press('Escape');
    await page.keyboard.press('/');
    await page.keyboard.type('acme & s');
    await lists(t, page, ['£300.00']);

    await page.reload();
    await shows(t, page, '1 of 3 waiting');
    t.equal(await page.getByLabel('Search').inputValue(), 'acme & s');
    await rowsOf(page).click();
    await paneOf(page, 'Transfer of £300.00').waitFor();
    t.hasStrict(Object.fromEntries(new URL(page.url()).searchParams), { sort: 'largest', agent_id: 'billing' });

    await page.getByLabel('Search').fill('nobody');
    await button(page, 'Show everything').click();
    await lists(t, page, ['£9.00', '£300.00', '£5.00']);
  });

  await t.test("a group's heading says how many requests its total leaves out", async (t) => {
    const { w, agent } = await setUp(t);
    await charge(agent, 500);
    await agent.post('/charges', { account: 'acct_1' });
    await transfer(agent, { dest: 'Acme', pence: 700 });
    const page = await open(t, w, '/queue');
    const summaryOf = (act) => paneOf(page, `${act}, by billing`).locator('header .muted').innerText();
    t.equal(await summaryOf('Charge'), '2 waiting · £5.00\n1 amount not counted');
    t.equal(await summaryOf('Transfer'), '1 waiting · £7.00');
    await checkPage(t, page, 'queue-unread-amount');
    await page.setViewportSize({ width: 375, height: 740 });
    const heights = await page.locator('.group > header').evaluateAll((all) => all.map((each) => each.offsetHeight));
    t.equal(heights[0], heights[1], 'the words take no more room, so no row moves when they appear');

    await page.getByLabel('Select all: Charge, by billing').check();
    await button(page, 'Decline 2…').click();
    await shows(
      t,
      page.getByRole('dialog').or(page.getByRole('alertdialog')),
      '£5.00 (charge), not counting 1 unreadable amount',
    );

    for (let pence = 1; pence <= 100; pence++) await charge(agent, pence);
    await page.reload();
    t.equal(await summaryOf('Charge'), '102 waiting · £55.50\n1 amount not counted', 'though it is on the next page');
  });

  await t.test('the keyboard reads, answers and moves on, and no single key approves', async (t) => {
    const { w, agent, waiting } = await setUp(t);
    const held = [];
    for (const pence of [100, 200, 300, 400, 500]) held.push(await charge(agent, pence));
    const page = await open(t, w, '/queue?sort=oldest');
    const keys = async (...names) => {
      for (const name of names) await page.keyboard.press(name);
    };
    const reads = (amount) => button(paneOf(page, `Charge of ${amount}`), 'Approve').waitFor();
    await shows(t, page, '5 waiting');
    await keys('j');
    await reads('£1.00');
    const [row, pane] = [await rowsOf(page).first().boundingBox(), await page.locator('.pane').boundingBox()];
    t.ok(row.x + row.width <= pane.x, 'the approval is beside the list');
    await checkPage(t, page, 'triage-reading');

    await keys('Enter', 'a', 'a');
    t.equal(await waiting(), 5);
    await confirmFocused(page);
    await reads('£2.00');
    await shows(t, page, 'You approved charge of £1.00. This is the next one.');
    await keys('Enter', 'n');
    await page.keyboard.type('a bad day');
    await keys('Escape', 'd');
    await confirmFocused(page);
    await reads('£3.00');
    t.hasStrict(await w.approvalOf(held[1]), { status: 'declined', note: 'a bad day' });

    await keys('j');
    await reads('£4.00');
    await keys('x', 'k');
    await reads('£3.00');
    await keys('x', 'Shift+D');
    await press(page, button(page, 'Decline 2 requests'));
    await shows(t, page.locator(':focus'), 'You declined 2 requests.');
    const statuses = await Promise.all(held.map(async (each) => (await w.approvalOf(each)).status));
    t.strictSame(statuses, ['approved', 'declined', 'declined', 'declined', 'open']);
  });

  await t.test('moving to another approval asks before it drops a note', async (t) => {
    const { w, agent } = await setUp(t);
    await charge(agent, 100);
    const page = await open(t, w, `/queue/${idOf(await charge(agent, 200))}`);
    await page.getByLabel('Note').fill('Ask finance first');
    await page.getByRole('link', { name: 'Next' }).click();
    await button(page, /Cancel|Stay|Keep/).click();
    t.equal(await page.getByLabel('Note').inputValue(), 'Ask finance first');
  });

  await t.test('an approval tells of a repeat, a decline with its note, and whether the payee is new', async (t) => {
    const { w, agent } = await setUp(t);
    await sendApproved(w, () => transfer(agent, { dest: 'Acme', pence: 4200 }, 'one'));
    await w.decline(await transfer(agent, { dest: 'Mallory', pence: 900 }), { note: 'Not a supplier.\nAsk Sam.' });
    await transfer(agent, { dest: 'Acme', pence: 4200 }, 'two');
    await transfer(agent, { dest: 'Mallory', pence: 899 });
    const page = await open(t, w, '/queue');

    await rowsOf(page).filter({ hasText: 'Repeat' }).filter({ hasText: 'Acme' }).click();
    await shows(t, page, 'The same request was just sent');
    await shows(t, page, 'Paid before');
    await rowsOf(page).filter({ hasText: 'Like one just declined' }).click();
    const pane = paneOf(page, 'Transfer of £8.99');
    for (const text of ['A like request was just declined', /Not a supplier.\s*Ask Sam./, 'New payee'])
      await shows(t, pane, text);
    await checkPage(t, page, 'triage-declined');
  });

  await t.test("the API's refusal does not look like success, and a skill's prose is formatted", async (t) => {
    const gates = BUSY.skills.payments.gates;
    const w = await countersign.workspace(t, {
      skills: { payments: { gates, prose: '# Charge\n\nIt is **final**.' } },
    });
    const agent = await w.withKey();
    w.upstream.respond = (_request, response) => response.writeHead(402).end();
    const held = await charge(agent, 100);
    const page = await open(t, w, `/approvals/${idOf(held)}`);
    t.equal(await page.locator('main strong', { hasText: 'final' }).textContent(), 'final');
    await button(page, 'Approve').click();
    await shows(t, page, 'Approved, not sent yet');
    await charge(agent, 100);
    await shows(t, page.locator('.notice.bad'), '402 Payment Required');
    t.equal(await page.locator('.notice.good').count(), 0);
    await checkPage(t, page, 'triage-refused');
  });

  await t.test('a refusal reaches the approver who has moved on, and no row moves when its facts change', async (t) => {
    const { w, agent } = await setUp(t);
    for (const pence of [100, 200, 300]) await charge(agent, pence, 'one');
    const page = await open(t, w, '/queue');
    await page.getByLabel('Select Charge £3.00').check();
    await page.getByLabel('Select Charge £2.00').check();
    await button(page, 'Approve 2…').click();
    await button(page, 'Approve 2 requests').click();
    await lists(t, page, ['£1.00']);

    await charge(agent, 300, 'one');
    await button(page, 'Refresh the list').waitFor();
    await shows(t, rowsOf(page), 'New customer');
    w.upstream.respond = (_request, response) => response.writeHead(402).end();
    await charge(agent, 200, 'one');
    await shows(t, page.locator('.notice.bad'), 'Charge of £2.00. Refused: the API answered 402');
    await page.getByRole('link', { name: 'Past approvals' }).click();
    await shows(t, page.getByRole('row', { name: '£2.00' }), 'Refused');
  });

  await t.test('an answer from another device is shown as a conflict, alone and together', async (t) => {
    const { w, agent, waiting } = await setUp(t);
    const held = [await charge(agent, 100), await charge(agent, 200), await charge(agent, 300)];
    const page = await open(t, w, `/queue/${idOf(held[2])}`);
    const overtakeWith = (refusal) =>
      page.route('**/answer', (route) => w.decline(refusal).then(() => route.continue()), { times: 1 });

    await overtakeWith(held[2]);
    await page.getByLabel('Note').fill('Looks fine');
    await button(page, 'Approve charge of £3.00').click();
    await shows(t, page, 'That was not done');
    await shows(t, page.locator('.notice', { hasText: 'your note was not saved' }), 'Looks fine');
    await shows(t, paneOf(page, 'Charge of £3.00'), 'Declined: nothing was sent');

    await page.getByLabel('Select all').check();
    await checkPage(t, page, 'triage-selected');
    await button(page, 'Approve 2…').click();
    await shows(t, page, 'In total: £3.00');
    await checkPage(t, page, 'triage-together');
    await overtakeWith(held[1]);
    await button(page, 'Approve 2 requests').click();
    await shows(t, page, 'Nothing was answered');
    t.equal(await waiting(), 1);
  });
});
