/** Takes the pictures in docs/images from a fresh demo: `npm run screenshots`. */
import { fileURLToPath } from 'node:url';
import t from 'tap';
import { launchChromium } from './support/browser.js';
import { folderWith } from './support/folders.js';
import { BIN, spawnProgram } from './support/processes.js';
import { eventually } from './support/waiting.js';

t.setTimeout(0);
await t.test('screenshots', { timeout: 0 }, async (t) => {
  const demo = spawnProgram(t, process.execPath, [BIN, 'demo'], { env: { TMPDIR: folderWith() } });
  const signInLink = () => {
    if (demo.isOver) throw new Error(`the demo stopped: ${demo.stderr}`);
    return /http:\S+sign-in\S+/.exec(demo.lines.join('\n'))?.[0];
  };
  const link = await eventually('the demo prints its link', signInLink, 400_000);

  const browser = await launchChromium(t);
  const [baseURL, viewport] = [new URL(link).origin, { width: 1200, height: 1060 }];
  const page = await browser.newPage({ baseURL, viewport, locale: 'en-GB', timezoneId: 'Europe/London' });

  async function save(name) {
    await page.screenshot({ path: fileURLToPath(new URL(`../docs/images/${name}.png`, import.meta.url)) });
    t.pass(`docs/images/${name}.png`);
  }

  await page.goto(link);
  await page.getByRole('button', { name: 'Sign in' }).click();
  await page.getByText('updating live').waitFor();
  await page
    .getByRole('link', { name: /^Charge/ })
    .first()
    .click();
  await page.getByRole('button', { name: 'Approve charge', disabled: false }).waitFor();
  await page.locator('.loading').first().waitFor({ state: 'detached' });
  await save('queue');

  await page.goto('/policies/new?requires=charge&agent_id=support');
  await page.getByLabel('Total a day (GBP)').fill('200');
  await page.getByRole('button', { name: 'Add a condition' }).click();
  const condition = page.getByRole('group', { name: 'Condition 1' });
  await condition.getByLabel('Field', { exact: true }).selectOption('amount_pence');
  await condition.getByLabel('Value (GBP)').fill('45');
  await page.getByText('charges under £45 by support').waitFor();
  await page.locator('h1').click();
  await page.evaluate(() => globalThis.scrollTo(0, 0));
  await save('policy-editor');
});
