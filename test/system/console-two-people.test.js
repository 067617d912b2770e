import t from 'tap';
import { button, checkPage, needsBrowser, press, shows, startBrowser } from '../support/browser.js';
import { QUICK_STORE, startCountersign } from '../support/countersign.js';
import { confirm } from '../support/dialogs.js';
import { penceSent } from '../support/outcomes.js';
import { idOf } from '../support/triage.js';
import { withTeam, yes } from '../support/two-people.js';

const HIGH = 400_000;
const rowOf = (page, held) => page.locator(`#row-${idOf(held)}`);
const card = (page, name) => page.getByRole('region', { name });

await t.test('two people in the console', needsBrowser(), async (t) => {
  const countersign = await startCountersign(t, { store: QUICK_STORE });
  const { open } = await startBrowser(t, countersign);
  const team = async (t, routes) => {
    const people = await withTeam(t, countersign, routes);
    const members = await people.w.admin.list('/v1/people');
    const [annName, bobName] = [people.ann, people.bob].map(({ id }) => members.find((each) => each.id === id).name);
    return { ...people, annName, both: `${annName} and ${bobName}` };
  };

  await t.test('a first yes is never shown as an approval, and the second names both', async (t) => {
    const { w, ann, bob, agent, annName, both } = await team(t);
    const [small, held] = [await agent.charge(100), await agent.charge(HIGH)];
    const first = await open(t, w, `/queue/${idOf(held)}`, { as: ann });
    const second = await open(t, w, '/queue', { as: bob });
    await shows(t, rowOf(second, held), '0 of 2 approvals');
    for (const scope of [rowOf(first, held), first.locator('.pane')]) await shows(t, scope, 'customer@example.org');
    await shows(t, first, 'After your yes, it still needs another person');
    await first.getByLabel('Note').fill('Invoice checked');
    await button(first, 'Approve charge of £4,000.00').click();
    await shows(t, first.getByRole('status'), 'You said yes to charge of £4,000.00. It still needs another person.');
    await first.waitForURL(`**/queue/${idOf(small)}*`);
    await shows(t, rowOf(first, held), 'You said yes');
    t.notMatch(await rowOf(first, held).innerText(), /Approved|Needs you/);
    await checkPage(t, first, 'two-queue');
    await button(first, 'Approve charge of £1.00').click();
    await first.waitForURL(({ pathname }) => pathname === '/queue');
    t.equal((await agent.charge(HIGH)).code, 'approval_required');

    await shows(t, rowOf(second, held), '1 of 2 approvals');
    await shows(t, rowOf(second, held), 'Needs you');
    await checkPage(t, second, 'two-queue-list');
    await rowOf(second, held).click();
    await shows(t, card(second, '1 of 2 approvals'), `${annName} said yes`);
    await shows(t, second, 'Invoice checked');
    await checkPage(t, second, 'two-second');
    await second.getByLabel('Note').fill('Agreed by phone');
    await button(second, 'Approve charge').click();
    await shows(t, second, 'You approved charge of £4,000.00.');
    t.equal(await agent.tryCharge(HIGH), 'sent');

    for (const path of [`/approvals/${idOf(await agent.charge(HIGH))}`, '/approvals', `/approvals/${idOf(held)}`]) {
      await second.goto(path);
      await shows(t, second, both);
    }
    await second.goto('/record');
    await shows(t, second.getByRole('table'), both);
    await second.goto(`/record/${(await w.records())[0].id}`);
    for (const text of ['2 people said yes', 'customer@example.org', 'Invoice checked', 'Agreed by phone'])
      await shows(t, second, text);
    await checkPage(t, second, 'two-record');
  });

  await t.test('a person can take back their yes, and hears that a unit grant needs both', async (t) => {
    const { w, ann, agent, annName } = await team(t, { high: { approvers: 2 }, medium: { approvers: 2 } });
    const held = await agent.post('/wallets/w1/payouts', { invoice: 'i1', cents: HIGH });
    const page = await open(t, w, `/approvals/${idOf(held)}`, { as: ann });
    await shows(t, page, 'only if everyone who approves ticks it');
    await page.getByLabel('Note').fill('Looks right');
    await press(page, button(page, 'Approve payout'));
    await shows(t, page.locator('[role=status]:focus'), 'You said yes. It still needs another person');
    t.equal(await button(page, /^Approve/).count(), 0);
    t.equal(await page.getByLabel('Note').inputValue(), '');
    await checkPage(t, page, 'two-waiting');
    await button(page, 'Decline, and take back your yes').click();
    await shows(t, page, 'Declined: nothing was sent');
    await page.goto('/approvals?status=declined');
    await shows(t, page, `${annName} had said yes`);
  });

  await t.test('the requester, and an admin who was not asked, can only decline', async (t) => {
    const { w, ann, actingFor } = await team(t, { high: { role_ids: ['approver'], exclude_requester: true } });
    const agent = await actingFor(ann.email);
    for (const [as, pence, why] of [
      [ann, HIGH, 'You are its requester'],
      [undefined, HIGH + 1, 'High risk is put to other roles'],
    ]) {
      const held = await agent.charge(pence);
      const page = await open(t, w, `/approvals/${idOf(held)}`, { as });
      await shows(t, page, why);
      t.equal(await button(page, /^Approve/).count(), 0);
      await checkPage(t, page, as ? 'two-requester' : 'two-not-asked');
      await button(page, 'Decline').click();
      await shows(t, page, 'Declined: nothing was sent');
    }
  });

  await t.test('an escalated approval becomes answerable in a queue that is already open', async (t) => {
    const route = { role_ids: ['admin'], escalate_after_seconds: 600, escalate_to: ['approver'] };
    const { w, ann, agent, setRoute } = await team(t, { high: route });
    const held = await agent.charge(HIGH);
    const page = await open(t, w, `/queue/${idOf(held)}`, { as: ann });
    await shows(t, rowOf(page, held), 'Waits for admin');
    t.equal(await page.getByLabel('Select Charge').count(), 0);
    await setRoute('high', { ...route, escalate_after_seconds: 1 });
    await shows(t, rowOf(page, held), 'Needs you');
    await page.getByLabel('Select Charge').waitFor();
    await shows(t, page, 'It is now put to admin or approver');
  });

  await t.test('answering together leaves in the list those that need someone else', async (t) => {
    const { w, ann, bob, agent } = await team(t, { low: { approvers: 2 } });
    const [begun, fresh, mine] = [await agent.charge(101), await agent.charge(102), await agent.charge(103)];
    await yes(bob, begun);
    await yes(ann, mine);
    const page = await open(t, w, '/queue', { as: ann });
    await page.getByLabel('Select all').check();
    await shows(t, page, '1 can be approved only by someone else');
    await button(page, 'Approve 2…').click();
    await shows(t, page.getByRole('dialog'), '1 of these will still need someone else');
    await checkPage(t, page, 'two-together');
    await button(page, 'Approve 2 requests').click();
    await shows(t, page, 'You approved 1 request. You said yes to 1 request that still needs someone else.');
    await shows(t, rowOf(page, fresh), 'You said yes');
    t.equal(await rowOf(page, begun).count(), 0);
    for (const pence of [101, 102, 103]) await agent.charge(pence);
    t.strictSame(penceSent(w), [101]);
  });

  await t.test('a route is saved whole, and then a change to it or to a band only proposes', async (t) => {
    const { w, second } = await team(t, {});
    const highRoute = async () => (await w.admin.get('/v1/approval-routes')).high;
    const page = await open(t, w, '/policies');
    const routes = card(page, 'Who answers');
    await button(page, 'Change who answers high risk').click();
    await routes.getByLabel('approver', { exact: true }).check();
    await page.getByLabel('People who must say yes').selectOption('2');
    await page.getByLabel('The requester may not approve').check();
    await page.getByLabel('Escalate a request').check();
    await page.getByLabel('Escalate after').fill('24');
    await routes.getByLabel('Unit').selectOption('hours');
    await routes.getByRole('group', { name: 'Then also ask' }).getByLabel('admin').check();
    await button(page, 'Save the route').click();
    await shows(t, page.getByRole('alert'), 'Escalate after: must be under 24 hours');
    await page.getByLabel('Escalate after').fill('1.5');
    await checkPage(t, page, 'route-form');
    await button(page, 'Save the route').click();
    await shows(t, page.getByRole('dialog'), 'Changing this route again will take 2 people');
    await shows(t, page.getByRole('dialog'), 'It needs 2 besides the requester, and only 2 can answer');
    await button(page, 'Change the route').click();
    const summary = '2 people with the role approver, never the requester, and after 90 minutes also the role admin';
    await shows(t, routes, summary);
    await shows(t, routes, 'Too few people');

    await button(page, 'Change who answers high risk').click();
    await page.getByLabel('People who must say yes').selectOption('1');
    await confirm(page, 'Propose the route', 'Propose the change');
    await shows(t, routes.getByRole('alert'), 'Nothing has changed yet');
    await shows(t, routes, summary);
    t.equal((await highRoute()).approvers, 2);

    const bands = card(page, 'Risk by amount');
    await button(bands, 'Change the bands for Charges in GBP').click();
    await page.getByLabel('Medium risk under').fill('4500');
    await confirm(page, 'Save the bands', 'Change the bands');
    await shows(t, bands.getByRole('alert'), 'Nothing has changed yet');
    t.notMatch(await bands.innerText(), '4,500');
    await checkPage(t, page, 'route-proposed');

    const link = await routes.getByRole('link', { name: 'See the proposal' }).getAttribute('href');
    await second.post(`/v1/policy-proposals/${link.replace('/proposals/', '')}/confirm`);
    await routes.getByRole('alert').waitFor({ state: 'detached' });
    await shows(t, routes, 'The role approver, never the requester');
    t.match(await highRoute(), { approvers: 1, escalate_after_seconds: 5400, escalate_to: ['admin'] });
  });

  await t.test('a policy says that it will need another person, and an approver confirms it', async (t) => {
    const { w, ann, actingFor, annName } = await team(t);
    const sendAnew = async () => (await actingFor('customer@example.org')).tryCharge(HIGH);
    const author = await open(t, w, '/policies');
    await author.getByLabel('Let through').selectOption('charge GBP');
    await author.getByLabel('Each one under').fill('4500');
    await author.getByLabel('Up to, in a day').fill('9000');
    await shows(t, author, 'It takes 2 people to turn this on');
    await author.getByRole('radio', { name: /^On/ }).check();
    await confirm(author, 'Save and ask for confirmation', 'Ask for confirmation');
    await shows(t, author, 'Waiting for another person to confirm it');
    await shows(t, author, 'You already stand behind it');
    t.equal(await button(author, 'Confirm this policy').count(), 0);
    t.not(await sendAnew(), 'sent');

    const other = await open(t, w, '/queue?kind=confirmation', { as: ann });
    await other.getByRole('link', { name: 'A policy to confirm' }).click();
    await shows(t, other, 'So far: Admin');
    await shows(t, card(other, 'What it covers'), 'Not confirmed yet');
    await checkPage(t, other, 'policy-to-confirm');
    await confirm(other, 'Confirm this policy', 'Confirm it');
    await shows(t, other, 'On: these requests go out');
    t.equal(await sendAnew(), 'sent');
    await other.goto(`/record/${(await w.records())[0].id}`);
    await shows(t, card(other, 'A policy said yes'), `${annName} (${ann.email})`);

    await shows(t, author, `names of Admin and ${annName}`);
    await author.getByRole('link', { name: 'Edit' }).click();
    await shows(t, author, 'This change stops the policy until it is confirmed again');
  });

  await t.test('turning a policy on asks for confirmation, and someone who cannot give it reads who can', async (t) => {
    const { w, ann } = await team(t, { high: { role_ids: ['admin'], approvers: 2 } });
    const { id } = await w.policy({ mode: 'trial' });
    const author = await open(t, w, `/policies/${id}`);
    await button(author, 'Turn on').click();
    await shows(t, author.getByRole('dialog'), 'It takes 2 people to turn this on');
    await button(author, 'Ask for confirmation').click();
    await shows(t, author, 'It needs another person');
    await author.goto('/policies');
    await shows(t, author, 'Waits for another person');

    const other = await open(t, w, `/policies/${id}`, { as: ann });
    await confirm(other, 'Confirm this policy', 'Confirm it');
    await shows(t, other.getByRole('alert'), 'Only people with one of these roles can confirm this: admin');
  });
});
