import t from 'tap';
import { stringify } from 'yaml';
import { button, checkPage, needsBrowser, shows, startBrowser } from '../support/browser.js';
import { startCountersign } from '../support/countersign.js';
import { confirm } from '../support/dialogs.js';
import { shop } from '../support/openapi.js';

async function suggestFrom(page, text) {
  const file = { name: 'shop.yaml', mimeType: 'application/yaml', buffer: Buffer.from(text) };
  await page.getByLabel('Document', { exact: true }).setInputFiles(file);
  await button(page, 'Suggest gates').click();
}

await t.test('the wizard publishes only what a person confirmed, and keeps it next time', needsBrowser(), async (t) => {
  const countersign = await startCountersign(t);
  const [{ open }, w] = [await startBrowser(t, countersign), await countersign.workspace(t)];
  const gate = async (file) =>
    (await w.admin.get('/v1/skills/shop')).operations.find((each) => each.file === file).gate;
  const document = shop();
  document.paths['/products/{id}'].delete.summary = '<img src=x onerror=alert(1)> **Delete**';

  const page = await open(t, w, '/skills');
  await page.getByRole('link', { name: 'Import from OpenAPI' }).click();
  await page.getByLabel('Name of the skill').fill('shop');
  await suggestFrom(page, 'name: not an API');
  await shows(t, page.getByRole('alert'), 'This is not an OpenAPI 3.0, 3.1, 3.2 or Swagger 2.0 document');
  await checkPage(t, page, 'import-source');

  await suggestFrom(page, `\uFEFF${stringify(document)}`);
  await shows(t, page, '<img src=x onerror=alert(1)> **Delete**');
  await button(page, 'Edit POST /refunds').click();
  const medium = page.getByLabel('Medium risk under');
  const suggested = await medium.inputValue();
  await page.getByLabel('Low risk under').fill('ten');
  await medium.fill('twenty');
  await button(page, 'Keep these changes').click();
  for (const label of ['Low risk under:', 'Medium risk under:']) await shows(t, page.getByRole('alert'), label);
  await medium.fill(suggested);
  await page.getByLabel('Low risk under').fill('300');
  await button(page, 'Keep these changes').click();
  await shows(t, page.getByRole('alert'), 'Medium risk under: must be above the low band');
  t.ok(await button(page, 'Publish shop').isDisabled(), 'an open edit cannot be left behind');
  await checkPage(t, page, 'import-review');
  await page.getByLabel('Low risk under').fill('19.99');
  await page.getByLabel('note', { exact: true }).selectOption('Shown and recorded');
  await button(page, 'Keep these changes').click();
  await shows(t, page, 'low under 19.99 GBP');

  await page.getByLabel('Show').selectOption('With something to check');
  await shows(t, page, '1 of 5');
  await button(page, 'Edit POST /products/search').click();
  await page.getByLabel('It needs approval').uncheck();
  await button(page, 'Keep these changes').click();
  await shows(t, page, '1 read and 1 write will be sent without it');
  t.equal((await w.admin.call('GET', '/v1/skills/shop')).status, 404);
  await button(page, 'Publish shop with 3 gates').click();
  await page.getByRole('link', { name: 'Import a newer document' }).click();
  const edited = await gate('create-refund.md');
  t.match(edited, { bands: { low: 1999, medium: 20_000 }, binds: ['order', 'amount_pence', 'note'] });
  t.equal(await gate('search-products.md'), null);

  document.paths['/payouts'] = { post: { summary: 'Pay a seller' } };
  delete document.paths['/products/{id}'].patch;
  await suggestFrom(page, JSON.stringify(document));
  const changes = page.getByRole('region', { name: 'What changed' });
  await shows(t, changes, 'POST /payouts');
  await shows(t, changes, 'its gate is kept');
  await checkPage(t, page, 'import-changes');
  await confirm(page, 'Publish shop with 4 gates', 'Replace the skill');
  await page.getByRole('heading', { name: 'shop', exact: true }).waitFor();
  t.strictSame(await gate('create-refund.md'), edited);
  t.match(await gate('post-payouts.md'), { risk: 'high' });

  const { version } = await w.admin.get('/v1/skills/shop');
  await page.goto('/skills/+import');
  await page.getByLabel('Name of the skill').fill('shop');
  await suggestFrom(page, JSON.stringify(shop()));
  await shows(t, page, 'There is already a skill named shop');
  await button(page, 'Publish shop').click();
  await shows(t, page.getByRole('dialog'), 'Replace the skill shop?');
  await checkPage(t, page, 'import-replace');
  await button(page, 'Cancel').click();
  t.has(await w.admin.get('/v1/skills/shop'), { version }, 'a name in use replaces nothing without asking');
});

await t.test('the wizard sets what an approver sees first, and a later edit keeps it', needsBrowser(), async (t) => {
  const countersign = await startCountersign(t);
  const [{ open }, w] = [await startBrowser(t, countersign), await countersign.workspace(t)];
  const refund = async () => {
    const { show, payee } = (await w.admin.get('/v1/skills/shop')).operations.find(
      ({ file }) => file === 'create-refund.md',
    ).gate;
    return { show, payee };
  };
  const document = shop();
  document.paths['/refunds'].post.description = 'Gives **all** of it back. See [the terms](https://example.com).';
  const page = await open(t, w, '/skills/+import');
  await page.getByLabel('Name of the skill').fill('shop');
  await suggestFrom(page, JSON.stringify(document));
  await button(page, 'Edit POST /refunds').click();
  await page.getByLabel('note', { exact: true }).selectOption('Shown and recorded');
  await page.getByLabel('Label for order').fill('Order number');
  await page.getByLabel('Label for note').fill('Order number');
  await page.getByRole('checkbox', { name: 'order', exact: true }).check();
  await button(page, 'Keep these changes').click();
  await shows(t, page.getByRole('alert'), 'Label for note: "Order number" is already the label of "order"');
  await checkPage(t, page, 'import-labels');
  await page.getByLabel('Label for note').fill('Reason');
  await button(page, 'Keep these changes').click();
  await shows(t, page, 'Shown first: Order number, Reason');
  await button(page, 'Publish shop').click();

  const operation = page.getByRole('listitem').filter({ hasText: 'POST /refunds' });
  await shows(t, operation, /The approver sees first\s*Order number, Reason\s*Payee\s*Order number/);
  await shows(t, operation, 'Gives all of it back. See the terms.');
  t.equal(await operation.getByRole('link').count(), 0);
  await checkPage(t, page, 'skill-labels');
  const [order, note] = [
    { field: 'order', label: 'Order number' },
    { field: 'note', label: 'Reason' },
  ];
  t.strictSame(await refund(), { show: [order, note], payee: ['order'] });

  await page.getByRole('link', { name: 'Import a newer document' }).click();
  await suggestFrom(page, JSON.stringify(document));
  await button(page, 'Edit POST /refunds').click();
  await page.getByRole('combobox', { name: 'note', exact: true }).selectOption('Ignored');
  await button(page, 'Keep these changes').click();
  await shows(t, page, 'Ignored: note');
  await confirm(page, 'Publish shop', 'Replace the skill');
  await page.getByRole('heading', { name: 'shop', exact: true }).waitFor();
  t.strictSame(await refund(), { show: [order], payee: ['order'] }, 'only the ignored field loses its label');
});
