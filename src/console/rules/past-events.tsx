/** Shows how a new bundle would have judged past events. */
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { VerdictBadge } from '../components/badge.js';
import { Figure } from '../components/figure.js';
import { Card, Notice } from '../components/page.js';
import { Table } from '../components/table.js';
import { Untrusted } from '../components/untrusted.js';
import { counted } from '../components/wording.js';
import { ChangedRules, VerdictChange } from './shift.js';
import type { Preview, Replay } from './views.js';

const TITLE = 'On past events';
const VERDICTS = ['allow', 'flag', 'deny'] as const;

const isLetThrough = ({ verdict, review }: Replay): boolean => verdict === 'allow' && review?.mark === 'violation';

/** Lists first the payments that a person marked as violations and that these rules would allow. */
export function PastEvents({ preview: { events, changed, verdicts, items } }: { preview: Preview }): ReactNode {
  if (events === 0)
    return (
      <Card title={TITLE} lead="No card payment or bill has been posted yet, so there is nothing to run it over." />
    );
  const rows = items
    .filter((item) => item.changed)
    .toSorted((a, b) => Number(isLetThrough(b)) - Number(isLetThrough(a)));
  const missed = rows.filter(isLetThrough).length;
  return (
    <Card
      title={TITLE}
      lead={`${changed} of the newest ${counted(events, 'event')} would have been judged differently. Agents' past requests are not run again.`}
    >
      {missed > 0 && (
        <Notice tone="bad" title={`It would have allowed ${counted(missed, 'payment')} marked as a violation`} />
      )}
      <dl className="tiles">
        {VERDICTS.map((verdict) => (
          <Figure
            key={verdict}
            label={<VerdictBadge verdict={verdict} />}
            value={verdicts[verdict].after}
            note={`was ${verdicts[verdict].before}`}
          />
        ))}
      </dl>
      {rows.length > 0 && (
        <Table
          label="Events that would change"
          rows={rows}
          keyOf={({ id }) => id}
          columns={{
            Payment: ({ id, money, event, review }) => (
              <div className="stack tight">
                <Link className="amount" to={`/decisions/${id}`} target="_blank">
                  {money.display}
                </Link>
                <Untrusted text={event.vendor} />
                {review?.mark === 'violation' && <strong className="small">Marked as a violation</strong>}
              </div>
            ),
            Verdict: (replay) => <VerdictChange replay={replay} />,
            Rules: (replay) => <ChangedRules replay={replay} />,
          }}
        />
      )}
    </Card>
  );
}
