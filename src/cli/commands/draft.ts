/** The `draft` command: makes the draft from an agent's latest learning run again, and offers to write it. */
import { SetupError } from '../../config/errors.js';
import { ImportError } from '../../config/openapi/node.js';
import { type DraftFlags, offerDraft } from '../learn/offer.js';
import { givenMoneyOf } from '../money-flags.js';

export async function draft(flags: Omit<DraftFlags, 'units'> & { units?: string }): Promise<void> {
  try {
    const { currency, units } = givenMoneyOf(flags);
    process.exit((await offerDraft({ ...flags, currency, units })) ? 0 : 1);
  } catch (error) {
    throw error instanceof ImportError ? new SetupError(`--${error.input}: ${error.message}`) : error;
  }
}
