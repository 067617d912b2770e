/** Lists the operations that a policy selects, and says for each whether it applies there. */
import type { ReactNode } from 'react';
import { Badge } from '../components/badge.js';
import { Untrusted } from '../components/untrusted.js';
import type { Policy } from './words.js';

const APPLIES = {
  yes: ['good', 'Covered'],
  for_some_agents: ['warning', 'For some agents'],
  no: ['neutral', 'Not covered'],
} as const;

/** What it covers comes first. Nothing is collapsed, because this is what a person agrees to by saving. */
export function Coverage({ of, isExclusion }: { of: Policy['coverage']; isExclusion: boolean }): ReactNode {
  if (of.length === 0) return <p className="muted">Nothing yet. None of its agents can make such requests.</p>;
  const rows = of.toSorted((a, b) => Number(a.applies === 'no') - Number(b.applies === 'no'));
  return (
    <ul className="ruled">
      {rows.map(({ gate_key, name, title, operation, applies, largest, reasons }) => {
        const [tone, word] = isExclusion ? (['neutral', 'Always a person'] as const) : APPLIES[applies];
        return (
          <li key={gate_key}>
            <div className="policy-heading">
              <p>
                <strong>{name}</strong> {largest && `up to ${largest.display} each`}
              </p>
              <Badge tone={tone}>{word}</Badge>
            </div>
            <p className="muted small" title={operation}>
              {title}
            </p>
            {reasons.map((reason) => (
              <p key={reason} className="small">
                <Untrusted text={reason} />
              </p>
            ))}
          </li>
        );
      })}
    </ul>
  );
}
