/** Shows how much of each of a policy's daily caps is used, and how much is left. */
import type { ReactNode } from 'react';
import type { Policy } from './words.js';

export function Usage({ policy }: { policy: Policy }): ReactNode {
  return (
    <dl className="policy-usage">
      {policy.usage.map(({ cap, name, used, max, display }) => (
        <div key={cap} className={used >= max ? 'bad' : used >= max * 0.8 ? 'warning' : 'good'}>
          <dt className="muted small">{name}, last 24 hours</dt>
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
