/** The "Auto-approval" page: how often people are asked, suggestions, policies, bands, who answers and the ceiling. */
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import type { proposalView } from '../../control/proposals/store.js';
import { useAll, useGet } from '../api/hooks.js';
import { useMe } from '../api/session.js';
import type { View } from '../api/wire.js';
import { Badge, PolicyBadge } from '../components/badge.js';
import { Loaded } from '../components/loaded.js';
import { Card, Empty, Notice, Page } from '../components/page.js';
import { Term } from '../components/term.js';
import { Untrusted } from '../components/untrusted.js';
import { counted } from '../components/wording.js';
import { PermissionNotice } from './authority.js';
import { Bands } from './bands.js';
import { Ceiling, NoCeiling } from './ceiling.js';
import { OneLine } from './one-line.js';
import { Reasons } from './standing.js';
import { Suggestions } from './suggestions.js';
import { Usage } from './usage.js';
import { Weekly } from './weekly.js';
import { WhoAnswers } from './who-answers.js';
import { CHOICES, type Choices, POLICIES, type Policy } from './words.js';

export function Overview(): ReactNode {
  const { canDelegate } = useMe();
  return (
    <Page
      title="Auto-approval"
      lead={
        <>
          A policy automatically approves routine requests from your <Term of="agent">agents</Term>, up to limits that
          you set. Each is recorded under its author's name, and everything else goes to a person.
        </>
      }
    >
      <Loaded from={useGet<Choices>(CHOICES)}>
        {(choices) => (
          <>
            <NoCeiling />
            <PermissionNotice choices={choices} what="change auto-approval" />
            <Weekly />
            <Suggestions />
            {canDelegate && <OneLine choices={choices} />}
            <Policies />
            <Bands />
            <div className="panes">
              <WhoAnswers choices={choices} />
              <Ceiling />
            </div>
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Policies(): ReactNode {
  const { canDelegate } = useMe();
  const proposals = useAll<View<typeof proposalView>>('/v1/policy-proposals?status=open').data ?? [];
  const write = (
    <Link className="button" to="/policies/new">
      Write a policy in full
    </Link>
  );
  return (
    <Card
      title="Policies"
      lead={
        <>
          Those in <Term of="trial" /> are listed too, as is any <Term of="exclusion" />.
        </>
      }
      actions={canDelegate && write}
    >
      {proposals[0] && (
        <Notice title={`${counted(proposals.length, 'proposal')} waiting for a person`}>
          <ul>
            {proposals.map(({ id, changes, proposed_by, confirmed_by, people_needed }) => (
              <li key={id}>
                <Link to={`/proposals/${id}`}>
                  Read {changes ? counted(changes.length, 'change') : 'a new policy'}, from{' '}
                  <Untrusted text={proposed_by.name} />
                </Link>
                {people_needed > 1 && ` (${confirmed_by.length} of ${people_needed} people have agreed)`}
              </li>
            ))}
          </ul>
        </Notice>
      )}
      <Loaded from={useAll<Policy>(POLICIES, { live: true })}>
        {(policies) => {
          const current = policies.filter(({ status }) => status !== 'revoked');
          const revoked = policies.filter(({ status }) => status === 'revoked');
          return (
            <>
              {current.length > 0 ? (
                <Rows policies={current} />
              ) : (
                <Empty title="A person answers every request that needs approval">
                  {canDelegate
                    ? 'Start with one policy in trial. It approves nothing until you turn it on.'
                    : 'This workspace has no policies.'}
                </Empty>
              )}
              {revoked.length > 0 && (
                <details>
                  <summary>{revoked.length} revoked</summary>
                  <Rows policies={revoked} />
                </details>
              )}
            </>
          );
        }}
      </Loaded>
    </Card>
  );
}

function Rows({ policies }: { policies: Policy[] }): ReactNode {
  return (
    <ul className="ruled">
      {policies.map((policy) => {
        const { id, name, summary, status, standing, waiting, author, exposure, usage } = policy;
        const largest = exposure.map(({ request, currency }) => request?.display ?? `any amount of ${currency}`);
        return (
          <li key={id} className="stack tight">
            <div className="row">
              <Link className="policy-sentence" to={`/policies/${id}`}>
                {name}
              </Link>
              <PolicyBadge policy={policy} />
              {waiting.length > 0 && <Badge tone="warning">{counted(waiting.length, 'change')} to accept</Badge>}
            </div>
            <p>
              <Untrusted text={summary} />
            </p>
            {standing.reasons.length > 0 && (
              <div className="policy-inset small stack tight">
                <Reasons of={standing.reasons} />
              </div>
            )}
            <p className="muted small">
              Set by <Untrusted text={author.name} />
              {largest.length > 0 && ` · each request up to ${largest.join(' or ')}`}
            </p>
            {status === 'on' && usage.length > 0 && <Usage policy={policy} />}
          </li>
        );
      })}
    </ul>
  );
}
