import t from 'tap';
import { button, checkPage, needsBrowser, shows, startBrowser } from '../support/browser.js';
import { QUICK_STORE, startCountersign } from '../support/countersign.js';
import { answered, charges, outcomes } from '../support/outcomes.js';
import { card, policiesOf, ready } from '../support/policy-pages.js';
import { CHARGE } from '../support/skills.js';

/** Types each mistake and submits. The summary must link to exactly those boxes, and each must keep its text. */
async function listsAll(t, page, submit, mistakes) {
  for (const [box, typed] of mistakes) await box.fill(typed);
  await submit.click();
  const summary = page.getByRole('alert');
  await summary.waitFor();
  t.equal(await summary.getByRole('listitem').count(), mistakes.length);
  for (const [box, typed, entry] of mistakes) {
    await summary.getByRole('link', { name: entry }).click();
    t.strictSame(
      await box.evaluate((input) => [input.matches(':focus'), input.ariaInvalid, input.value]),
      [true, 'true', typed],
      entry,
    );
  }
}

await t.test('mistakes', needsBrowser(), async (t) => {
  const countersign = await startCountersign(t, { store: QUICK_STORE });
  const { open } = await startBrowser(t, countersign);

  await t.test('the policy editor lists every mistake at once', async (t) => {
    const w = await countersign.workspace(t);
    const page = await open(t, w, '/policies/new?requires=charge');
    const value = (number) => page.getByRole('group', { name: `Condition ${number}` }).getByRole('textbox');
    for (let added = 0; added < 2; added++) await button(page, 'Add a condition').click();
    await page.getByLabel('Also limit the sum of').selectOption('Amount');
    await listsAll(t, page, ready(page, 'Save in trial'), [
      [page.getByLabel('Each one under'), '€5', 'Each one under (GBP): must be in British Pound'],
      [value(1), '', 'Condition 1, Value: needs a value'],
      [value(2), ' ', 'Condition 2, Value: needs a value'],
      [page.getByLabel('Requests a day'), '0', 'Requests a day: must be above zero'],
      [page.getByLabel('Requests in one run'), 'two', 'Requests in one run: must be a whole number'],
      [page.getByLabel('Total a day'), '12,50', 'Total a day (GBP): must be an amount'],
      [page.getByLabel('Sum a day'), '1.234', 'Sum a day (GBP): may have at most 2 decimal places'],
    ]);
    await checkPage(t, page, 'policy-editor-mistakes');
    t.strictSame(await policiesOf(w), []);
  });

  await t.test('limits in two currencies each get their own link', async (t) => {
    const euros = { ...CHARGE, matches: 'POST /euros', amount: { ...CHARGE.amount, currency: 'EUR' } };
    const w = await countersign.workspace(t, { skills: { payments: { gates: { charge: CHARGE, euros } } } });
    const page = await open(t, w, '/policies/new?requires=charge');
    const labels = ['Each one under (EUR)', 'Each one under (GBP)'];
    const mistakes = labels.map((label) => [page.getByLabel(label), '5', `${label}: can be in one currency only`]);
    await listsAll(t, page, ready(page, 'Save in trial'), mistakes);
  });

  await t.test('the short form and the bands list every mistake at once', async (t) => {
    const w = await countersign.workspace(t);
    const page = await open(t, w, '/policies');
    await page.getByLabel('Up to, in a day').fill('1');
    await listsAll(t, page, ready(page, 'Start the trial'), [
      [page.getByLabel('Each one under'), 'ten', 'Each one under (GBP): must be an amount'],
      [page.getByLabel('Requests a day'), 'many', 'Requests a day: must be a whole number'],
      [page.getByLabel('Up to, in a day'), '', 'Up to, in a day (GBP): must be an amount'],
    ]);

    const other = await open(t, w, '/policies');
    await button(card(other, 'Risk by amount'), 'Change the bands for Charges in GBP').click();
    await listsAll(t, other, button(other, 'Save the bands'), [
      [other.getByLabel('Low risk under'), 'ten', 'Low risk under (GBP): must be an amount'],
      [other.getByLabel('Medium risk under'), '1.234', 'Medium risk under (GBP): may have at most 2'],
    ]);
  });

  await t.test('a bad filter in the address is named in plain words, and can be cleared alone', async (t) => {
    const w = await countersign.workspace(t);
    await answered(w, 'approve', charges(100));
    await w.policy({ limit: { currency: 'GBP', under: 500 } });
    await outcomes(await w.withKey(), charges(200, 90_000));
    const page = await open(t, w, '/queue');
    await shows(t, page, '£900.00');
    const long = '9'.repeat(201);
    for (const [path, bad, sentences, loaded] of [
      ['/queue?agent_id=billing', 'sort=nonsense', ['“nonsense” cannot be the order.'], '£900.00'],
      [
        '/queue?sort=oldest',
        `q=${long}&risk=huge`,
        [`“${long}” cannot be the search.`, '“huge” cannot be the risk.'],
        '£900.00',
      ],
      ['/record?to=2999-01-01', 'from=yesterday', ['“yesterday” cannot be the first day.'], 'Approved requests'],
      ['/audit-log?action=policy', 'subject_id=%00', ['“U+0000” cannot be the item.'], 'Open it'],
      ['/approvals?', 'status=lost', ['“lost” cannot be the status.'], 'Charge of £1.00'],
      ['/decisions?', 'verdict=maybe', ['“maybe” cannot be the verdict.'], 'No decisions yet'],
    ]) {
      await page.goto(`${path}&${bad}`);
      const notice = page.getByRole('alert');
      await shows(t, notice, 'that cannot be used');
      t.strictSame(await notice.locator('p').allTextContents(), sentences);
      if (sentences.length > 1) await checkPage(t, page, 'queue-bad-filters');
      await button(notice, /^Clear (this filter|these filters)$/).click();
      await shows(t, page, loaded);
      t.equal(new URL(page.url()).search.slice(1), path.split('?')[1]);
    }
  });
});
