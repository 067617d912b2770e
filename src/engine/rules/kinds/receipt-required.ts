/** The spend rule that fires on a card payment, at or above an amount, that has no legible receipt. */
import { z } from 'zod';
import { kind } from '../kind.js';
import { sumInWords, thresholdInUsd, thresholdInWords } from '../rates.js';
import { amount, currency } from '../terms.js';

/** A receipt with a lower OCR confidence than this does not count. */
const OCR_FLOOR = 0.7;

export const receipt_required = kind({
  meaning: 'A card payment of the amount or more has no legible receipt.',
  shape: {
    amount,
    currency,
    severity: z.literal('require_receipt', 'is always require_receipt').default('require_receipt'),
  },
  needs: ['sum'],
  spares: (input) => input.kind !== 'card_auth' || (input.receipt_confidence ?? 0) >= OCR_FLOOR,
  test(rule, { sum, usd, rates, receipt_confidence }) {
    if (usd < thresholdInUsd(rule, rates)) return undefined;
    const has = receipt_confidence === null ? 'has none' : 'its receipt is not legible enough';
    const from = thresholdInWords(rule);
    return `${sumInWords(sum, usd, rule, rates)} needs a receipt, as does anything from ${from}, and ${has}`;
  },
});
