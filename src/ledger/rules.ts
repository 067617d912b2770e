/** What the ledger is told of the spend rules, so that it can count a vendor's payments again under its lock. */
import type { Call } from '../engine/calls/call.js';
import { type Screening, windowRulesFor } from '../engine/rules/before-send.js';
import { ready } from '../engine/rules/bundle.js';
import { thresholdInUsd, USD_PLACES } from '../engine/rules/rates.js';
import { paymentOf, type VendorWindow } from '../engine/rules/windows.js';
import type { CallRules } from '../protocol/ledger.js';

/** A call's `rules`, as `apply_rules` reads them. */
export function rulesOf({ spend, bundle }: Screening): CallRules {
  if (!bundle) return { version: null, windows: [] };
  const { rates, keys } = ready(bundle);
  const windows = windowRulesFor(spend, bundle).map((rule) => ({
    id: rule.id,
    key: keys.get(rule.id)!,
    severity: rule.severity,
    days: rule.window_days,
    count: rule.count,
    usd: `${thresholdInUsd(rule, rates)}e-${USD_PLACES}`,
  }));
  const counted = windows.length > 0 && { vendor: spend.vendor!, rates: { ...bundle.usd_per_unit, USD: '1' } };
  return { version: bundle.version, windows, ...counted };
}

/** The payments that a request makes. Two gates that read the same vendor and amount from one operation have seen one. */
export function paymentsOf(
  calls: { call: Call; screening: Screening | undefined }[],
): (Omit<VendorWindow[number], 'count'> & { vendor: string })[] {
  const payments = calls.flatMap(({ call, screening }) => {
    if (!screening?.spend.vendor || screening.spend.sum === undefined) return [];
    const { amount, currency, minor_units } = paymentOf(screening.spend);
    return { vendor: screening.spend.vendor, amount, currency, minor_units, place: call.place };
  });
  return [...new Map(payments.map((payment) => [JSON.stringify(payment), payment])).values()];
}
