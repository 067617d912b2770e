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

export const STANDINGS = {
  approving: ['good', 'On'],
  partly: ['warning', 'Partly on'],
  blocked: ['warning', 'Approves nothing now'],
  trial: ['info', 'In trial'],
  excluding: ['neutral', 'Always asks'],
  expired: ['warning', 'Expired'],
  lapsed: ['warning', 'Needs a new author'],
  revoked: ['neutral', 'Revoked'],
} as const;

interface Standing {
  standing: { state: keyof typeof STANDINGS };
  confirmation?: { gates: unknown[] };
}

/** Says what a policy really does now, which is not always what its mode says. */
export function PolicyBadge({ policy: { standing, confirmation } }: { policy: Standing }): ReactNode {
  if (standing.state === 'blocked' && confirmation?.gates.length)
    return <Badge tone="warning">Waits for another person</Badge>;
  const [tone, word] = STANDINGS[standing.state];
  return <Badge tone={tone}>{word}</Badge>;
}
