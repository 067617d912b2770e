/** What a spend rule reports when it fires, in refusals and in the API. */

export const SEVERITIES = ['flag', 'require_receipt', 'deny'] as const;

export interface RuleFinding {
  rule_id: string;
  rule_name: string;
  severity: (typeof SEVERITIES)[number];
  message: string;
}
