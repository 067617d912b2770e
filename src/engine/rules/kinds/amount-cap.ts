/** The spend rule that fires on a single payment over an amount. */
import { kind } from '../kind.js';
import { sumInWords, thresholdInUsd, thresholdInWords } from '../rates.js';
import { amount, currency, mccs, severity } from '../terms.js';

export const amount_cap = kind({
  meaning: 'One payment is over the amount. With mccs, only in those merchant categories.',
  shape: { amount, currency, mccs: mccs.optional(), severity },
  needs: ['sum'],
  test(rule, { sum, usd, rates }) {
    if (usd <= thresholdInUsd(rule, rates)) return undefined;
    return `${sumInWords(sum, usd, rule, rates)} is over the cap of ${thresholdInWords(rule)}`;
  },
});
