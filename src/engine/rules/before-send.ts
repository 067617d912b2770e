/** Runs the spend rules on a call before the proxy sends it. */
import type { Facts } from '../facts.js';
import type { Gate } from '../gate.js';
import { type Bundle, ready, type WindowRule } from './bundle.js';
import { evaluateRules, keysOf, NOTHING_JOINED, type Ruling } from './evaluate.js';
import type { Joined } from './kind.js';
import { type Spend, spendOfCall } from './spend.js';

/** The result of running the spend rules on one call. */
export interface Screening extends Ruling {
  spend: Spend;
  bundle: Bundle | undefined;
}

/**
 * Undefined if spend rules do not apply to the gate. A rule that counts payments runs only if its window is in
 * `windows`.
 */
export function screen(
  call: { gate: Gate } & Facts,
  bundle: Bundle | undefined,
  now: Date,
  windows: Joined['windows'] = {},
): Screening | undefined {
  const spend = spendOfCall(call.gate, call, now);
  if (!spend) return undefined;
  const ruling: Ruling = bundle
    ? evaluateRules(spend, bundle, { ...NOTHING_JOINED, windows })
    : { verdict: 'allow', findings: [] };
  return { spend, bundle, ...ruling };
}

/** The rules that need the vendor's other payments to be looked up for this spend. */
export function windowRulesFor({ vendor, sum }: Spend, bundle: Bundle | undefined): WindowRule[] {
  return bundle && vendor && sum ? ready(bundle).windowRules : [];
}

/** The keys of the rules that fired. A grant applies only if it was given for all of them. */
export function flagsOf(screening: Screening | undefined): string[] {
  return screening?.bundle ? keysOf(screening.bundle, screening.findings) : [];
}
