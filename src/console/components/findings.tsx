/** Lists the spend rules' findings on a payment. */
import type { ReactNode } from 'react';
import type { Finding } from '../api/wire.js';
import { SeverityBadge } from './badge.js';
import { Untrusted } from './untrusted.js';

export function Findings({ findings }: { findings: Finding[] }): ReactNode {
  return (
    <ul className="findings">
      {findings.map(({ rule_id, severity, message }) => (
        <li key={rule_id}>
          <SeverityBadge severity={severity} /> <Untrusted text={message} />
        </li>
      ))}
    </ul>
  );
}
