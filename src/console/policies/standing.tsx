/** Shows a policy's status, and the buttons that change it. */
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { api } from '../api/client.js';
import { useAction } from '../api/hooks.js';
import { useMe } from '../api/session.js';
import { Form } from '../components/form.js';
import { Notice } from '../components/page.js';
import { SteadyButton } from '../components/steady-button.js';
import { Time } from '../components/time.js';
import { Untrusted } from '../components/untrusted.js';
import { POLICIES, type Policy, type Terms } from './words.js';

/** A renewal lasts 90 days from now, so it is offered only if that would extend the policy. */
const RENEWABLE_MS = 89 * 86_400_000;

export function PolicyStatus({ policy }: { policy: Policy }): ReactNode {
  const { status, effect, author, revoked_at, revoked_by } = policy;
  if (revoked_at) {
    return (
      <Notice tone="neutral" title="Revoked">
        By <Untrusted text={revoked_by?.name ?? ''} />, <Time at={revoked_at} />. It decides nothing any more, and stays
        on record.
      </Notice>
    );
  }
  if (effect === 'exclude') {
    return (
      <Notice tone="neutral" title="These requests always ask a person">
        It wins over every policy. If it is revoked, policies may let them out again.
      </Notice>
    );
  }
  if (status === 'on') {
    return (
      <Notice tone="good" title="On: requests go out with nobody asked">
        Each is recorded under the name of <Untrusted text={author.name} />.
      </Notice>
    );
  }
  if (status === 'trial') {
    return (
      <Notice title="In trial: it lets nothing out">
        People are still asked about every request. It only marks those that it would have approved.
      </Notice>
    );
  }
  return (
    <Notice tone="warning" title={`${status === 'expired' ? 'Expired' : 'Lapsed'}: it lets nothing out`}>
      {status === 'expired' && 'Its time ran out. '}
      {policy.lapse_cause === 'author' && (
        <>
          <Untrusted text={author.name} /> lost the authority to write a policy.{' '}
        </>
      )}
      {policy.lapse_cause === 'agent' &&
        `It was written for an agent ${policy.agent_id} that was removed. An agent that has the name now may be another one. `}
      Whoever {status === 'expired' ? 'renews it' : 'takes it over'} becomes its author, and it is{' '}
      {policy.mode === 'on' ? 'on again at once' : 'in trial again'}.
    </Notice>
  );
}

export function PolicyActions({ policy }: { policy: Policy }): ReactNode {
  const { id, version, status, effect, expires_at } = policy;
  const { canDelegate } = useMe();
  const step = useAction((changes: Partial<Terms> | 'revoke') =>
    changes === 'revoke'
      ? api.post(`${POLICIES}/${id}/revoke`)
      : api.put(`${POLICIES}/${id}`, { ...policy, ...changes }),
  );
  if (!canDelegate || status === 'revoked') return null;

  // The key includes the version, so new terms reset the button's delay. A click must apply only to terms that the user
  // has seen.
  const button = (label: string, kind: string, changes: Partial<Terms> | 'revoke'): ReactNode => (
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
    <Form action={step} className="stack tight">
      <div className="spread">
        {effect === 'include' && (
          <div className="row">
            {status === 'trial' && button('Turn on', 'primary', { mode: 'on' })}
            {status === 'on' && button('Stop: back to trial', '', { mode: 'trial' })}
            {status === 'lapsed' && button('Take it over', 'primary', {})}
            {isRenewable && button('Renew for 90 days', status === 'expired' ? 'primary' : '', { expires_at: null })}
            <Link className="button" to={`/policies/${id}/edit`}>
              Edit
            </Link>
          </div>
        )}
        {button('Revoke for good', 'danger', 'revoke')}
      </div>
      {status === 'on' && effect === 'include' && (
        <p className="muted small">
          Stopping and revoking both hold from the very next request. After a revoke, a broader policy may decide in its
          place.
        </p>
      )}
    </Form>
  );
}
