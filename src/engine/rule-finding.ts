/** What a spend rule reports when it fires. Refusals and the API both carry these. */

export const SEVERITIES = ['flag', 'require_receipt', 'deny'] as const;

export interface RuleFinding {
  rule_id: string;
  rule_name: string;
  severity: (typeof SEVERITIES)[number];
  message: string;
}
