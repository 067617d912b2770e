/** A decision's page: the payment, the findings and the review. */
import type { ReactNode } from 'react';
import { Link, useParams } from 'react-router';
import { at, withQuery } from '../api/client.js';
import { useGet } from '../api/hooks.js';
import { VerdictBadge } from '../components/badge.js';
import { Findings } from '../components/findings.js';
import { Loaded } from '../components/loaded.js';
import { Card, Notice, Page } from '../components/page.js';
import { Time } from '../components/time.js';
import { Untrusted } from '../components/untrusted.js';
import { Facts, Value } from '../components/values.js';
import { DecisionInputs } from './grounds.js';
import { ReplayCard } from './replay.js';
import { Review } from './review.js';
import type { Decision } from './views.js';
import { categoryName, countryName, EVENT_KINDS } from './words.js';

export function DecisionPage(): ReactNode {
  const loading = useGet<Decision>(at`/v1/decisions/${useParams().id ?? ''}`, { live: true, fresh: true });
  const decision = loading.data;
  const title = decision ? `${EVENT_KINDS[decision.event.kind]} of ${decision.money.display}` : 'Decision';
  const lead = decision && (
    <div className="row">
      <VerdictBadge verdict={decision.verdict} />
      <span>
        Judged <Time at={decision.at} />
        {decision.rules_version !== null && (
          <>
            {' by '}
            <Link to={withQuery('/rules', { version: decision.rules_version })}>version {decision.rules_version}</Link>
          </>
        )}
      </span>
    </div>
  );
  return (
    <Page title={title} lead={lead} back={['/decisions', 'Decisions']} narrow>
      <Loaded from={loading}>
        {(loaded) => (
          <>
            {loaded.superseded_by && (
              <Notice role="status" title="A receipt came after this">
                It brought <Link to={`/decisions/${loaded.superseded_by}`}>a newer decision</Link>, which is the one
                that stands.
              </Notice>
            )}
            <Payment event={loaded.event} />
            <Card title="What the rules found" lead={loaded.rationale}>
              {loaded.findings.length > 0 && <Findings findings={loaded.findings} />}
            </Card>
            <Review decision={loaded} />
            <DecisionInputs decision={loaded} />
            <ReplayCard decision={loaded} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

/** Shows an unrecognised code exactly as it was received, because it may be the reason that a rule fired. */
function codeOf(code: Decision['event']['mcc'], nameOf: (code: string) => string | undefined): ReactNode {
  if (code === null || code === undefined) return null;
  const name = nameOf(String(code));
  return name ? <Untrusted text={`${name} (${code})`} /> : <Value json={JSON.stringify(code)} />;
}

function Payment({ event }: { event: Decision['event'] }): ReactNode {
  const { id, vendor, employee, source, mcc, country, record_id } = event;
  return (
    <Card title="The payment">
      <Facts
        of={{
          Vendor: (
            <strong>
              <Untrusted text={vendor} />
            </strong>
          ),
          Made: <Time at={event.at} />,
          Employee: employee ? <Untrusted text={employee} /> : null,
          Category: codeOf(mcc, categoryName),
          Country: codeOf(country, countryName),
          Source: source ? <Untrusted text={source} /> : null,
          'Event id': <Untrusted text={id} />,
          'Sent by an agent': record_id && <Link to={at`/record/${record_id}`}>See the record</Link>,
        }}
      />
    </Card>
  );
}
