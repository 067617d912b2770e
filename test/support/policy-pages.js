/** What the browser tests of the policy pages share. */
import { button, checkPage } from './browser.js';

export const card = (page, name) => page.getByRole('region', { name, exact: true });
export const ready = (page, name) => button(page, name).and(page.locator('[aria-disabled=false]'));
export const policiesOf = (w) => w.admin.list('/v1/approval-policies');

/** A name with an underscore, such as an id or a setting; an authority; a list's brackets; an HTTP request; a raw figure. */
const CODE = /\w+_\w+|[a-z]+:[a-z]+|\[[\]"]|\b(POST|PUT|PATCH|DELETE) \/|pence \d|undefined|null\b/gi;

/** `checkPage`, and that no code shows in the page's text or in any of its lists of choices. */
export async function checkPolicyPage(t, page, name) {
  await checkPage(t, page, name);
  const texts = [...(await page.locator('main').allInnerTexts()), ...(await page.locator('option').allTextContents())];
  t.strictSame(texts.join('\n').match(CODE), null, `${name} shows no code`);
}
