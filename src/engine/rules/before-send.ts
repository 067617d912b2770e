import type { Facts } from '../facts.js';
import type { Gate } from '../gate.js';
import { type Bundle, ready, type WindowRule } from './bundle.js';
import { evaluateRules, keysOf, NOTHING_JOINED, type Ruling } from './evaluate.js';
import type { Joined } from './kind.js';
import { type Spend, spendOfCall } from './spend.js';

/** What the spend rules make of one call. */
export interface Screening extends Ruling {
  spend: Spend;
  bundle: Bundle | undefined;
}

/** Undefined for a gate that rules have nothing to say about. Rules that count payments need their `windows`. */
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

/** The rules whose windows must be looked up for a spend. */
export function windowRulesFor({ vendor, sum }: Spend, bundle: Bundle | undefined): WindowRule[] {
  return bundle && vendor && sum ? ready(bundle).windowRules : [];
}

/** The keys of the rules that fired. A grant must answer every one. */
export function flagsOf(screening: Screening | undefined): string[] {
  return screening?.bundle ? keysOf(screening.bundle, screening.findings) : [];
}
