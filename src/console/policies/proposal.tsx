/** The page on which a person confirms or rejects a proposed policy, or proposed changes. */
import type { ReactNode } from 'react';
import { Link, useParams } from 'react-router';
import type { withEvidence } from '../../control/proposals/routes.js';
import { api, at } from '../api/client.js';
import { useAction, useGet } from '../api/hooks.js';
import { useMe } from '../api/session.js';
import type { View } from '../api/wire.js';
import { Confirm } from '../components/confirm.js';
import { Form } from '../components/form.js';
import { Loaded } from '../components/loaded.js';
import { Card, Notice, Page } from '../components/page.js';
import { SteadyButton } from '../components/steady-button.js';
import { Term } from '../components/term.js';
import { Time } from '../components/time.js';
import { Lines, Untrusted } from '../components/untrusted.js';
import { PermissionNotice } from './authority.js';
import { ProposedChanges } from './proposed-changes.js';
import { Coverage } from './coverage.js';
import { OnceOn, ReadBack, WhatItSays } from './read-back.js';
import { Replay } from './replay.js';
import { BACK, CHOICES, type Choices } from './words.js';

type Proposal = View<typeof withEvidence> & { policy: NonNullable<View<typeof withEvidence>['policy']> };

export function ProposalPage(): ReactNode {
  const loading = useGet<View<typeof withEvidence>>(at`/v1/policy-proposals/${useParams().id ?? ''}`, { fresh: true });
  const lead = loading.data && (
    <>
      From <Untrusted text={loading.data.proposed_by.name} />, <Time at={loading.data.created_at} />.{' '}
      {loading.data.status === 'open' &&
        loading.data.policy &&
        (loading.data.policy.effect === 'exclude' ? (
          <>
            This <Term of="exclusion" /> does nothing until a person confirms it.
          </>
        ) : (
          <>
            It does nothing until a person confirms it, and it can start in <Term of="trial" />.
          </>
        ))}
    </>
  );
  return (
    <Page title={loading.data?.changes ? 'Proposed changes' : 'Proposed policy'} lead={lead} back={BACK} narrow>
      <Loaded from={loading}>
        {({ policy, ...proposal }) =>
          policy ? <ProposedPolicy proposal={{ ...proposal, policy }} /> : <ProposedChanges proposal={proposal} />
        }
      </Loaded>
    </Page>
  );
}

function ProposedPolicy({ proposal }: { proposal: Proposal }): ReactNode {
  return (
    <>
      <WhatItSays terms={proposal.policy}>
        {proposal.evidence && <ReadBack of={proposal.evidence} />}
        <figure className="policy-inset">
          <figcaption className="muted small">The proposer's reason, which nothing has checked</figcaption>
          <Lines text={proposal.why} />
        </figure>
      </WhatItSays>
      {proposal.evidence && (
        <Card title="What it covers">
          <Coverage of={proposal.evidence.coverage} isExclusion={proposal.policy.effect === 'exclude'} />
        </Card>
      )}
      {proposal.evidence && proposal.policy.effect === 'include' && (
        <Card title="Against past requests" lead="The last fifty, judged as if it were on.">
          <Replay evidence={proposal.evidence} />
        </Card>
      )}
      <Answer proposal={proposal} />
    </>
  );
}

function Answer({ proposal }: { proposal: Proposal }): ReactNode {
  const { id, policy, evidence, policy_id, answered_by, answered_at } = proposal;
  const { canDelegate } = useMe();
  const choices = useGet<Choices>(canDelegate ? null : CHOICES).data;
  const confirm = (body: object): Promise<unknown> => api.post(at`/v1/policy-proposals/${id}/confirm`, body);
  const answer = useAction(() => confirm(policy.effect === 'exclude' ? {} : { mode: 'trial' }));

  if (answered_at) {
    return (
      <Notice tone="neutral" role="status" title={policy_id ? 'Confirmed' : 'Rejected: no policy was made'}>
        By <Untrusted text={answered_by?.name ?? ''} />, <Time at={answered_at} />.{' '}
        {policy_id && <Link to={`/policies/${policy_id}`}>See the policy</Link>}
      </Notice>
    );
  }
  if (!canDelegate) return choices && <PermissionNotice choices={choices} what="answer this proposal" />;

  return (
    <Card title="Your answer" lead="If you confirm it, you become its author.">
      <Form action={answer}>
        <div className="spread">
          <Confirm
            label="Reject"
            title="Reject this proposal?"
            verb="Reject it"
            write={() => api.post(at`/v1/policy-proposals/${id}/decline`)}
          >
            <p>No policy is made, and the proposal cannot be opened again.</p>
          </Confirm>
          <div className="row">
            {policy.mode === 'on' && evidence && (
              <Confirm
                label="Confirm and turn on"
                className="button"
                title="Turn this policy on?"
                verb="Turn on"
                tone="primary"
                write={() => confirm({ mode: 'on' })}
              >
                <OnceOn evidence={evidence} />
              </Confirm>
            )}
            <SteadyButton className="button primary" disabled={answer.isPending} onClick={() => answer.mutate()}>
              {policy.effect === 'exclude' ? 'Confirm the exclusion' : 'Confirm in trial'}
            </SteadyButton>
          </div>
        </div>
      </Form>
    </Card>
  );
}
