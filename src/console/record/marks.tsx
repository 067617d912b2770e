/** Badges that show who approved a recorded request, and whether it is a retry or disputed. */
import type { ReactNode } from 'react';
import { Badge } from '../components/badge.js';
import type { Recorded } from './words.js';

const VIAS = {
  person: { word: 'Person', icon: 'M8 8a3 3 0 1 0 0-6 3 3 0 0 0 0 6zm-6 6c0-3 2.7-4.5 6-4.5s6 1.5 6 4.5z' },
  policy: { word: 'Policy', icon: 'M9.5 1 3 9h4l-.5 6L13 7H9z' },
};

/** Shows whether a person or a policy approved it, with a word, an icon and the chart's colour. */
export function Via({ via }: Pick<Recorded, 'via'>): ReactNode {
  return (
    <span className={`badge via by-${via}`}>
      <svg viewBox="0 0 16 16" aria-hidden>
        <path d={VIAS[via].icon} />
      </svg>
      {VIAS[via].word}
    </span>
  );
}

export function Marks({ of }: { of: Recorded }): ReactNode {
  return (
    <>
      {of.retry_of && <Badge tone="info">Retry</Badge>}
      {of.dispute && <Badge tone="bad">Disputed</Badge>}
    </>
  );
}
