/** The page on which a person confirms or rejects a proposed policy. */
import type { ReactNode } from 'react';
import { Link, useParams } from 'react-router';
import type { withEvidence } from '../../control/policies/proposals.js';
import { api, at } from '../api/client.js';
import { useAction, useGet } from '../api/hooks.js';
import { useMe } from '../api/session.js';
import type { View } from '../api/wire.js';
import { Form } from '../components/form.js';
import { Loaded } from '../components/loaded.js';
import { Card, Notice, Page } from '../components/page.js';
import { SteadyButton } from '../components/steady-button.js';
import { Time } from '../components/time.js';
import { Untrusted } from '../components/untrusted.js';
import { PermissionNotice } from './authority.js';
import { ReadBack } from './read-back.js';
import { Replay } from './replay.js';
import { BACK, CHOICES, type Choices } from './words.js';

type Proposal = View<typeof withEvidence>;

export function ProposalPage(): ReactNode {
  const loading = useGet<Proposal>(at`/v1/policy-proposals/${useParams().id ?? ''}`, { fresh: true });
  const lead = loading.data && (
    <>
      From <Untrusted text={loading.data.proposed_by.name} />, <Time at={loading.data.created_at} />.{' '}
      {loading.data.status === 'open' && 'It does nothing until a person confirms it.'}
    </>
  );
  return (
    <Page title="Proposed policy" lead={lead} back={BACK} narrow>
      <Loaded from={loading}>
        {(proposal) => (
          <>
            <Card title="What it says">
              {proposal.evidence && <ReadBack of={proposal.evidence} />}
              <figure className="policy-inset">
                <figcaption className="muted small">The proposer's reason, which nothing has checked</figcaption>
                <Untrusted text={proposal.why} />
              </figure>
            </Card>
            {proposal.evidence && proposal.policy.effect === 'include' && (
              <Card title="Against past requests" lead="The last fifty, judged as if it were on.">
                <Replay evidence={proposal.evidence} />
              </Card>
            )}
            <Answer proposal={proposal} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Answer({ proposal }: { proposal: Proposal }): ReactNode {
  const { id, policy, policy_id, answered_by, answered_at } = proposal;
  const { canDelegate } = useMe();
  const choices = useGet<Choices>(canDelegate ? null : CHOICES).data;
  const answer = useAction(([verb, body]: ['confirm' | 'decline', object?]) =>
    api.post(at`/v1/policy-proposals/${id}/${verb}`, body),
  );

  if (answered_at) {
    return (
      <Notice tone="neutral" role="status" title={policy_id ? 'Confirmed' : 'Rejected: no policy was made'}>
        By <Untrusted text={answered_by?.name ?? ''} />, <Time at={answered_at} />.{' '}
        {policy_id && <Link to={`/policies/${policy_id}`}>See the policy</Link>}
      </Notice>
    );
  }
  if (!canDelegate) return choices && <PermissionNotice choices={choices} what="answer this proposal" />;

  const button = (label: string, kind: string, ...input: Parameters<typeof answer.mutate>[0]): ReactNode => (
    <SteadyButton className={`button ${kind}`} disabled={answer.isPending} onClick={() => answer.mutate(input)}>
      {label}
    </SteadyButton>
  );
  return (
    <Card title="Your answer" lead="If you confirm it, you become its author.">
      <Form action={answer}>
        <div className="spread">
          {button('Reject', 'danger', 'decline')}
          <div className="row">
            {policy.mode === 'on' && button('Confirm and turn on', '', 'confirm', { mode: 'on' })}
            {policy.effect === 'exclude'
              ? button('Confirm the exclusion', 'primary', 'confirm')
              : button('Confirm in trial', 'primary', 'confirm', { mode: 'trial' })}
          </div>
        </div>
      </Form>
    </Card>
  );
}
