/** Formats records as CSV that is safe to open in a spreadsheet. */
import { reveal } from '../../engine/hidden-characters.js';
import type { Money } from '../../engine/money.js';
import type { Result } from './ending.js';
import type { RecordView } from './view.js';

/**
 * Matches where a spreadsheet would see a formula. That includes after a semicolon, where spreadsheets in much of
 * Europe start a new cell even inside quotes.
 */
const BEFORE_FORMULA = /(^|;)(?=[\s"]*[=+\-@＝＋－＠])/g;
const NUMBER_OR_DATE = /^\s*\d+([.,/-]\d+){0,2}(e[+-]?\d+)?\s*$/i;

function safe(line: string): string {
  return reveal(line).replace(BEFORE_FORMULA, "$1'").replace(NUMBER_OR_DATE, "'$&").replaceAll('"', '""');
}

function text(value: string | null | undefined): string {
  return value ? `"${safe(value)}"` : '';
}

/** A person's own text keeps its line breaks. Each line is made safe, in case a spreadsheet starts a new row there. */
function lines(value: string | null | undefined): string {
  return value ? `"${value.split(/\r?\n/).map(safe).join('\n')}"` : '';
}

function wholeUnits({ amount, minor_units }: Money): string {
  const digits = String(amount < 0n ? -amount : amount).padStart(minor_units + 1, '0');
  const point = digits.length - minor_units;
  return `${amount < 0n ? '-' : ''}${digits.slice(0, point)}${minor_units > 0 ? '.' : ''}${digits.slice(point)}`;
}

type Cell = (record: RecordView) => string | number | null | undefined;

/** Each payment is in one of these columns, on one row, so every column adds up to the total for its result. */
function amountIf(result: Result): Cell {
  return (r) => (r.result === result && r.counted ? wholeUnits(r.counted) : null);
}

/** Add new columns at the end, because a spreadsheet's formulas find a column by its place. */
const COLUMNS: Record<string, Cell> = {
  id: (r) => text(r.id),
  at: (r) => r.at.toISOString(),
  agent_id: (r) => text(r.agent_id),
  requires: (r) => text(r.requires),
  amount: amountIf('sent'),
  currency: (r) => text(r.money?.currency),
  via: (r) => r.via,
  by_name: (r) => text(r.by.name),
  by_email: (r) => text(r.by.email),
  outcome: (r) => r.outcome,
  upstream_status: (r) => r.upstream_status,
  method: (r) => text(r.method),
  host: (r) => text(r.host),
  path: (r) => text(r.path),
  bound: (r) => text(r.bound.text),
  policy_id: (r) => text(r.policy_id),
  policy_version: (r) => r.policy_version,
  approval_id: (r) => text(r.approval_id),
  request_id: (r) => text(r.request_id),
  retry_of: (r) => text(r.retry_of),
  turn_id: (r) => text(r.turn_id),
  session_id: (r) => text(r.session_id),
  gate_key: (r) => text(r.gate_key),
  rules_version: (r) => text(r.rules_version),
  disputed_at: (r) => r.dispute && r.dispute.at.toISOString(),
  disputed_by: (r) => text(r.dispute?.by.name),
  dispute_reason: (r) => lines(r.dispute?.reason),
  result: (r) => r.result,
  refused_amount: amountIf('refused'),
  not_sent_amount: amountIf('not_sent'),
  unknown_amount: amountIf('unknown'),
  requested_amount: (r) => r.money && wholeUnits(r.money),
  result_from: (r) => text(r.result_from),
  upstream_body: (r) => r.upstream_body,
  approved_at: (r) => r.approval?.answered_at?.toISOString(),
  why: (r) => text(r.approval?.why),
  risk: (r) => r.approval?.risk,
  undeclared: (r) => text(r.approval?.undeclared.text),
  findings: (r) =>
    lines(r.approval?.findings.map(({ rule_name, message }) => reveal(`${rule_name}: ${message}`)).join('\n')),
  note: (r) => lines(r.approval?.note),
  extent: (r) => r.approval?.extent,
  covers: (r) => text(r.approval?.covers),
  up_to: (r) => r.approval?.up_to && wholeUnits(r.approval.up_to),
  names: (r) => text(JSON.stringify(r.names)),
  requested_by: (r) => lines(r.requested_by.map(({ email }) => email).join('\n')),
  approved_by: (r) => lines(r.approved_by.map(({ email }) => email).join('\n')),
  notes: (r) =>
    lines(r.approval?.answers.flatMap(({ by, note }) => (note ? reveal(`${by.email}: ${note}`) : [])).join('\n')),
};

/** Without the byte order mark, Excel does not read the file as UTF-8. */
export const CSV_HEAD = `\uFEFF${Object.keys(COLUMNS).join(',')}\r\n`;

export function csvLine(record: RecordView): string {
  const cells = Object.values(COLUMNS).map((cell) => cell(record));
  return `${cells.join(',')}\r\n`;
}
