/** Coloured labels for risks, verdicts, severities and policy statuses. */
import type { ReactNode } from 'react';

export type Tone = 'neutral' | 'good' | 'info' | 'warning' | 'bad';

export function Badge({ tone = 'neutral', children }: { tone?: Tone; children: ReactNode }): ReactNode {
  return <span className={`badge ${tone}`}>{children}</span>;
}

export const RISKS = { low: ['good', 'Low'], medium: ['warning', 'Medium'], high: ['bad', 'High'] } as const;

export function RiskBadge({ risk }: { risk: keyof typeof RISKS }): ReactNode {
  const [tone, word] = RISKS[risk];
  return <Badge tone={tone}>{word} risk</Badge>;
}

const VERDICTS = { allow: ['good', 'Allowed'], flag: ['warning', 'Flagged'], deny: ['bad', 'Denied'] } as const;

export function VerdictBadge({ verdict }: { verdict: keyof typeof VERDICTS }): ReactNode {
  const [tone, word] = VERDICTS[verdict];
  return <Badge tone={tone}>{word}</Badge>;
}

const SEVERITIES = { flag: ['warning', 'Flag'], require_receipt: ['info', 'Receipt'], deny: ['bad', 'Deny'] } as const;

export function SeverityBadge({ severity }: { severity: keyof typeof SEVERITIES }): ReactNode {
  const [tone, word] = SEVERITIES[severity];
  return <Badge tone={tone}>{word}</Badge>;
}

const STATUSES = {
  on: ['good', 'On'],
  trial: ['info', 'Trial: lets nothing out'],
  expired: ['warning', 'Expired'],
  lapsed: ['warning', 'Lapsed'],
  revoked: ['neutral', 'Revoked'],
} as const;

export function PolicyBadge({
  policy: { status, effect },
}: {
  policy: { status: keyof typeof STATUSES; effect: string };
}): ReactNode {
  const [tone, word] = effect === 'exclude' && status === 'on' ? (['neutral', 'Exclusion'] as const) : STATUSES[status];
  return <Badge tone={tone}>{word}</Badge>;
}
