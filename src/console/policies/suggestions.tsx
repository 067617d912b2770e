/** Lists the suggested policies, each with the buttons that accept or dismiss it. */
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { api, at } from '../api/client.js';
import { useAction, usePaged } from '../api/hooks.js';
import { useMe } from '../api/session.js';
import { Badge } from '../components/badge.js';
import { Confirm } from '../components/confirm.js';
import { Loaded, More } from '../components/loaded.js';
import { Card, Failure } from '../components/page.js';
import { SteadyButton } from '../components/steady-button.js';
import { Untrusted } from '../components/untrusted.js';
import { ASKING, consequenceOf, NeedsOthers, needsOthers, StopsUntilConfirmed } from './read-back.js';
import type { Policy, Suggestion } from './words.js';

export function Suggestions(): ReactNode {
  const suggestions = usePaged<Suggestion>('/v1/policy-suggestions?limit=10');
  return (
    <Card
      title="Suggestions"
      lead="Worked out from people's answers by fixed rules. None applies until a person accepts it."
    >
      <Loaded from={suggestions}>
        {(items) =>
          items.length === 0 ? (
            <p className="muted">
              None now. One appears when people have approved five like requests that a policy could cover without also
              covering one that they declined.
            </p>
          ) : (
            <ul className="ruled">
              {items.map((suggestion) => (
                <Row key={suggestion.id} suggestion={suggestion} />
              ))}
            </ul>
          )
        }
      </Loaded>
      <More of={suggestions} />
    </Card>
  );
}

function Row({ suggestion }: { suggestion: Suggestion }): ReactNode {
  const { id, name, summary, most, replaces, evidence } = suggestion;
  return (
    <li className="stack tight">
      <div className="row">
        <Link className="policy-sentence" to={`/suggestions/${id}`}>
          {name}
        </Link>
        {replaces?.how === 'edit' && <Badge tone="info">Changes a policy</Badge>}
      </div>
      <p>
        <Untrusted text={summary} />
      </p>
      <p className="muted small">
        {evidence.basis.summary} <strong>{most}</strong>
      </p>
      <Replaces suggestion={suggestion} />
      <Answers suggestion={suggestion} />
    </li>
  );
}

export function Replaces({ suggestion: { replaces } }: { suggestion: Suggestion }): ReactNode {
  return (
    replaces && (
      <p className="policy-inset small">
        {replaces.how === 'edit' ? 'It changes ' : 'For these requests, it takes over from '}
        <Link to={`/policies/${replaces.policy_id}`}>{replaces.name}</Link>, which now says:{' '}
        <Untrusted text={replaces.summary} />
      </p>
    )
  );
}

interface AnswersProps {
  suggestion: Suggestion;
  /** It gets no policy if the suggestion was dismissed. */
  onDone?: (policy?: Policy) => unknown;
}

/** Give it the suggestion's id as its key, so that a question about terms which have since changed is closed. */
export function Answers({ suggestion, onDone }: AnswersProps): ReactNode {
  const { id, summary, most, replaces, evidence } = suggestion;
  const accept = (mode: string): Promise<Policy> => api.post(at`/v1/policy-suggestions/${id}/accept`, { mode });
  const inTrial = useAction(() => accept('trial'), onDone);
  if (!useMe().canDelegate) return null;

  // Putting such a change in trial would stop the policy that it changes.
  const changesLivePolicy = replaces?.how === 'edit' && replaces.mode === 'on';
  const verb = changesLivePolicy ? 'Make the change' : 'Turn on';
  return (
    <>
      <div className="row">
        {!changesLivePolicy && (
          <SteadyButton className="button primary" disabled={inTrial.isPending} onClick={() => inTrial.mutate()}>
            Accept in trial
          </SteadyButton>
        )}
        <Confirm
          label={
            changesLivePolicy
              ? 'Accept the change'
              : needsOthers(evidence)
                ? 'Accept and ask for confirmation'
                : 'Accept and turn on'
          }
          className={changesLivePolicy ? 'button primary' : 'button'}
          title={changesLivePolicy ? 'Change this policy?' : 'Turn this policy on?'}
          verb={verb}
          {...(needsOthers(evidence) && ASKING)}
          tone="primary"
          write={() => accept('on')}
          onDone={(policy) => onDone?.(policy)}
        >
          <p className="policy-sentence">
            <Untrusted text={summary} />
          </p>
          <p>
            {most} {consequenceOf(evidence)}
          </p>
          <NeedsOthers people={evidence.people_needed} />
          {changesLivePolicy && needsOthers(evidence) && <StopsUntilConfirmed />}
        </Confirm>
        <Confirm
          label="Dismiss"
          className="button"
          title="Dismiss this suggestion?"
          verb="Dismiss it"
          write={() => api.post(at`/v1/policy-suggestions/${id}/dismiss`)}
          onDone={() => onDone?.()}
        >
          <p>Nothing is suggested for these requests for 30 days. You can still write a policy for them.</p>
        </Confirm>
      </div>
      <Failure error={inTrial.error} />
    </>
  );
}
