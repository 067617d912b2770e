/** Lists the operations that a policy selects, and says for each whether it applies there. */
import type { ReactNode } from 'react';
import { Badge } from '../components/badge.js';
import { Untrusted } from '../components/untrusted.js';
import type { Policy } from './words.js';

type Operation = Policy['coverage'][number];

const APPLIES = {
  yes: ['good', 'Covered'],
  for_some_agents: ['warning', 'For some agents'],
  once_confirmed: ['warning', 'Not confirmed yet'],
  no: ['neutral', 'Not covered'],
} as const;

const ANY_OF = new Intl.ListFormat('en-GB', { type: 'disjunction' });

/** A long list runs out of sight, so what moves money comes first and what is not covered comes last. */
function rankOf({ applies, moves_money }: Operation): number {
  if (applies === 'no') return 2;
  return moves_money ? 0 : 1;
}

interface CoverageProps {
  of: Operation[];
  isExclusion: boolean;
  /** The gates that wait for another person to confirm the policy. */
  unconfirmed?: Policy['gates'];
}

/** Nothing is collapsed, because this is what a person agrees to by saving. */
export function Coverage({ of, isExclusion, unconfirmed = [] }: CoverageProps): ReactNode {
  if (of.length === 0) return <p className="muted">Nothing yet. None of its agents can make such requests.</p>;
  const covered = of.filter(({ applies }) => applies !== 'no');
  const moving = covered.filter(({ moves_money }) => moves_money).length;
  return (
    <div className="stack">
      {covered.length > 3 && (
        <p>
          {covered.length} in all{moving > 0 && `, ${moving} of them with an amount of money`}.
        </p>
      )}
      <ul className="ruled">
        {of
          .toSorted((a, b) => rankOf(a) - rankOf(b))
          .map((each) => (
            <Row
              key={each.gate_key}
              of={each}
              isExclusion={isExclusion}
              waits={unconfirmed.some(({ gate_key }) => gate_key === each.gate_key)}
            />
          ))}
      </ul>
    </div>
  );
}

function Row({ of, isExclusion, waits }: { of: Operation; isExclusion: boolean; waits: boolean }): ReactNode {
  const { name, title, operation, applies, moves_money, largest, reasons, untested } = of;
  const [tone, word] = isExclusion
    ? (['neutral', 'Always a person'] as const)
    : APPLIES[waits ? 'once_confirmed' : applies];
  const isUnbounded = moves_money && !isExclusion && applies !== 'no';
  return (
    <li>
      <div className="policy-heading">
        <p>
          <strong>{name}</strong> {largest ? `up to ${largest.display} each` : isUnbounded && 'of any amount'}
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
      {untested.length > 0 && (
        <p className="muted small">
          <Untrusted
            text={`A person is still asked if it sets ${ANY_OF.format(untested)}, which no condition checks.`}
          />
        </p>
      )}
    </li>
  );
}
