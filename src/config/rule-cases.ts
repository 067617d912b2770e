/** Loads the test cases for a bundle of spend rules, from a file with one JSON case on each line. */
import { z } from 'zod';
import { RULE_VERDICTS } from '../engine/rules/evaluate.js';
import { fault, Faults, mapAll } from './errors.js';
import { label, ruleId } from './rule-bundle.js';
import { describeIssue, plainErrors, strict, word } from './value-schemas.js';
import { ocrConfidence, spendEventShape } from './spend-event.js';
import { readTextFile } from './text-file.js';

const { id: _id, record_id: _record, ...paymentShape } = spendEventShape;

const caseSchema = strict({
  name: label,
  event: strict(spendEventShape),
  /** Each payment takes the values that it leaves out from the event. */
  payments: z.array(strict(paymentShape).partial()).default([]),
  receipts: z.array(strict({ ocr_confidence: ocrConfidence })).default([]),
  verdict: word(RULE_VERDICTS),
  fired: z.array(ruleId).optional(),
});

export type RuleCase = z.infer<typeof caseSchema> & { line: number };

function readCase(file: string, line: number, text: string): RuleCase {
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch (error) {
    throw fault(file, line, `broken JSON, where one whole case should be: ${(error as Error).message}`);
  }
  const { data, error } = caseSchema.safeParse(json, { error: plainErrors });
  if (error) throw new Faults(error.issues.map((issue) => ({ file, line, cause: describeIssue(issue) })));
  return { ...data, line };
}

export function loadCases(file: string): RuleCase[] {
  const lines = readTextFile(file)
    .split(/\r\n?|\n/)
    .map((text, index) => ({ text: text.trim(), line: index + 1 }))
    .filter(({ text }) => text !== '');
  // Otherwise a file that was emptied by mistake would always pass.
  if (lines.length === 0) throw fault(file, 1, 'holds no cases');
  return mapAll(lines, ({ line, text }) => readCase(file, line, text));
}
