/** Shows what a policy really does now, as the server worked it out. */
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { STANDINGS } from '../components/badge.js';
import { Notice } from '../components/page.js';
import { Names } from '../components/people.js';
import { Term } from '../components/term.js';
import { Time } from '../components/time.js';
import { Untrusted } from '../components/untrusted.js';
import type { Policy } from './words.js';

export function Reasons({ of }: { of: Policy['standing']['reasons'] }): ReactNode {
  return of.map(({ why, policy_id }) => (
    <p key={why}>
      <Untrusted text={why} /> {policy_id && <Link to={`/policies/${policy_id}`}>See that policy</Link>}
    </p>
  ));
}

export function Standing({ policy }: { policy: Policy }): ReactNode {
  const { state, headline, reasons } = policy.standing;
  return (
    <Notice tone={STANDINGS[state][0]} title={headline} role="status">
      <div className="stack tight">
        <Reasons of={reasons} />
        <Meaning policy={policy} />
      </div>
    </Notice>
  );
}

function Meaning({ policy }: { policy: Policy }): ReactNode {
  const { standing, author, agent_id, lapse_cause, revoked_at, revoked_by, confirmation } = policy;
  const name = <Untrusted text={author.name} />;
  switch (standing.state) {
    case 'approving':
    case 'partly':
      return (
        <p>
          Each request that it approves is recorded under the{' '}
          {confirmation.by.length > 1 ? (
            <>
              names of <Names of={confirmation.by} />
            </>
          ) : (
            <>name of {name}</>
          )}
          . Stopping it puts it back in <Term of="trial" />.
        </p>
      );
    case 'blocked':
      return (
        <p>
          Stopping it puts it back in <Term of="trial" />.
        </p>
      );
    case 'trial':
      return (
        <p>
          In <Term of="trial" />, a policy only notes which of the requests put to people it would have approved.
        </p>
      );
    case 'excluding':
      return (
        <p>
          This <Term of="exclusion" /> wins over every policy until it is revoked.
        </p>
      );
    case 'expired':
      return <p>Its time ran out. Whoever renews it becomes its author.</p>;
    case 'lapsed':
      return (
        <p>
          It <Term of="lapsed" /> because{' '}
          {lapse_cause === 'author' ? (
            <>{name} lost the right to set policies.</>
          ) : (
            `the agent ${agent_id} was removed. An agent that has the name now may be another one.`
          )}{' '}
          Whoever takes it over becomes its author.
        </p>
      );
    case 'revoked':
      return (
        <p>
          By <Untrusted text={revoked_by?.name ?? ''} />, {revoked_at && <Time at={revoked_at} />}. It stays on record.
        </p>
      );
  }
}
