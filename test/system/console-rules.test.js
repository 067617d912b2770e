import t from 'tap';
import { button, checkPage, needsBrowser, press, shows, startBrowser, tabTo } from '../support/browser.js';
import { QUICK_STORE, startCountersign } from '../support/countersign.js';
import { confirm } from '../support/dialogs.js';
import { cardEvent, SAMPLE, SAMPLE_FILE } from '../support/rules.js';
import { startUpstream } from '../support/upstream.js';

const FLIGHT = { vendor: 'Singapore Airlines', amount: 402_950, currency: 'SGD', mcc: 4511, country: 'SG' };
const card = (page, name) => page.getByRole('region', { name });
const openRule = (page) => page.locator('details[open]').last();

async function type(page, locator, text) {
  await tabTo(page, locator);
  await page.keyboard.press('ControlOrMeta+A');
  await page.keyboard.type(text);
}

await t.test('spend rules in the console', needsBrowser(), async (t) => {
  const countersign = await startCountersign(t, { store: QUICK_STORE });
  const { open } = await startBrowser(t, countersign);

  async function withRules(t, ...events) {
    const w = await countersign.workspace(t);
    const bundle = await w.admin.post('/v1/rule-bundles', SAMPLE);
    const { items } = await w.admin.post('/v1/events', events.map(cardEvent));
    return { w, bundle, decisions: items };
  }

  await t.test('by keyboard, a cap is raised, run over past events and published', async (t) => {
    const { w, bundle, decisions } = await withRules(t, FLIGHT, { ...FLIGHT, vendor: 'Qantas', kind: 'bill' }, {});
    await w.admin.post(`/v1/decisions/${decisions[1].id}/review`, { mark: 'violation' });
    const page = await open(t, w, '/rules');
    await shows(t, page, 'Flags a payment over $200.00 for restaurants (5812), bars (5813)');
    await shows(t, page, 'Denies any payment to North Korea (KP), Iran (IR), Syria (SY) or Cuba (CU).');
    await checkPage(t, page, 'rules');

    await press(page, page.getByRole('link', { name: 'Edit rules' }));
    await shows(t, page, 'No model is configured');
    await press(page, page.locator('summary', { hasText: 'Limit on one travel booking' }));
    await type(page, openRule(page).getByLabel('Amount'), '3,500.50');
    await type(page, page.getByLabel('New version'), 'summer');
    t.equal(await button(page, 'Publish').count(), 0, 'not before it has been run');
    await press(page, button(page, 'Run over past events'));
    await shows(t, card(page, 'What changes'), 'Flags a payment over $3,500.50');
    await shows(t, page, '2 of the newest 3 events');
    await shows(t, page, 'It would have allowed 1 payment marked as a violation');
    t.match(await page.locator('tbody tr').allInnerTexts(), [/Qantas/, /no longer fire: Limit on one travel booking/]);
    await checkPage(t, page, 'rules-editor');

    await press(page, button(page, 'Publish version summer'));
    await press(page, button(page, 'Put it in force'));
    await shows(t, card(page, 'Version summer'), 'In force');
    const { rules, usd_per_unit } = await w.admin.get('/v1/rule-bundles/summer');
    t.strictSame(rules, bundle.rules.with(1, { ...bundle.rules[1], amount: 350_050 }), 'and nothing else changed');
    t.strictSame(usd_per_unit, bundle.usd_per_unit);

    await page.getByRole('link', { name: '2026.05' }).click();
    await shows(t, page, 'This version is not in force');
    await page.getByRole('link', { name: 'Start from this version' }).click();
    await shows(t, page, 'Flags a payment over $2,000.00');
  });

  await t.test('a first bundle: each mistake is named and linked, and what was typed stays', async (t) => {
    const w = await countersign.workspace(t);
    const page = await open(t, w, '/rules');
    await page.getByRole('link', { name: 'Write the first rules' }).click();
    await button(page, 'Add rule').click();
    await openRule(page).getByLabel('Amount').fill('12,50');
    await openRule(page).getByLabel('Currency').fill('iqd');
    await page.getByLabel('New version').fill('first');
    const refusedFor = async (text) => {
      await button(page, 'Run over past events').click();
      await shows(t, page.getByRole('alert'), text);
    };

    await page.locator('summary').click();
    await refusedFor(/Amount: must be an amount.*"amount-cap"/);
    await page.getByRole('alert').getByRole('link').click();
    t.equal(await page.locator(':focus').inputValue(), '12,50', 'the link leads into the rule, which was closed');
    await page.locator(':focus').fill('12.5');
    await refusedFor('IQD has no rate under "Exchange rates"');
    await checkPage(t, page, 'rules-editor-error');
    await page.getByLabel('Exchange rates').fill('iqd 0.00076\nIQD 1');
    await refusedFor('IQD is there twice');
    await page.getByLabel('Exchange rates').fill('\niqd: 0.00076\n');

    await button(page, 'Run over past events').click();
    await button(page, 'Publish').waitFor();
    await page.getByLabel('Kind of rule').selectOption('Blocked countries');
    await button(page, 'Add rule').click();
    t.equal(await button(page, 'Publish').count(), 0, 'an edit takes the run away');
    await openRule(page).getByLabel('Countries').fill('ir, prk');
    await button(page, 'Run over past events').click();
    await shows(t, page, 'Denies any payment to Iran (IR) or North Korea (KP).');

    await confirm(page, 'Publish', 'Put it in force');
    await shows(t, card(page, 'Version first'), 'In force');
    t.match((await w.admin.get('/v1/rule-bundles/first')).rules, [
      { amount: 12_500, currency: 'IQD' },
      { countries: ['IR', 'KP'] },
    ]);
  });

  await t.test('an editor cannot publish over a version that came while they were editing', async (t) => {
    const { w } = await withRules(t);
    const page = await open(t, w, '/rules/edit');
    await page.getByLabel('New version').fill('mine');
    const theirs = { id: 'taxis', name: 'No taxis', kind: 'mcc_block', mccs: [4121], severity: 'deny' };
    await w.admin.post('/v1/rule-bundles', { ...SAMPLE, version: 'next', rules: [...SAMPLE.rules, theirs] });
    await button(page, 'Run over past events').click();
    await shows(t, card(page, 'What changes from version next').locator('dt:text("Removed") + dd'), 'No taxis');
    await confirm(page, 'Publish', 'Put it in force');
    await shows(t, page, 'has changed since you opened it, so nothing was saved');
    await shows(t, page, 'What you entered is still here');
    t.equal((await w.admin.get('/v1/rule-settings')).active_version, 'next');
  });

  await t.test("a model's draft is read back, and joins the bundle only when a person adds it", async (t) => {
    const model = await startUpstream(t, { tls: false });
    countersign.files.settings.rule_drafts = { url: model.url, model: 'a-model' };
    const { w } = await withRules(t);
    const page = await open(t, w, '/rules/edit');
    const ask = async (text, reply) => {
      const completion = { choices: [{ message: { content: JSON.stringify(reply) } }] };
      model.respond = (_request, response) => response.end(JSON.stringify(completion));
      await page.getByLabel('The rule in your words').fill(text);
      await button(page, 'Draft it').click();
    };

    await ask('Be frugal', { rule: null, reason: 'It gives <b>no figure</b>.' });
    await shows(t, page, 'The model says: It gives <b>no figure</b>.');
    await ask('No wine', { rule: { kind: 'wine' } });
    await shows(t, page.getByRole('alert'), 'Nothing was drafted');
    const rule = {
      id: 'cap-travel',
      name: 'Hotels',
      kind: 'amount_cap',
      amount: 60_000,
      currency: 'USD',
      mccs: [7011],
      severity: 'flag',
    };
    await ask('Flag any hotel stay over $600', { rule });
    await shows(t, page, 'Flags a payment over $600.00 for hotels (7011).');
    t.equal(await page.locator('summary').count(), 8);
    await checkPage(t, page, 'rules-draft');

    await button(page, 'Add it to the rules').click();
    await page.getByLabel('New version').fill('hotels');
    await page.keyboard.press('Enter');
    await confirm(page, 'Publish', 'Put it in force');
    await shows(t, card(page, 'Version hotels'), 'Hotels');
    t.has((await w.admin.get('/v1/rule-bundles/hotels')).rules[8], { id: 'cap-travel-2', amount: 60_000 });
  });

  await t.test('rules from a file, or before someone without the authority, are read-only and say why', async (t) => {
    const { w, decisions } = await withRules(t, FLIGHT);
    const as = await w.person('operator');
    const filed = await countersign.workspace(t, { rule_bundle: SAMPLE_FILE });
    for (const [workspace, options, reason] of [
      [w, { as }, 'You cannot change these rules'],
      [filed, {}, 'These rules come from a file'],
    ]) {
      const page = await open(t, workspace, '/rules', options);
      await shows(t, page, 'No betting');
      await shows(t, page, reason);
      t.equal(await page.getByRole('link', { name: 'Edit rules' }).count(), 0);
      await page.goto(`/rules/edit?workspace=${workspace.name}`);
      await shows(t, page, reason);
      t.equal(await page.locator('form').count(), 0);
    }
    const page = await open(t, w, `/decisions/${decisions[0].id}`, { as });
    await shows(t, page, 'You cannot review this');
    t.equal(await button(page, 'Mark as').count(), 0);
  });

  await t.test('by keyboard, a flagged payment is read, replayed and marked', async (t) => {
    const { w, decisions } = await withRules(t, { ...FLIGHT, employee: 'A. Tan', source: 'cards' });
    await w.admin.post('/v1/rule-bundles', { ...SAMPLE, version: 'loose', rules: SAMPLE.rules.toSpliced(1, 1) });
    const as = await w.person('approver');
    const page = await open(t, w, '/queue', { as });
    await press(page, page.getByRole('link', { name: 'Singapore Airlines' }));
    for (const text of ['(about $3,028.17) is over the cap', '1 SGD = 0.7515 USD', '1 payment, counting this one'])
      await shows(t, page, text);

    await press(page, button(page, 'Replay'));
    await shows(t, page, 'The same under version 2026.05');
    await tabTo(page, card(page, 'Replay').getByLabel('Version'));
    await page.keyboard.press('l');
    await press(page, button(page, 'Replay'));
    await shows(t, page, 'Would no longer fire: Limit on one travel booking');
    await checkPage(t, page, 'decision');

    await type(page, page.getByLabel('Note'), 'Not agreed');
    await press(page, button(page, 'Mark as a violation'));
    await press(page, button(page, 'It is a violation'));
    await shows(t, page, 'Marked as a violation');
    const review = { mark: 'violation', note: 'Not agreed', by: { id: as.id } };
    t.match(await w.admin.list('/v1/decisions'), { length: 1, 0: { id: decisions[0].id, waiting: false, review } });
  });

  await t.test('whoever marks second sees the mark that stands', async (t) => {
    const { w, decisions } = await withRules(t, FLIGHT);
    const page = await open(t, w, `/decisions/${decisions[0].id}`);
    const first = await w.person('approver');
    await page.route('**/review', async (route) => {
      await first.post(`/v1/decisions/${decisions[0].id}/review`, { mark: 'violation' });
      await route.continue();
    });
    await confirm(page, 'Mark as fine', 'It is fine');
    await shows(t, page, 'That was not done');
    await shows(t, page, 'Marked as a violation');
  });

  await t.test("filters live in the URL, a vendor's name stays text, and a receipt leads on", async (t) => {
    const vendor = `<img src=x>\u202e${'W'.repeat(60)}`;
    const { w, decisions } = await withRules(t, FLIGHT, { vendor, country: 'Iran' }, { amount: 20_000 }, {});
    const { event_id, at } = decisions[2];
    await w.admin.post('/v1/events', { id: 'scan', kind: 'receipt', event_id, ocr_confidence: 0.9, at });
    const page = await open(t, w, '/decisions');
    const rows = page.locator('tbody tr');
    await shows(t, page, '<img src=x>U+202E');
    await checkPage(t, page, 'decisions');

    await page.getByLabel('Review').selectOption('Waiting');
    await page.waitForURL(/review=waiting/);
    await page.getByLabel('Verdict').selectOption('Denied');
    await page.waitForURL(/verdict=deny/);
    await page.reload();
    await rows.first().waitFor();
    t.equal(await rows.count(), 1);
    await press(page, rows.getByRole('link'));
    await shows(t, card(page, 'The payment'), '<img src=x>U+202E');
    t.equal(await page.locator('main img').count(), 0);

    await page.goBack();
    await page.getByLabel('Event id').fill(event_id);
    await page.keyboard.press('Enter');
    await page.getByRole('link', { name: 'Clear the filters' }).click();
    await rows.filter({ hasText: 'Superseded' }).getByRole('link').click();
    await page.getByRole('link', { name: 'a newer decision' }).click();
    await shows(t, page, 'Read with a confidence of 0.9');
    await shows(t, page, 'Allowed: no rule fired.');
  });
});
