import type { ReactNode } from 'react';
import type { Finding } from '../api/wire.js';
import { Badge } from './badge.js';

const SEVERITIES = { flag: ['warning', 'Flag'], require_receipt: ['info', 'Receipt'], deny: ['bad', 'Deny'] } as const;

export function Findings({ findings }: { findings: Finding[] }): ReactNode {
  return (
    <ul className="findings">
      {findings.map(({ rule_id, severity, message }) => (
        <li key={rule_id}>
          <Badge tone={SEVERITIES[severity][0]}>{SEVERITIES[severity][1]}</Badge> <span>{message}</span>
        </li>
      ))}
    </ul>
  );
}
