/** The buttons that change a policy's status. Stopping takes one step, and whatever approves more asks first. */
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import type { ifRevokedView } from '../../control/policies/evidence-routes.js';
import { api, ApiError } from '../api/client.js';
import { useAction, useGet } from '../api/hooks.js';
import { useMe } from '../api/session.js';
import type { View } from '../api/wire.js';
import { Confirm } from '../components/confirm.js';
import { Loaded } from '../components/loaded.js';
import { Failure, Notice } from '../components/page.js';
import { SteadyButton } from '../components/steady-button.js';
import { Untrusted } from '../components/untrusted.js';
import { ASKING, isConfirmed, OnceOn, StopsUntilConfirmed } from './read-back.js';
import { usePreview } from './preview.js';
import { POLICIES, type Policy, type Terms } from './words.js';

/** A renewal lasts 90 days from now, so it is offered only if that would extend the policy. */
const RENEWABLE_MS = 89 * 86_400_000;

/** These buttons have no field to show an error beside. */
async function edit(policy: Policy, changes: Partial<Terms>): Promise<Policy> {
  try {
    return await api.put<Policy>(`${POLICIES}/${policy.id}`, { ...policy, ...changes });
  } catch (error) {
    if (!(error instanceof ApiError) || !error.fields[0]) throw error;
    throw new ApiError(error.status, 'The policy no longer fits this workspace. Edit it to see what must change.');
  }
}

export function PolicyActions({ policy }: { policy: Policy }): ReactNode {
  const { id, version, status, effect, mode, expires_at, confirmation } = policy;
  const { canDelegate } = useMe();
  const step = useAction((changes: Partial<Terms>) => edit(policy, changes));
  if (!canDelegate || status === 'revoked') return null;

  // The key includes the version, so new terms reset the button's delay and close its dialog. A click must apply only
  // to terms that the user has seen.
  const button = (label: string, kind: string, changes: Partial<Terms>, question?: string): ReactNode =>
    question && (changes.mode ?? mode) === 'on' ? (
      <Confirm
        key={`${label} ${version}`}
        {...{ label, title: question, verb: label, tone: 'primary' }}
        {...(confirmation.needed > 1 && ASKING)}
        className={`button ${kind}`}
        write={() => edit(policy, changes)}
      >
        <AfterEdit terms={{ ...policy, ...changes }} />
        {confirmation.needed > 1 && isConfirmed(policy) && <StopsUntilConfirmed />}
      </Confirm>
    ) : (
      <SteadyButton
        key={`${label} ${version}`}
        className={`button ${kind}`}
        disabled={step.isPending}
        onClick={() => step.mutate(changes)}
      >
        {label}
      </SteadyButton>
    );
  const isRenewable = expires_at !== null && Date.parse(expires_at) - Date.now() < RENEWABLE_MS;
  return (
    <>
      <Failure error={step.error} />
      <div className="spread">
        {effect === 'include' && (
          <div className="row">
            {status === 'trial' && button('Turn on', 'primary', { mode: 'on' }, 'Turn this policy on?')}
            {status === 'on' && button('Stop: back to trial', '', { mode: 'trial' })}
            {status === 'lapsed' && button('Take it over', 'primary', {}, 'Take this policy over?')}
            {isRenewable &&
              button(
                'Renew for 90 days',
                status === 'expired' ? 'primary' : '',
                { expires_at: null },
                'Renew this policy?',
              )}
            <Link className="button" to={`/policies/${id}/edit`}>
              Edit
            </Link>
          </div>
        )}
        <Confirm
          label="Revoke"
          title={effect === 'exclude' ? 'Revoke this exclusion?' : 'Revoke this policy?'}
          verb="Revoke for good"
          write={() => api.post(`${POLICIES}/${id}/revoke`)}
        >
          <AfterRevoking policy={policy} />
        </Confirm>
      </div>
    </>
  );
}

function AfterEdit({ terms }: { terms: Policy }): ReactNode {
  // Its usage changes while the dialog is open, and would start another preview.
  const { usage: _usage, standing: _standing, ...steady } = terms;
  const { evidence, error } = usePreview(`${POLICIES}/preview`, () => steady);
  if (evidence) return <OnceOn evidence={evidence} />;
  return error ? <Untrusted text={terms.summary} /> : <p className="muted loading">Working out what will follow…</p>;
}

function AfterRevoking({ policy: { id, effect, status, summary } }: { policy: Policy }): ReactNode {
  const loading = useGet<View<typeof ifRevokedView>>(`${POLICIES}/${id}/if-revoked`, { fresh: true });
  return (
    <>
      <p className="policy-inset">
        <Untrusted text={summary} />
      </p>
      <Loaded from={loading}>
        {({ released }) =>
          released.length > 0 ? (
            <Notice tone="warning" title="More will go out with nobody asked">
              <div className="stack tight">
                {released.map((other) => (
                  <p key={other.policy_id}>
                    <Untrusted
                      text={`Another policy will start to approve ${other.operations}. It says: ${other.summary}`}
                    />
                  </p>
                ))}
              </div>
            </Notice>
          ) : (
            <p>
              No other policy will approve anything more as a result.{' '}
              {effect === 'exclude' && 'But a policy that is turned on later will be able to approve these requests.'}
            </p>
          )
        }
      </Loaded>
      <p>
        This applies from the next request, and cannot be undone.{' '}
        {effect === 'include' && status === 'on' && 'To pause the policy instead, stop it.'}
      </p>
    </>
  );
}
