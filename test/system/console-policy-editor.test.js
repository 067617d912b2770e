import t from 'tap';
import { button, checkPage, needsBrowser, press, shows, startBrowser, tabTo } from '../support/browser.js';
import { QUICK_STORE, startCountersign } from '../support/countersign.js';
import { confirm } from '../support/dialogs.js';
import { answered, charges, outcomes } from '../support/outcomes.js';
import { card, checkPolicyPage, policiesOf, ready } from '../support/policy-pages.js';
import { shippedFiles } from '../support/ready-skills.js';

const dialog = (page) => page.getByRole('dialog');
const ON = 'On: these requests go out with nobody asked';

await t.test('the policy editor', needsBrowser(), async (t) => {
  const countersign = await startCountersign(t, { store: QUICK_STORE });
  const { open } = await startBrowser(t, countersign);

  await t.test('a repeat in a batch is pointed out, and a list is tested by its domains', async (t) => {
    const send = { requires: 'send', matches: 'POST /mcp', when: { method: 'mail' }, binds: ['to[]'] };
    const w = await countersign.workspace(t, { skills: { mail: { gates: { send } } } });
    const agent = await w.withKey();
    const mail = { method: 'mail', to: ['a@example.com', 'b@example.org'] };
    const { approvalIds } = await agent.post('/mcp', [mail, mail]);
    const approval = await open(t, w, `/approvals/${approvalIds[1]}`);
    for (const text of ['b@example.org', 'mail', 'This is copy 2']) await shows(t, card(approval, 'The request'), text);
    await checkPage(t, approval, 'approval-batch');

    const page = await open(t, w, '/policies/new?requires=send');
    await button(page, 'Add a condition').click();
    await page.getByLabel('Test', { exact: true }).selectOption('email_domain_in');
    await page.getByLabel('Domains, one a line').fill('example.com\nExample.org');
    await shows(t, card(page, 'Read it back'), 'every To is an address at example.com or example.org');
    await shows(t, card(page, 'Against past requests'), '2 of the last 2');
  });

  await t.test('the editor offers bound fields, replays as it is typed, and saves money in minor units', async (t) => {
    const w = await countersign.workspace(t);
    await answered(w, 'decline', [{ account: '<b>x</b>\u202e', pence: 4500 }], { note: 'Duplicate' });
    await answered(w, 'approve', charges(1250, 3000, 9900));
    const page = await open(t, w, '/policies/new?requires=charge&agent_id=billing');
    const replay = card(page, 'Against past requests');
    await shows(t, card(page, 'Read it back'), 'No limit in GBP');

    await tabTo(page, button(page, 'Add a condition'));
    await page.keyboard.press('Enter');
    const condition = page.getByRole('group', { name: 'Condition 1' });
    t.strictSame(await condition.getByLabel('Field', { exact: true }).locator('option').allTextContents(), [
      'Account',
      'Amount',
    ]);
    await condition.getByLabel('Field', { exact: true }).selectOption('pence');
    await condition.getByLabel('Value (GBP)').fill('50');
    await shows(t, replay, 'approved 1 that a person declined, and 3 of the last 4');
    await shows(t, replay.getByRole('listitem').first(), '<b>x</b>U+202E');
    await shows(t, replay, 'its policy requires that Amount is under £50');
    await shows(t, card(page, 'Read it back'), '£999.80');
    await shows(t, card(page, 'Read it back'), 'approved 1 that a person declined');
    await checkPolicyPage(t, page, 'policy-editor');

    await condition.getByLabel('Value (GBP)').fill('40.50');
    await shows(t, replay, '2 of the last 4 requests, and none that a person declined');
    await page.getByLabel('Total a day (GBP)').fill('12,50');
    await button(page, 'Save in trial').click();
    await page.getByRole('alert').getByRole('link', { name: 'Total a day (GBP): must be an amount' }).click();
    await page.keyboard.press('Control+A');
    await page.keyboard.type('1,250');
    await tabTo(page, page.getByLabel('In trial.'));
    await page.keyboard.press('ArrowDown');
    await press(page, button(page, 'Save and turn on'));
    await press(page, button(dialog(page), 'Turn on'));
    await shows(t, page, ON);
    t.hasStrict(await policiesOf(w), [
      { agent_id: 'billing', conditions: [{ field: 'pence', op: '<', value: 4050 }], daily_totals: { GBP: 125_000 } },
    ]);
    t.strictSame(await outcomes(await w.inTurn(), charges(4049)), ['sent']);
  });

  await t.test("an edit changes only what was touched, and never undoes someone else's", async (t) => {
    const w = await countersign.workspace(t);
    const conditions = [
      { field: 'account', op: 'in', value: ['a ', 7, true] },
      { field: 'pence', op: '>=', value: -150 },
    ];
    const terms = { conditions, sum_per_day: { field: 'pence', max: 705 }, daily_totals: { GBP: 999, JPY: 5 } };
    const policy = await w.policy(terms);
    const page = await open(t, w, `/policies/${policy.id}/edit`);
    await page.getByLabel('Requests a day').fill('7');
    await confirm(page, 'Save and turn on', 'Turn on');
    await shows(t, card(page, 'Versions'), 'Version 2');
    t.hasStrict(await policiesOf(w), [{ ...terms, per_day: 7, expires_at: policy.expires_at, mode: 'on' }]);

    await page.getByRole('link', { name: 'Edit' }).click();
    await page.getByLabel('Requests a day').fill('8');
    await w.edit(policy, { mode: 'trial' });
    await confirm(page, 'Save and turn on', 'Turn on');
    await shows(t, page.getByRole('alert'), 'has since made version 3');
    t.hasStrict(await policiesOf(w), [{ per_day: 7, mode: 'trial' }]);
  });

  await t.test("the editor keeps, changes and removes a policy's own limit", async (t) => {
    const w = await countersign.workspace(t);
    const { id } = await w.policy({ limit: { currency: 'GBP', under: 8000 } });
    for (const [before, typed, largest, limit] of [
      ['80', '12.50', '£12.49', { currency: 'GBP', under: 1250 }],
      ['12.50', '', 'No limit in GBP', null],
    ]) {
      const page = await open(t, w, `/policies/${id}/edit`);
      t.equal(await page.getByLabel('Each one under (GBP)').inputValue(), before);
      await page.getByLabel('Each one under (GBP)').fill(typed);
      await shows(t, card(page, 'Read it back'), largest);
      await confirm(page, 'Save and turn on', 'Turn on');
      await shows(t, page, ON);
      t.strictSame((await policiesOf(w))[0].limit, limit);
    }
  });

  await t.test('a risk lists what it covers before saving, and a kind of request can be left out', async (t) => {
    const w = await countersign.workspace(t);
    const page = await open(t, w, '/policies/new');
    await page.getByLabel('Choose them by').selectOption('Risk alone');
    await page.getByLabel('Highest risk').selectOption('Medium risk or lower');
    const row = (name) => card(page, 'What it covers').getByRole('listitem').filter({ hasText: name });
    await shows(t, row('Charges'), 'up to £199.99 each');
    await shows(t, row('Payouts'), 'up to €399.99 each');
    await shows(t, row('Requests to archive'), 'Covered');

    await page.getByRole('group', { name: 'Except' }).getByLabel('Charges').check();
    await shows(t, row('Charges'), 'Not covered');
    await shows(t, card(page, 'Read it back'), 'medium risk or lower by any agent, except charges, would go out');
    await checkPolicyPage(t, page, 'policy-editor-except');
    await ready(page, 'Save in trial').click();
    await confirm(page, 'Turn on', 'Turn on');
    await shows(t, page, ON);
    const agent = await w.withKey();
    t.strictSame(await outcomes(agent, charges(1)), ['no_policy']);
    t.strictSame(await outcomes(agent, [{ invoice: 'i', cents: 1 }], '/wallets/w/payouts'), ['sent']);
  });

  await t.test('the replay does not say that a person is asked where another policy decides', async (t) => {
    const w = await countersign.workspace(t);
    await answered(w, 'approve', charges(100));
    await w.policy({ agent_id: 'billing' });
    const replay = card(await open(t, w, '/policies/new?requires=charge'), 'Against past requests');
    await shows(t, replay, 'Left to another policy');
    t.notMatch(await replay.innerText(), /still ask|Asks because/);
  });

  await t.test('with the ready skills, money leads the list, and each choice is named for what it does', async (t) => {
    const skills = ['resend', 'stripe'];
    for (const id of skills) countersign.files.skills[id] = { files: shippedFiles(id, `${id}.example.com`) };
    const w = await countersign.workspace(t, { skills: {}, agent: { skills } });
    const page = await open(t, w, '/policies/new?requires=send-email');
    const covers = card(page, 'What it covers');
    await shows(t, covers, 'A person is still asked if it sets Cc, Bcc or Reply to, which no condition checks');
    await button(page, 'Add a condition').click();
    t.equal(await page.getByLabel('Field', { exact: true }).inputValue(), 'from', 'not the field of a batch');
    await button(page, 'Remove condition 1').click();
    await page.getByLabel('Kind', { exact: true }).selectOption('Refunds');
    await shows(t, covers, 'Refunds of any amount');

    await page.getByLabel('Kind', { exact: true }).selectOption('Requests to send email');
    const batch = page.getByRole('group', { name: 'Except' }).getByLabel('Batch in resend');
    await batch.check();
    await page.getByLabel('Choose them by').selectOption('Risk alone');
    await page.getByLabel('Highest risk').selectOption('Medium risk or lower');
    await shows(t, covers, /\d+ in all, \d+ of them with an amount of money/);
    t.match(await covers.getByRole('listitem').first().innerText(), 'up to £199.99 each');
    t.ok(await batch.isChecked(), 'an exception that still applies keeps its name');
    const sums = await page.getByLabel('Also limit the sum of').locator('option').allTextContents();
    t.match(sums[1], /^Amount \(Charge in stripe and \d+ more\)$/);
    await checkPolicyPage(t, page, 'policy-editor-ready-skills');
  });

  await t.test('"to, and any cc, at our domain" can be said, by the labels of the skill', async (t) => {
    const show = { 'to[]': 'Recipient', 'copy_to[]': 'Cc' };
    const mail = { requires: 'email', matches: 'POST /emails', binds: Object.keys(show), show };
    const w = await countersign.workspace(t, { skills: { mail: { gates: { mail } } } });
    const mails = [undefined, ['b@example.com'], ['b@example.org']].map((cc) => ({
      to: ['a@example.com'],
      copy_to: cc,
    }));
    await answered(w, 'approve', mails, { path: '/emails' });
    const page = await open(t, w, '/policies/new?requires=email');
    for (const [index, label] of Object.values(show).entries()) {
      await button(page, 'Add a condition').click();
      const condition = page.getByRole('group', { name: `Condition ${index + 1}` });
      await condition.getByLabel('Field', { exact: true }).selectOption({ label });
      await condition.getByLabel('Test', { exact: true }).selectOption('is an address at');
      await condition.getByLabel('Domains, one a line').fill('example.com');
    }
    const replay = card(page, 'Against past requests');
    await shows(t, replay, 'Asks because it has no Cc');
    await page.getByLabel('Only if the request has this field').last().check();
    await shows(t, replay, '2 of the last 3');
    await shows(t, card(page, 'Read it back'), 'every Cc, if there is one, is an address at example.com');
    await checkPolicyPage(t, page, 'policy-editor-optional');

    await page.getByRole('radio', { name: /^On\./ }).check();
    await confirm(page, 'Save and turn on', 'Turn on');
    await shows(t, page, ON);
    const others = mails.map((each) => ({ ...each, to: ['c@example.com'] }));
    t.strictSame(await outcomes(await w.withKey(), others, '/emails'), ['sent', 'sent', 'conditions_not_met']);
  });

  await t.test('both forms keep what was typed, and a double click makes one policy', async (t) => {
    const w = await countersign.workspace(t);
    for (const [index, [path, total, save]] of [
      ['/policies', 'Up to, in a day (GBP)', 'Start the trial'],
      ['/policies/new?requires=charge', 'Total a day (GBP)', 'Save in trial'],
    ].entries()) {
      const page = await open(t, w, path);
      await page.getByLabel('Each one under (GBP)').fill('£20');
      await page.getByLabel(total).fill('200');
      await page.getByRole('navigation', { name: 'Sections' }).getByRole('link', { name: 'People' }).click();
      await button(dialog(page), 'Stay here').click();
      await shows(t, page, 'would go out by themselves, up to 20 charges a day and £200 a day');
      await ready(page, save).dblclick();
      await card(page, 'Versions').waitFor();
      const policies = await policiesOf(w);
      t.equal(policies.length, index + 1);
      t.hasStrict(policies[0], { limit: { under: 2000 }, per_turn: 20 }, 'no hidden cap of one a turn');
    }
  });
});
