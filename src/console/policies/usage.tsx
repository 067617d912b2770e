/** Shows how much of each of a policy's daily caps is used, and how much is left. */
import type { ReactNode } from 'react';
import type { Policy } from './words.js';

function nameOf(cap: string, { sum_per_day }: Policy): string {
  if (cap === 'per_day') return 'Requests';
  return cap === 'sum_per_day' ? `Sum of ${sum_per_day?.field}` : `Total in ${cap.slice(-3)}`;
}

export function Usage({ policy }: { policy: Policy }): ReactNode {
  return (
    <dl className="policy-usage">
      {policy.usage.map(({ cap, used, max, display }) => (
        <div key={cap} className={used >= max ? 'bad' : used >= max * 0.8 ? 'warning' : 'good'}>
          <dt className="muted small">{nameOf(cap, policy)}, last 24 hours</dt>
          <dd>
            <progress value={used} max={max} aria-hidden />
            <span className="spread small">
              <span>
                {display.used} of {display.max} used
              </span>
              <strong>{display.left} left</strong>
            </span>
          </dd>
        </div>
      ))}
    </dl>
  );
}
