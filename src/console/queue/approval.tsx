/** Shows one approval, on its own page or beside the queue, so that a person can review it and answer. */
import { type ReactNode, useEffect, useId, useRef } from 'react';
import { Link, type To, useParams } from 'react-router';
import { at } from '../api/client.js';
import { type Loading, useGet } from '../api/hooks.js';
import type { Fields } from '../api/wire.js';
import { RiskBadge } from '../components/badge.js';
import { Description } from '../components/description.js';
import { Findings } from '../components/findings.js';
import { Loaded } from '../components/loaded.js';
import { Card, Notice, Page } from '../components/page.js';
import { Names } from '../components/people.js';
import { SpentToday } from '../components/spent-today.js';
import { Term } from '../components/term.js';
import { Time } from '../components/time.js';
import { Untrusted } from '../components/untrusted.js';
import { Facts, Values } from '../components/values.js';
import { actOf, capitalised } from '../components/wording.js';
import { Answer, type OnAnswered } from './answer.js';
import { Caveats } from './caveats.js';
import { Payees, SimilarRequests } from './history.js';
import { Offer } from './offer.js';
import { Answers } from './progress.js';
import type { Approval } from './words.js';

function useApproval(id: string): Loading<Approval> & { title: string; lead: ReactNode } {
  const { data, error, refetch } = useGet<Approval>(at`/v1/approvals/${id}`, { live: true, fresh: true });
  const lead = data && (
    <div className="row">
      <RiskBadge risk={data.risk} />
      <span>
        Asked by <strong>{data.agent_id}</strong>, <Time at={data.created_at} />
      </span>
      {data.requested_by.length > 0 && (
        <span>
          <Term of="requester">Requested</Term> by <Names of={data.requested_by} withEmail />
        </span>
      )}
    </div>
  );
  return { data, error, refetch, lead, title: data ? capitalised(actOf(data)) : 'Approval' };
}

export function ApprovalPage(): ReactNode {
  const loading = useApproval(useParams().id ?? '');
  return (
    <Page title={loading.title} lead={loading.lead} back={['/queue', 'Queue']} narrow>
      <Review loading={loading} />
    </Page>
  );
}

interface PaneProps {
  id: string;
  steps: { list: To; previous: To | undefined; next: To | undefined };
  onAnswered: OnAnswered;
}

/** Render it with the id as its key. Each approval then starts with the focus on its title, and with a steady button. */
export function ApprovalPane({ id, steps, onAnswered }: PaneProps): ReactNode {
  const loading = useApproval(id);
  const titleId = useId();
  const title = useRef<HTMLHeadingElement>(null);
  useEffect(() => {
    title.current?.closest('.beside')?.scrollTo(0, 0);
    title.current?.focus();
  }, []);
  const step = (to: To | undefined, label: string, shortcut: string): ReactNode =>
    to ? (
      <Link to={to} preventScrollReset aria-keyshortcuts={shortcut}>
        {label}
      </Link>
    ) : (
      <span className="muted">{label}</span>
    );
  return (
    <section className="pane stack" aria-labelledby={titleId}>
      <header className="stack tight">
        <nav className="steps" aria-label="In the queue">
          {step(steps.list, 'Back to the list', 'Escape')}
          {step(steps.previous, 'Previous', 'K')}
          {step(steps.next, 'Next', 'J')}
        </nav>
        <h2 id={titleId} ref={title} tabIndex={-1}>
          {loading.title}
        </h2>
        <div className="lead">{loading.lead}</div>
      </header>
      <Review loading={loading} onAnswered={onAnswered} />
    </section>
  );
}

function Review({ loading, onAnswered }: { loading: Loading<Approval>; onAnswered?: OnAnswered }): ReactNode {
  return (
    <Loaded from={loading}>
      {(approval) => (
        <>
          <Request approval={approval} />
          <Answers approval={approval} />
          <Answer approval={approval} onAnswered={onAnswered} />
          {approval.status !== 'declined' && approval.cannot_answer_because !== 'already_approved' && (
            <Offer approval={approval} />
          )}
          <Background approval={approval} />
        </>
      )}
    </Loaded>
  );
}

/** Shows every value that the grant will apply to, and every warning. It goes above the answer buttons. */
function Request({ approval }: { approval: Approval }): ReactNode {
  const { method, host, path, when, bound, undeclared, labels, findings, why, would_auto_approve } = approval;
  const { amount_field, money, names } = approval;
  const picked = Object.entries(when ?? {})
    .filter(([field]) => !bound.some(([name]) => name === field))
    .map(([field, value]): Fields[number] => [field, JSON.stringify(value)]);
  return (
    <Card title="The request">
      <code className="value">
        <Untrusted text={`${method} ${host}${path}`} />
      </code>
      <Values
        bound={[...picked, ...bound]}
        undeclared={undeclared}
        labels={labels}
        names={names}
        money={amount_field && money ? { [amount_field]: money.display } : {}}
      />
      <SimilarRequests approval={approval} />
      <Payees approval={approval} />
      <Caveats approval={approval} />
      {findings.length > 0 && <Findings findings={findings} />}
      <p className="muted">Held because {why}.</p>
      {would_auto_approve && (
        <Notice title="A policy in trial would have approved this">
          It approves nothing yet, and your answer counts in{' '}
          <Link to={`/policies/${would_auto_approve}`}>its trial</Link>.
        </Notice>
      )}
    </Card>
  );
}

function Background({ approval }: { approval: Approval }): ReactNode {
  const { agent_id, skill_id, requires, matches, prose, times_asked, expires_at, status } = approval;
  return (
    <Card title="Background">
      <Facts
        of={{
          'Sent today (UTC)': <SpentToday agentId={agent_id} />,
          Operation: skill_id && requires !== 'unlisted' && `${matches} in ${skill_id}`,
          'What it does': prose ? <Description markdown={prose} /> : null,
          Asked: times_asked > 1 && `${times_asked} times`,
          Expires: status === 'open' && <Time at={expires_at} />,
        }}
      />
    </Card>
  );
}
