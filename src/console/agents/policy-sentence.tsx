/** A link to a policy, with its one-sentence summary as the text. */
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import type { policyView } from '../../control/policies/view.js';
import { at } from '../api/client.js';
import { useGet } from '../api/hooks.js';
import type { View } from '../api/wire.js';
import { PolicyBadge } from '../components/badge.js';
import { Untrusted } from '../components/untrusted.js';

/** A policy that does not do what its sentence says, such as one that has used up a cap, gets its badge too. */
export function PolicySentence({ id }: { id: string }): ReactNode {
  const { data } = useGet<View<typeof policyView>>(at`/v1/approval-policies/${id}`);
  return (
    <>
      <Link to={`/policies/${id}`}>
        <Untrusted text={data?.summary ?? 'See the policy'} />
      </Link>{' '}
      {data && ['blocked', 'expired', 'lapsed', 'revoked'].includes(data.standing.state) && (
        <PolicyBadge policy={data} />
      )}
    </>
  );
}
