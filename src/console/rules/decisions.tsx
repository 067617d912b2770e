/** The page that lists the spend rules' decisions. */
import { type ReactNode, useEffect, useRef } from 'react';
import { Link } from 'react-router';
import { withQuery } from '../api/client.js';
import { usePaged } from '../api/hooks.js';
import { Badge, VerdictBadge } from '../components/badge.js';
import { Input, Select } from '../components/fields.js';
import { useFilters } from '../components/filters.js';
import { textIn } from '../components/form.js';
import { Loaded, More } from '../components/loaded.js';
import { Card, Empty, Page } from '../components/page.js';
import { Table } from '../components/table.js';
import { Time } from '../components/time.js';
import { Untrusted } from '../components/untrusted.js';
import type { Decision } from './views.js';
import { TABS } from './words.js';

const VERDICTS = Object.entries({ '': 'Any', allow: 'Allowed', flag: 'Flagged', deny: 'Denied' });
const REVIEWS = Object.entries({ '': 'Any', waiting: 'Waiting', fine: 'Fine', violation: 'Violation' });

export function Decisions(): ReactNode {
  const [filters, setFilters] = useFilters('verdict', 'review', 'event_id');
  const decisions = usePaged<Decision>(withQuery('/v1/decisions', filters));
  const eventId = useRef<HTMLInputElement>(null);
  useEffect(() => {
    eventId.current!.value = filters.event_id;
  }, [filters.event_id]);

  const none = Object.values(filters).some(Boolean) ? (
    <Empty title="No decision matches">
      <Link to="/decisions">Clear the filters</Link>
    </Empty>
  ) : (
    <Empty title="No decisions yet">
      Have your card or billing system send its payments to <code>POST /v1/events</code>, with an API key that may post
      spend events.
    </Empty>
  );
  return (
    <Page title="Spend rules" tabs={TABS}>
      <Card title="Decisions" lead="What the rules made of each card payment and bill, newest first.">
        <form
          role="search"
          className="rule-controls"
          onSubmit={(event) => {
            event.preventDefault();
            setFilters({ event_id: textIn(new FormData(event.currentTarget), 'event_id').trim() });
          }}
        >
          <Select
            name="verdict"
            label="Verdict"
            options={VERDICTS}
            value={filters.verdict}
            onChange={({ target }) => setFilters({ verdict: target.value })}
          />
          <Select
            name="review"
            label="Review"
            options={REVIEWS}
            value={filters.review}
            onChange={({ target }) => setFilters({ review: target.value })}
          />
          <Input ref={eventId} name="event_id" label="Event id" />
          <button className="button">Find</button>
        </form>
        <Loaded from={decisions}>{(rows) => (rows.length === 0 ? none : <Rows rows={rows} />)}</Loaded>
        <More of={decisions} />
      </Card>
    </Page>
  );
}

function Rows({ rows }: { rows: Decision[] }): ReactNode {
  return (
    <div className="decision-rows">
      <Table
        label="Decisions"
        rows={rows}
        keyOf={({ id }) => id}
        figures={['Amount']}
        columns={{
          Amount: ({ id, money }) => (
            <Link className="amount" to={`/decisions/${id}`}>
              {money.display}
            </Link>
          ),
          Vendor: ({ event }) => (
            <div className="stack tight">
              <Untrusted text={event.vendor} />
              <span className="muted small">
                <Time at={event.at} />
              </span>
            </div>
          ),
          Verdict: ({ verdict }) => <VerdictBadge verdict={verdict} />,
          Rules: ({ findings }) =>
            findings.length > 0 && <Untrusted text={findings.map(({ rule_name }) => rule_name).join('; ')} />,
          Review: reviewOf,
        }}
      />
    </div>
  );
}

function reviewOf({ superseded_by, waiting, review }: Decision): ReactNode {
  if (superseded_by) return <Badge>Superseded</Badge>;
  if (review) return review.mark === 'fine' ? <Badge tone="good">Fine</Badge> : <Badge tone="bad">Violation</Badge>;
  return waiting && <Badge tone="info">Waiting</Badge>;
}
