/** Runs a bundle's spend rules on one payment, and gives the verdict and the findings. */
import type { RuleFinding } from '../rule-finding.js';
import { type Bundle, KINDS, ready, type Rule } from './bundle.js';
import type { Fact, Joined, RuleInput } from './kind.js';
import { inUsd } from './rates.js';
import type { Spend } from './spend.js';

export const RULE_VERDICTS = ['allow', 'flag', 'deny'] as const;

export interface Ruling {
  verdict: (typeof RULE_VERDICTS)[number];
  findings: RuleFinding[];
}

/**
 * A flag has lower confidence than the other verdicts: a rule did fire, but only a person knows whether that matters.
 */
export const OUTCOMES = {
  allow: { outcome: 'auto_apply', confidence: 0.99, reason: null },
  flag: { outcome: 'suggest', confidence: 0.7, reason: null },
  deny: { outcome: 'refuse', confidence: 0.99, reason: 'policy_conflict' },
} as const;

export const NOTHING_JOINED: Joined = { receipt_confidence: null, windows: {} };

const UNREADABLE: Record<Fact, string> = {
  sum: 'the amount is missing or cannot be read',
  vendor: 'the vendor is missing or cannot be read',
  mcc: 'the merchant category is missing, or is no four-digit code',
  country: 'the country is missing, or is no ISO 3166 code',
};

/**
 * Every rule runs and the most severe finding decides, so neither reordering rules nor adding one can weaken a verdict.
 */
export function evaluateRules(spend: Spend, bundle: Bundle, joined: Joined): Ruling {
  const { rules, rates } = ready(bundle);
  const { kind, at, sum, vendor, mcc, country } = spend;
  const { receipt_confidence, windows } = joined;
  const usd = sum ? inUsd(sum, rates) : null;
  const input = { kind, at, sum, usd, vendor, mcc, country, rates, receipt_confidence, windows };

  const findings: RuleFinding[] = [];
  for (const rule of rules) {
    const why = whyItFires(rule, input);
    if (why === undefined) continue;
    findings.push({
      rule_id: rule.id,
      rule_name: rule.name,
      severity: rule.severity,
      message: `${rule.name}: ${why}.`,
    });
  }
  const isDenied = findings.some(({ severity }) => severity === 'deny');
  return { verdict: isDenied ? 'deny' : findings.length > 0 ? 'flag' : 'allow', findings };
}

function whyItFires(
  rule: Rule,
  input: Spend & Joined & Pick<RuleInput, 'rates'> & { usd: bigint | null },
): string | undefined {
  const kind = KINDS[rule.kind];
  const categories = 'mccs' in rule ? rule.mccs : undefined;
  const needs: Fact[] = categories ? [...kind.needs, 'mcc'] : kind.needs;
  if (needs.some((fact) => input[fact] === undefined) || kind.spares?.(input)) return undefined;

  const { mcc } = input;
  if (categories && mcc && !categories.some((range) => mcc >= range.slice(0, 4) && mcc <= range.slice(-4))) {
    return undefined;
  }
  const unreadable = needs.find((fact) => input[fact] === null);
  if (unreadable) return UNREADABLE[unreadable];
  if (needs.includes('sum') && input.usd === null) return `the bundle has no rate for ${input.sum?.currency}`;
  return kind.test(rule, input as RuleInput);
}

export function rationaleOf({ verdict, findings }: Ruling): string {
  if (verdict === 'allow') return 'Allowed: no rule fired.';
  const deciding = findings.filter(({ severity }) => verdict === 'flag' || severity === 'deny');
  return `${verdict === 'deny' ? 'Denied' : 'Flagged'} by: ${deciding.map(({ rule_name }) => rule_name).join('; ')}.`;
}

export function ruleKeysOf(bundle: Bundle | undefined): string[] {
  return bundle ? [...ready(bundle).keys.values()] : [];
}

export function keysOf(bundle: Bundle, findings: RuleFinding[]): string[] {
  const { keys } = ready(bundle);
  return findings.map(({ rule_id }) => keys.get(rule_id) ?? rule_id);
}
