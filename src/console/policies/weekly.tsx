/** Shows the share of requests that people answered, week by week. */
import type { ReactNode } from 'react';
import type { weeklyView } from '../../control/records/weekly.js';
import { useGet } from '../api/hooks.js';
import type { View } from '../api/wire.js';
import { Loaded } from '../components/loaded.js';
import { Card } from '../components/page.js';

const DAY = new Intl.DateTimeFormat('en-GB', { day: 'numeric', month: 'short', timeZone: 'UTC' });
const PERCENT = new Intl.NumberFormat('en-GB', { style: 'percent', maximumFractionDigits: 1 });

export function Weekly(): ReactNode {
  return (
    <Card
      title="How often people are asked"
      lead="Of the requests that needed approval, the share that a person answered. Policies approved the rest. Each week starts on a Monday, in UTC."
    >
      <Loaded from={useGet<View<typeof weeklyView>>('/v1/records/weekly')}>
        {({ items }) => {
          const weeks = items.slice(0, items.findLastIndex(({ share }) => share !== null) + 1).toReversed();
          if (weeks.length === 0) return <p className="muted">Nothing has been answered in the last eight weeks.</p>;
          return (
            <dl className="policy-usage policy-weeks">
              {weeks.map(({ from, answered, automatic, share }) => (
                <div key={from} className="info">
                  <dt className="muted small">From {DAY.format(new Date(from))}</dt>
                  <dd>
                    <strong>{share === null ? 'None' : PERCENT.format(share)}</strong>
                    <progress value={share ?? 0} aria-hidden />
                    <span className="small">
                      {answered.toLocaleString('en-GB')} of {(answered + automatic).toLocaleString('en-GB')}
                    </span>
                  </dd>
                </div>
              ))}
            </dl>
          );
        }}
      </Loaded>
    </Card>
  );
}
