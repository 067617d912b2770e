import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium } from 'playwright-core';
import { needs } from './needs.js';
import { ADMIN } from './deployment.js';

/** The headless shell comes first: the whole browser builds a window, with its toolbars, for each person's page. */
const CHROMIUM = ['chromium-headless-shell', 'chromium', 'chromium-browser', 'google-chrome']
  .flatMap((name) => process.env.PATH.split(delimiter).map((folder) => join(folder, name)))
  .find((path) => existsSync(path));

const AXE = readFileSync(new URL(import.meta.resolve('axe-core/axe.min.js')), 'utf8');

export const needsBrowser = () =>
  needs(CHROMIUM, 'install Chromium (on Debian: apt-get install chromium-headless-shell)');

const [DESKTOP, PHONE] = [
  { width: 1280, height: 860 },
  { width: 375, height: 740 },
];

export async function launchChromium(t) {
  const browser = await chromium.launch({
    executablePath: CHROMIUM,
    // A page is closed too soon for optimising its scripts to pay.
    args: ['--disable-quic', '--disable-gpu', '--disable-software-rasterizer', '--js-flags=--no-opt --no-maglev'],
  });
  t.teardown(() => browser.close());
  return browser;
}

/**
 * Runs in the page. A button that has just moved ignores clicks, and Playwright checks a button and clicks it in separate
 * steps. If the page shifts between the two, this clicks again once the button is ready, as a person would.
 */
function repeatIgnoredClicks() {
  const repeat = async ({ isTrusted, detail, target }) => {
    const button = isTrusted && detail === 1 && target.closest('button[aria-disabled=true]');
    if (!button) return;
    while (button.isConnected && button.ariaDisabled === 'true')
      await new Promise((resolve) => setTimeout(resolve, 20));
    if (button.isConnected) button.click();
  };
  globalThis.addEventListener('click', (event) => void repeat(event), { capture: true });
}

/** One browser for a file. `open` gives a page of a person's own, and fails its test on any script or policy error. */
export async function startBrowser(t, { control }) {
  const browser = await launchChromium(t);

  /** Signed in as `as`, a person from `workspace.person()` or by default the admin; with null, signed out. */
  async function open(subtest, workspace, path, { as = ADMIN } = {}) {
    const context = await browser.newContext({ baseURL: control, viewport: DESKTOP, timezoneId: 'Europe/London' });
    context.setDefaultTimeout(30_000);
    await context.addInitScript(repeatIgnoredClicks);
    const faults = [];
    context.on('weberror', (error) => faults.push(error.error().message));
    context.on(
      'console',
      (message) => /Content.Security.Policy|Trusted/i.test(message.text()) && faults.push(message.text()),
    );
    context.on('request', (request) => new URL(request.url()).hostname !== '127.0.0.1' && faults.push(request.url()));
    subtest.teardown(async () => {
      await context.close();
      if (faults.length > 0) throw new Error(`the page went wrong: ${faults.join('; ')}`);
    });

    if (as) await context.request.post('/v1/session', { data: { email: as.email, password: as.password } });
    const page = await context.newPage();
    await page.goto(`${path}${path.includes('?') ? '&' : '?'}workspace=${workspace.name}`);
    return page;
  }
  return { open };
}

/** Waits until the page shows this text, as one assertion. */
export async function shows(t, scope, text) {
  await scope.getByText(text).first().waitFor();
  t.pass(`shows ${text}`);
}

/** Presses Tab until the element has the focus, as someone without a mouse would. */
export async function tabTo(page, locator) {
  await locator.waitFor();
  for (let presses = 0; presses < 150; presses++) {
    if (await locator.evaluate((element) => element === element.ownerDocument.activeElement)) return;
    await page.keyboard.press('Tab');
  }
  throw new Error(`the keyboard does not reach ${locator}`);
}

/** Tabs to a button or a link, waits until it takes a press, and presses Enter. */
export async function press(page, locator) {
  await tabTo(page, locator);
  await locator.and(page.locator(':not([aria-disabled=true])')).waitFor();
  await page.keyboard.press('Enter');
}

/** What axe finds, by all its default rules. Loading it costs more than a scan, so a page loads it once. */
async function violationsOn(page) {
  if (!(await page.evaluate(() => 'axe' in globalThis))) await page.evaluate(AXE);
  return page.evaluate(async () => {
    const { violations } = await globalThis.axe.run({ resultTypes: ['violations'] });
    return violations.map(({ id, nodes }) => `${id}: ${nodes.map(({ html }) => html.slice(0, 120)).join(' | ')}`);
  });
}

/**
 * The page as it stands, by axe and for sideways scrolling: light on a desktop, and dark at 375 px.
 * With SCREENSHOTS set to a folder, it also saves a picture of each.
 */
export async function checkPage(t, page, name) {
  await page.locator('.loading').first().waitFor({ state: 'detached' });
  for (const [size, viewport, colorScheme] of [
    ['phone', PHONE, 'dark'],
    ['desktop', DESKTOP, 'light'],
  ]) {
    await page.setViewportSize(viewport);
    await page.emulateMedia({ colorScheme });
    t.strictSame(await violationsOn(page), [], `${name} passes axe (${size})`);
    const width = await page.locator('html').evaluate(({ scrollWidth }) => scrollWidth);
    t.ok(width <= viewport.width, `${name} fits its window (${size})`);

    if (!process.env.SCREENSHOTS) continue;
    mkdirSync(process.env.SCREENSHOTS, { recursive: true });
    await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}-${size}.png`), fullPage: true });
  }
}

export const button = (page, name) => page.getByRole('button', { name });
