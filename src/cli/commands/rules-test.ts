/** The `rules test` command: runs a bundle of spend rules against a file of test cases. */
import { loadBundle } from '../../config/rule-bundle.js';
import { loadCases, type RuleCase } from '../../config/rule-cases.js';
import { windowRulesFor } from '../../engine/rules/before-send.js';
import { type Bundle, ready } from '../../engine/rules/bundle.js';
import { evaluateRules, type Ruling } from '../../engine/rules/evaluate.js';
import { spendOfEvent } from '../../engine/rules/spend.js';
import { fullestWindow, paymentOf } from '../../engine/rules/windows.js';

export function rulesTest(bundleFile: string, casesFile: string): void {
  const bundle = loadBundle(bundleFile);
  const cases = loadCases(casesFile);
  const failures = cases.flatMap((each) => {
    const failure = failureOf(each, judgeCase(each, bundle));
    return failure === undefined ? [] : `${casesFile}:${each.line}: ${each.name}\n${failure}`;
  });
  for (const failure of failures) console.error(failure);
  console.log(`${cases.length - failures.length} of ${cases.length} cases pass with version ${bundle.version}.`);
  if (failures.length > 0) process.exitCode = 1;
}

/**
 * Evaluates one case. The other payments and the receipts, which control reads from the database, come from the case.
 */
function judgeCase({ event, payments, receipts }: RuleCase, bundle: Bundle): Ruling {
  const spend = spendOfEvent(event);
  const others = payments
    .map((payment) => spendOfEvent({ ...event, ...payment }))
    .filter(({ vendor }) => vendor === spend.vendor)
    .map(paymentOf);
  const { rates } = ready(bundle);
  const windows = Object.fromEntries(
    windowRulesFor(spend, bundle).map((rule) => [rule.id, fullestWindow(rule, rates, spend, others)]),
  );
  const receipt_confidence = receipts.length > 0 ? Math.max(...receipts.map((each) => each.ocr_confidence)) : null;
  return evaluateRules(spend, bundle, { receipt_confidence, windows });
}

function failureOf({ verdict, fired }: RuleCase, ruling: Ruling): string | undefined {
  const ids = ruling.findings.map(({ rule_id }) => rule_id);
  const actual = inWords(ruling.verdict, ids);
  if (inWords(verdict, fired ?? ids) === actual) return undefined;
  return [
    `  expected: ${fired ? inWords(verdict, fired) : verdict}`,
    `  actual:   ${actual}`,
    ...ruling.findings.map(({ rule_id, message }) => `    ${rule_id}: ${message}`),
  ].join('\n');
}

function inWords(verdict: string, ids: string[]): string {
  return `${verdict} (${[...new Set(ids)].toSorted().join(', ') || 'no rule fires'})`;
}
