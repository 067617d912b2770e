/** Shows a proposal of changes to policies, bands and routes, and lets a person confirm or decline it. */
import type { ReactNode } from 'react';
import type { withEvidence } from '../../control/proposals/routes.js';
import { api, at } from '../api/client.js';
import { useMe } from '../api/session.js';
import type { View } from '../api/wire.js';
import { Badge } from '../components/badge.js';
import { Confirm } from '../components/confirm.js';
import { Card, Notice } from '../components/page.js';
import { Time } from '../components/time.js';
import { Lines, Untrusted } from '../components/untrusted.js';
import { capitalised, counted, inWords } from '../components/wording.js';
import { Replay } from './replay.js';

type Proposal = Omit<View<typeof withEvidence>, 'policy'>;
type Change = NonNullable<Proposal['changes']>[number];
type Exposure = NonNullable<Change['exposure']>;

const ENDINGS = {
  confirmed: 'Confirmed: the changes were made',
  declined: 'Declined: nothing was changed',
  superseded: 'Replaced by a newer file: nothing was changed',
};

export function ProposedChanges({ proposal }: { proposal: Proposal }): ReactNode {
  const { changes, why, outdated, faults } = proposal;
  return (
    <>
      {outdated.length + faults.length > 0 && (
        <Notice tone="warning" title="This can no longer be confirmed">
          <Sentences
            of={[...outdated.map((each) => `Someone has changed ${each} since it was proposed.`), ...faults]}
          />
          <p>Decline it, and propose the changes again.</p>
        </Notice>
      )}
      {why && (
        <figure className="policy-inset">
          <figcaption className="muted small">The proposer's reason, which nothing has checked</figcaption>
          <Lines text={why} />
        </figure>
      )}
      {changes?.map((change) => (
        <OneChange key={`${change.kind} ${change.key}`} change={change} />
      ))}
      <Answer proposal={proposal} />
    </>
  );
}

function Sentences({ of }: { of: string[] }): ReactNode {
  return of.map((text, index) => (
    <p key={index}>
      <Untrusted text={text} />
    </p>
  ));
}

function exposureInWords(exposure: Exposure['before']): string {
  const each = exposure.map(
    ({ currency, request, day }) =>
      `${request?.display ?? `any amount of ${currency}`} a request and ${day?.display ?? 'any amount'} a day`,
  );
  return each.join('; ');
}

function ExposureMove({ of, exposure: { before, after } }: { of: string; exposure: Exposure }): ReactNode {
  if (before.length + after.length === 0) return null;
  return (
    <p>
      Before, {of} could {before.length > 0 ? `spend up to ${exposureInWords(before)}` : 'not spend money'}. After, it
      can <strong>{after.length > 0 ? `spend up to ${exposureInWords(after)}` : 'not spend money'}</strong>.
    </p>
  );
}

function OneChange({ change }: { change: Change }): ReactNode {
  const { subject, before, after, fields, cautions, evidence, exposure, amounts, policies } = change;
  const sides = Object.entries({ Before: before, After: after });
  return (
    <Card
      title={capitalised(subject)}
      actions={
        <Badge tone={after === null ? 'bad' : 'info'}>
          {after === null ? 'Removed' : before === null ? 'New' : 'Changed'}
        </Badge>
      }
    >
      {cautions.length > 0 && (
        <Notice tone="warning">
          <Sentences of={cautions} />
        </Notice>
      )}
      <dl className="stack tight">
        {sides.map(
          ([side, text]) =>
            text !== null && (
              <div key={side}>
                <dt className="muted small">{side}</dt>
                <dd>
                  <Untrusted text={capitalised(text)} />
                </dd>
              </div>
            ),
        )}
      </dl>
      {before === after && fields.length > 0 && <p>These terms differ: {fields.map(inWords).join(', ')}.</p>}
      <Sentences of={amounts} />
      {exposure && <ExposureMove of="it" exposure={exposure} />}
      {policies.map((policy) => (
        <ExposureMove key={policy.name} of={`“${policy.name}”`} exposure={policy} />
      ))}
      {evidence && evidence.warnings.length > 0 && (
        <Notice tone="warning">
          <Sentences of={evidence.warnings} />
        </Notice>
      )}
      {evidence && (evidence.replay.items.length > 0 ? <Replay evidence={evidence} /> : <p>{evidence.headline}</p>)}
    </Card>
  );
}

function Answer({ proposal }: { proposal: Proposal }): ReactNode {
  const { id, status, answered_by, answered_at, confirmed_by, people_needed, asked_role_ids, left_waiting } = proposal;
  const { session, workspace, can } = useMe();
  const changes = proposal.changes ?? [];
  if (status !== 'open') {
    const mayWait = status === 'confirmed' && changes.some(({ kind, after }) => kind !== 'policy' || after !== null);
    return (
      <Notice tone="neutral" role="status" title={ENDINGS[status]}>
        By <Untrusted text={(answered_by ?? proposal.proposed_by).name} />, {answered_at && <Time at={answered_at} />}.
        {mayWait && ' A policy that needs more people may still wait for them. If so, it is in the queue.'}
      </Notice>
    );
  }

  const more = Math.max(1, people_needed - confirmed_by.length);
  const agreed = confirmed_by.map(({ name }) => name).join(', ');
  const hasAgreed = confirmed_by.some((person) => person.id === session.id) && confirmed_by.length < people_needed;
  const isAsked = can('approvals:answer') && workspace.role_ids.some((role) => asked_role_ids.includes(role));
  const isCurrent = proposal.outdated.length + proposal.faults.length === 0;
  const cautions = changes.flatMap((change) =>
    change.cautions.map((text) => `${capitalised(change.subject)}: ${text}`),
  );
  const progress = agreed
    ? `Agreed so far: ${agreed}. It needs ${more === 1 ? '1 more person' : `${more} more people`}.`
    : `It needs ${more === 1 ? '1 person' : `${more} people`} to confirm it.`;
  const waits = left_waiting.map((name) => `The policy “${name}” will then wait for a further person.`);
  return (
    <Card title="Your answer">
      <p role="status">
        Nothing has changed yet. <Untrusted text={progress} />
      </p>
      <Sentences of={waits} />
      {hasAgreed && <p>You have agreed, so it needs somebody else.</p>}
      {!isAsked && (
        <Notice tone="neutral" title="You cannot answer this proposal">
          That takes one of these roles: {asked_role_ids.join(', ')}.
        </Notice>
      )}
      {isAsked && (
        <div className="spread">
          <Confirm
            label="Decline"
            title="Decline these changes?"
            verb="Decline them"
            write={() => api.post(at`/v1/policy-proposals/${id}/decline`)}
          >
            <p>Nothing is changed, and the proposal cannot be opened again.</p>
          </Confirm>
          {isCurrent && !hasAgreed && (
            <Confirm
              label={`Confirm ${counted(changes.length, 'change')}`}
              className="button primary"
              title="Confirm these changes?"
              verb="Confirm them"
              tone="primary"
              write={() => api.post(at`/v1/policy-proposals/${id}/confirm`)}
            >
              <Sentences of={cautions} />
              <p>
                {more === 1 ? 'The changes are made at once.' : 'The changes are made once enough people have agreed.'}
                {confirmed_by.length === 0 && ' You become the author of any policy that they add or edit.'}
              </p>
              <Sentences of={waits} />
            </Confirm>
          )}
        </div>
      )}
    </Card>
  );
}
