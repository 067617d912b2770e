/**
 * The spend rule that fires when several payments to one vendor add up to an amount, as when one is split to avoid a
 * cap.
 */
import { z } from 'zod';
import { kind } from '../kind.js';
import { inWords, thresholdInUsd, thresholdInWords } from '../rates.js';
import { amount, currency, severity } from '../terms.js';
import { worthOf } from '../windows.js';

export const structuring = kind({
  meaning: 'At least count payments to one vendor, within window_days, come to the amount or more between them.',
  shape: {
    count: z.int().min(2, 'must be 2 or more').max(1e6),
    amount,
    currency,
    window_days: z.int().min(1, 'must be from 1 to 366').max(366, 'must be from 1 to 366'),
    severity,
  },
  needs: ['vendor', 'sum'],
  test(rule, { windows, rates }) {
    // The proxy has no window when it first runs the rules on a call. The ledger counts the payments, under a lock.
    if (!Object.hasOwn(windows, rule.id)) return undefined;
    const { count, usd } = worthOf(windows[rule.id]!, rates);
    if (count < rule.count || (usd !== null && usd < thresholdInUsd(rule, rates))) return undefined;

    const payments = `${count} payments to this vendor within ${rule.window_days} days`;
    const limit = thresholdInWords(rule);
    if (usd === null) return `${payments} may reach ${limit}, since the worth of one is not known`;
    return `${payments} come to ${inWords(usd, rule, rates)}, which reaches ${limit}`;
  },
});
