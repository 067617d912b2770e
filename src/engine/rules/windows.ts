/** Adds up a vendor's payments within a time window, for the rules that count payments. */
import { DAY_MS } from '../time.js';
import { inUsd, type Rates } from './rates.js';
import type { Spend } from './spend.js';

/**
 * The total of some payments in one currency. `amount` is a string because it is stored as JSON, and is null if a
 * payment's amount was unreadable.
 */
export interface Payments {
  count: number;
  amount: string | null;
  currency: string | null;
  minor_units: number | null;
}

/** One vendor's payments within a rule's window, including the one being judged. */
export type VendorWindow = Payments[];

export type DatedPayments = Payments & { at: Date };

export function paymentOf({ sum, at }: Spend): DatedPayments {
  const { amount, currency = null, minor_units = null } = sum ?? {};
  return { at, count: 1, amount: amount?.toString() ?? null, currency, minor_units };
}

/** `usd` is null if the dollar value of any payment is unknown. */
export function worthOf(window: VendorWindow, rates: Rates): { count: number; usd: bigint | null } {
  let [count, total]: [number, bigint | null] = [0, 0n];
  for (const { amount, currency, minor_units, ...each } of window) {
    const isKnown = amount !== null && currency !== null && minor_units !== null;
    const usd = isKnown ? inUsd({ amount: BigInt(amount), currency, minor_units }, rates) : null;
    count += each.count;
    total = total === null || usd === null ? null : total + usd;
  }
  return { count, usd: total };
}

/**
 * Among all the windows that contain this spend, finds the one closest to firing the rule. A window includes both its
 * ends.
 *
 * Looking only backwards would fail open: three payments that are reported newest first would each look like the first.
 */
export function fullestWindow(
  rule: { count: number; window_days: number },
  rates: Rates,
  spend: Spend,
  others: DatedPayments[],
): VendorWindow {
  const [at, length] = [spend.at.getTime(), rule.window_days * DAY_MS];
  const near = [paymentOf(spend), ...others]
    .filter((each) => Math.abs(each.at.getTime() - at) <= length)
    .toSorted((a, b) => a.at.getTime() - b.at.getTime());

  const held = new Map<string, Payments>();
  const move = ({ count, amount, currency, minor_units }: Payments, sign: 1 | -1): void => {
    const key = amount === null ? '' : `${currency}${minor_units}`;
    const before = held.get(key);
    const total = amount === null ? null : String(BigInt(before?.amount ?? 0) + BigInt(sign) * BigInt(amount));
    held.set(key, { count: (before?.count ?? 0) + sign * count, amount: total, currency, minor_units });
  };

  let fullest = { window: [] as VendorWindow, weight: -1n as bigint | number };
  let first = 0;
  for (const last of near) {
    move(last, 1);
    while (last.at.getTime() - near[first]!.at.getTime() > length) move(near[first++]!, -1);
    if (last.at.getTime() < at) continue;
    const window = [...held.values()].filter(({ count }) => count > 0);
    const { count, usd } = worthOf(window, rates);
    const weight = count < rule.count ? -1n : (usd ?? Infinity);
    if (weight >= fullest.weight) fullest = { window, weight };
  }
  return fullest.window;
}
