/** How a replay differs from the decision that was stored. */
import type { ReactNode } from 'react';
import { VerdictBadge } from '../components/badge.js';
import { Untrusted } from '../components/untrusted.js';
import type { Replay } from './views.js';

export function VerdictChange({ replay: { original, verdict } }: { replay: Replay }): ReactNode {
  return (
    <span className="rule-shift">
      {original.verdict === verdict ? (
        'Still'
      ) : (
        <>
          <VerdictBadge verdict={original.verdict} /> to
        </>
      )}{' '}
      <VerdictBadge verdict={verdict} />
    </span>
  );
}

export function ChangedRules({ replay: { added, cleared, findings, original } }: { replay: Replay }): ReactNode {
  const line = (lead: string, ids: string[], among: Replay['findings']): ReactNode =>
    ids.length > 0 && (
      <p>
        <span className="muted">{lead}</span>{' '}
        <Untrusted
          text={among
            .filter(({ rule_id }) => ids.includes(rule_id))
            .map(({ rule_name }) => rule_name)
            .join('; ')}
        />
      </p>
    );
  return (
    <>
      {line('Would fire:', added, findings)}
      {line('Would no longer fire:', cleared, original.findings)}
    </>
  );
}
