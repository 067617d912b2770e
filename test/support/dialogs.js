import { button } from './browser.js';

/** Presses a button that asks before it acts, and then the dialog's button that goes ahead. */
export async function confirm(page, name, verb) {
  await button(page, name).click();
  await button(page.getByRole('dialog'), verb).click();
}
