/** What the browser tests of the policy pages share. */
import { button, checkPage } from './browser.js';

export const card = (page, name) => page.getByRole('region', { name, exact: true });
export const ready = (page, name) => button(page, name).and(page.locator('[aria-disabled=false]'));
export const policiesOf = (w) => w.admin.list('/v1/approval-policies');

/** A name with an underscore, such as an id or a setting; an authority; a list's brackets; an HTTP request; a raw figure. */
const CODE = /\w+_\w+|[a-z]+:[a-z]+|\[[\]"]|\b(POST|PUT|PATCH|DELETE) \/|pence \d|undefined|null\b/gi;

/** Words that mean nothing to a newcomer. A page that uses one must offer its definition. */
const OUR_TERMS =
  /\b(skill|operation|agent key|gate|band|floor|ceiling|operator|act|cap|lapsed|(?<=\b(?:a|per|each|one) )turn)(?=s?\b)/gi;

/** `checkPage`, and that the page's text and lists of choices show no code, and no term of ours that it does not define. */
export async function checkPolicyPage(t, page, name) {
  await checkPage(t, page, name);
  const texts = [...(await page.locator('main').allInnerTexts()), ...(await page.locator('option').allTextContents())];
  t.strictSame(texts.join('\n').match(CODE), null, `${name} shows no code`);

  const defined = await page
    .locator('main .definition')
    .evaluateAll((all) => all.map(({ dataset }) => dataset.term.toLowerCase()));
  const used = new Set(texts.join('\n').toLowerCase().match(OUR_TERMS));
  t.strictSame(
    [...used].filter((term) => !defined.includes(term)),
    [],
    `${name} defines the terms that it uses`,
  );
  t.strictSame(defined, [...new Set(defined)], `${name} defines each term once`);
}
