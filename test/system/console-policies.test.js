import t from 'tap';
import { button, checkPage, needsBrowser, press, shows, startBrowser, tabTo } from '../support/browser.js';
import { QUICK_STORE, startCountersign } from '../support/countersign.js';
import { answered, charges, outcomes } from '../support/outcomes.js';
import { CHARGE, GATES } from '../support/skills.js';

const card = (page, name) => page.getByRole('region', { name, exact: true });
const ready = (page, name) => button(page, name).and(page.locator('[aria-disabled=false]'));
const policiesOf = (w) => w.admin.list('/v1/approval-policies');

await t.test('auto-approval', needsBrowser(), async (t) => {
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
    await shows(t, card(page, 'Read it back'), 'each of to[] is an address at "example.com", "example.org"');
    await shows(t, card(page, 'Against past requests'), '2 of the last 2');
  });

  await t.test(
    'by keyboard, the offered line goes from trial to on, and a revoke holds the next request',
    async (t) => {
      const w = await countersign.workspace(t);
      await answered(w, 'approve', charges(1200, 3800, 6450, 29_000));
      await w.policy({ requires: 'archive', per_day: 50, per_turn: 5 });
      const page = await open(t, w, '/policies?line=charge&currency=GBP&low=8000&agent_id=billing');
      t.equal(await page.getByLabel('Each one under (GBP)').inputValue(), '80');
      await tabTo(page, page.getByLabel('Up to, in a day (GBP)'));
      await page.keyboard.type('500');
      for (const text of ['3 of the last 4 requests', '£114.50', '£79.99', 'under £80.00 by billing'])
        await shows(t, page, text);
      await page.getByLabel('Requests a turn').fill('two');
      await shows(t, page, 'Requests a turn must be a whole number');
      await page.getByLabel('Requests a turn').fill('2');
      await shows(t, page, 'up to 2 a turn, 20 a day');
      await checkPage(t, page, 'policies');
      await press(page, button(page, 'Start the trial'));
      await shows(t, page, 'In trial: it lets nothing out');

      await answered(w, 'approve', charges(2000));
      await answered(w, 'decline', charges(7000), { note: 'Not our customer' });
      await page.reload();
      await shows(t, card(page, 'Trial results'), 'would have approved 2 requests');
      await shows(t, page, 'Before you turn it on');
      await checkPage(t, page, 'policy-trial');
      t.strictSame(w.sent(), []);

      await press(page, button(page, 'Turn on'));
      await shows(t, page, 'On: requests go out');
      t.strictSame(await outcomes(await w.inTurn(), charges(8000, 7900, 99, 1)), [
        'over_max_risk',
        'sent',
        'sent',
        'over_per_turn',
      ]);
      await page.reload();
      await shows(t, page, '£79.99 of £500.00 used');
      await shows(t, page, '£420.01 left');

      await press(page, button(page, 'Revoke for good'));
      await shows(t, page, 'It decides nothing any more');
      t.strictSame(await outcomes(await w.inTurn(), charges(100)), ['no_policy']);
    },
  );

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
    t.strictSame(await condition.getByLabel('Field').locator('option').allTextContents(), ['account', 'pence']);
    await condition.getByLabel('Field').selectOption('pence');
    await condition.getByLabel('Value (GBP)').fill('50');
    await shows(t, replay, 'approved 1 that a person declined, and 3 of the last 4');
    await shows(t, replay.getByRole('listitem').first(), '<b>x</b>U+202E');
    await shows(t, replay, 'fails the test pence < 5000 (£50.00)');
    await shows(t, card(page, 'Read it back'), '£999.80');
    await checkPage(t, page, 'policy-editor');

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
    await shows(t, page, 'On: requests go out');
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
    await button(page, 'Save').click();
    await shows(t, card(page, 'Versions'), 'Version 2');
    t.hasStrict(await policiesOf(w), [{ ...terms, per_day: 7, expires_at: policy.expires_at, mode: 'on' }]);

    await page.getByRole('link', { name: 'Edit' }).click();
    await page.getByLabel('Requests a day').fill('8');
    await w.edit(policy, { mode: 'trial' });
    await button(page, 'Save').click();
    await shows(t, page.getByRole('alert'), 'has since made version 3');
    t.hasStrict(await policiesOf(w), [{ per_day: 7, mode: 'trial' }]);
  });

  await t.test('a waiting operation is accepted, an expired policy renewed, and one stopped', async (t) => {
    const w = await countersign.workspace(t);
    const policy = await w.policy({ daily_totals: { GBP: 1000 } });
    countersign.files.skills[w.skillIds.payments].gates = { ...GATES, fee: { ...CHARGE, matches: 'POST /fees' } };
    await countersign.reload();
    const fee = async (pence) => (await outcomes(await w.inTurn(), charges(pence), '/fees'))[0];
    t.not(await fee(1), 'sent');
    await outcomes(await w.inTurn(), charges(850));

    const page = await open(t, w, `/policies/${policy.id}`);
    await ready(page, 'Accept POST /fees').waitFor();
    await checkPage(t, page, 'policy-on');
    await button(page, 'Accept POST /fees').click();
    await shows(t, card(page, 'Details'), 'POST /fees');
    t.equal(await fee(2), 'sent');

    await w.admin.post(`/v1/approval-policies/${policy.id}/expire`);
    await page.reload();
    await shows(t, page, 'Expired: it lets nothing out');
    await button(page, 'Renew for 90 days').click();
    await shows(t, page, 'On: requests go out');
    t.equal(await fee(3), 'sent');
    await button(page, 'Stop').click();
    await shows(t, page, 'In trial: it lets nothing out');
    t.equal(await fee(4), 'in_trial');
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
      await ready(page, /^Save/).click();
      await shows(t, page, 'On: requests go out');
      t.strictSame((await policiesOf(w))[0].limit, limit);
    }
  });

  await t.test('bands, the roles for high risk and the ceiling are changed in place', async (t) => {
    const w = await countersign.workspace(t);
    const page = await open(t, w, '/policies');
    const bands = card(page, 'Bands');
    await shows(t, bands, '£50.00 to under £200.00');
    await button(bands, 'Change the bands for charge in GBP').click();
    await page.getByLabel('Medium risk under').fill('6000');
    await button(page, 'Save the bands').click();
    await shows(t, bands.getByRole('alert'), 'past the floor');
    await page.getByLabel('Medium risk under').fill('900');
    await button(page, 'Save the bands').click();
    await shows(t, bands, '£900.00 and over');

    await button(bands, 'Change the bands for charge in GBP').click();
    const [{ skill_id, requires, matches }] = await w.admin.list('/v1/approval-bands');
    await w.admin.put('/v1/approval-bands', { skill_id, requires, matches, bands: { low: 5000, medium: 80_000 } });
    await button(page, 'Save the bands').click();
    await shows(t, bands.getByRole('alert'), 'has changed since you opened it');
    await shows(t, bands, '£800.00 and over');

    await page.getByLabel('admin', { exact: true }).check();
    await button(page, 'Save the roles').click();
    await shows(t, page, 'High risk goes to admin.');
    await page.getByLabel('In this workspace').selectOption('none');
    await button(page, 'Save the ceiling').click();
    await shows(t, page, 'This workspace lowered it');

    countersign.files.skills[w.skillIds.payments].gates = { charge: { ...CHARGE, floor: { high: 30_000 } } };
    w.settings.auto_approve_max_risk = 'none';
    await countersign.reload();
    await page.reload();
    await shows(t, bands, 'Held at the floor');
    await shows(t, bands, '£50.00 to under £300.00');
    await shows(t, page, 'Ask whoever runs Countersign');
  });

  await t.test('a proposal is read with its evidence, then confirmed in trial or rejected', async (t) => {
    const w = await countersign.workspace(t);
    await answered(w, 'decline', charges(900));
    const policy = { selector: 'act', requires: 'charge', per_turn: 5, per_day: 100, mode: 'on' };
    const propose = () => w.admin.post('/v1/policy-proposals', { policy, why: '[Safe](/x)\u200b, honestly' });
    const [first, second] = [await propose(), await propose()];
    const page = await open(t, w, `/proposals/${first.id}`);
    for (const text of ['[Safe](/x)U+200B', 'No limit in GBP', '1 that a person declined']) await shows(t, page, text);
    await ready(page, 'Confirm in trial').waitFor();
    await checkPage(t, page, 'proposal');
    await press(page, button(page, 'Confirm in trial'));
    await page.getByRole('link', { name: 'See the policy' }).click();
    await shows(t, page, 'In trial: it lets nothing out');

    await page.goto(`/proposals/${second.id}`);
    await button(page, 'Reject').click();
    await shows(t, page, 'Rejected: no policy was made');
    t.strictSame(
      (await policiesOf(w)).map(({ status }) => status),
      ['trial'],
    );
  });

  await t.test('someone without the authority reads why, and who can, and is offered no change', async (t) => {
    const w = await countersign.workspace(t);
    const policy = await w.policy();
    const proposal = await w.admin.post('/v1/policy-proposals', {
      policy: { selector: 'act', requires: 'payout', per_turn: 1, per_day: 1 },
      why: 'Routine',
    });
    await w.admin.post('/v1/roles', { id: 'answers-only', authorities: ['approvals:answer'] });
    const page = await open(t, w, '/policies', { as: await w.person('answers-only') });
    for (const path of ['/policies', `/policies/${policy.id}`, `/proposals/${proposal.id}`, '/policies/new']) {
      await page.goto(path);
      await shows(t, page, 'None of your roles has approvals:delegate. Who can: Admin.');
      await page.locator('.loading').first().waitFor({ state: 'detached' });
      t.equal(
        await button(page, /Save|Start|Stop|Revoke|Confirm|Reject|Change/)
          .or(page.getByRole('alert'))
          .count(),
        0,
        path,
      );
    }
  });
});
