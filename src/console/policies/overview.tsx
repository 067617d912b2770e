/** The "Auto-approval" page: policies, bands, high-risk routing and the ceiling. */
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import type { proposalView } from '../../control/policies/proposals.js';
import { useAll, useGet } from '../api/hooks.js';
import { useMe } from '../api/session.js';
import type { View } from '../api/wire.js';
import { Badge, PolicyBadge } from '../components/badge.js';
import { Loaded } from '../components/loaded.js';
import { Card, Empty, Notice, Page } from '../components/page.js';
import { Untrusted } from '../components/untrusted.js';
import { counted } from '../components/wording.js';
import { PermissionNotice } from './authority.js';
import { Bands } from './bands.js';
import { Ceiling, NoCeiling } from './ceiling.js';
import { HighRisk } from './high-risk.js';
import { OneLine } from './one-line.js';
import { Usage } from './usage.js';
import { CHOICES, type Choices, POLICIES, type Policy } from './words.js';

export function Overview(): ReactNode {
  const { canDelegate } = useMe();
  return (
    <Page
      title="Auto-approval"
      lead="A policy is a yes given in advance, within caps. What it lets out is recorded under its author's name, and everything else still asks a person."
    >
      <Loaded from={useGet<Choices>(CHOICES)}>
        {(choices) => (
          <>
            <NoCeiling />
            <PermissionNotice choices={choices} what="change auto-approval" />
            {canDelegate && <OneLine choices={choices} />}
            <Policies />
            <Bands />
            <div className="panes">
              <HighRisk choices={choices} />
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
    <Card title="Policies" actions={canDelegate && write}>
      {proposals[0] && (
        <Notice title={`${counted(proposals.length, 'proposal')} waiting for a person`}>
          <Link to={`/proposals/${proposals[0].id}`}>
            Read {proposals.length > 1 ? 'the newest' : 'it'}, from <Untrusted text={proposals[0].proposed_by.name} />
          </Link>
        </Notice>
      )}
      <Loaded from={useAll<Policy>(POLICIES)}>
        {(policies) => {
          const standing = policies.filter(({ status }) => status !== 'revoked');
          const revoked = policies.filter(({ status }) => status === 'revoked');
          return (
            <>
              {standing.length > 0 ? (
                <Rows policies={standing} />
              ) : (
                <Empty title="Every gated request asks a person">
                  {canDelegate
                    ? 'Start with one policy in trial. It lets nothing out until you turn it on.'
                    : 'No policy stands in this workspace.'}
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
        const { id, summary, status, waiting, warnings, author, exposure, usage } = policy;
        const largest = exposure.map(({ request, currency }) => request?.display ?? `any amount of ${currency}`);
        return (
          <li key={id} className="stack tight">
            <div className="row">
              <PolicyBadge policy={policy} />
              {waiting.length > 0 && <Badge tone="warning">{counted(waiting.length, 'operation')} waiting</Badge>}
              {warnings.length > 0 && <Badge tone="warning">{counted(warnings.length, 'warning')}</Badge>}
              <span className="muted small">
                Set by <Untrusted text={author.name} />
                {largest.length > 0 && ` · each request up to ${largest.join(' or ')}`}
              </span>
            </div>
            <Link className="policy-sentence" to={`/policies/${id}`}>
              <Untrusted text={summary} />
            </Link>
            {status === 'on' && usage.length > 0 && <Usage policy={policy} />}
          </li>
        );
      })}
    </ul>
  );
}
