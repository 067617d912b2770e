/** Says how an approval ended: who answered, and what the API said if the request was then sent. */
import { type ReactNode, useState } from 'react';
import { Link } from 'react-router';
import { withQuery } from '../api/client.js';
import { useGet } from '../api/hooks.js';
import { useMe } from '../api/session.js';
import type { Page } from '../api/wire.js';
import { endingInWords, OutcomeNotice } from '../components/outcome.js';
import { Notice } from '../components/page.js';
import { Names } from '../components/people.js';
import { Time } from '../components/time.js';
import { Lines } from '../components/untrusted.js';
import { Withdraw } from '../components/withdraw.js';
import { actOf, capitalised } from '../components/wording.js';
import type { Approval } from './words.js';

/** Follows the approvals that the user has just given, and lists those whose request the API did not accept. */
export function Setbacks({ ids }: { ids: string[] }): ReactNode {
  const path = ids.length > 0 ? withQuery('/v1/approvals', { id: ids.join(), limit: ids.length }) : null;
  const { data } = useGet<Page<Approval>>(path, { live: true });
  // Each new answer changes the path, and the list must not blink while that loads.
  const [known, setKnown] = useState(data);
  if (data && data !== known) setKnown(data);
  const failed = known?.items.filter(({ record }) => record && ['refused', 'not_sent'].includes(record.result)) ?? [];
  return (
    failed.length > 0 && (
      <Notice tone="bad" title={`${failed.length} that you approved did not go through`}>
        {failed.map((approval) => (
          <p key={approval.id}>
            <Link to={`/approvals/${approval.id}`}>{capitalised(actOf(approval))}</Link>.{' '}
            {endingInWords(approval.record!)}.
          </p>
        ))}
      </Notice>
    )
  );
}

export function Result({ approval }: { approval: Approval }): ReactNode {
  const { status, answered_by, answered_at, note, grant, record, extent, covers, up_to, uses_left } = approval;
  const { answers } = approval;
  const { can } = useMe();
  if (!answered_by || !answered_at) {
    return (
      <Notice tone="neutral" title="Expired">
        {answers.length > 0 ? 'Too few people approved it' : 'Nobody answered it'}, and nothing was sent. If the agent
        asks again, it comes back to the queue.
      </Notice>
    );
  }

  const who = (
    <div>
      {status === 'declined' ? 'Declined' : 'Approved'} by{' '}
      <Names of={status === 'declined' ? [answered_by] : approval.approved_by} />, <Time at={answered_at} />
      {extent === 'unit' && `, with further requests for this ${covers}`}
      {up_to && `, each up to ${up_to.display}`}
      {uses_left !== null && ` (${10 - uses_left} of 10 used)`}.
      {/* Several answers are listed above, each with its note. */}
      {note && answers.length === 1 && (
        <>
          {' '}
          Note: <Lines text={note} />
        </>
      )}{' '}
      {approval.can_withdraw && <Withdraw approvalId={approval.id} subject="this approval" />}
    </div>
  );
  if (status === 'declined')
    return (
      <Notice tone="bad" title="Declined: nothing was sent">
        {who}
      </Notice>
    );
  if (grant === 'kept')
    return (
      <Notice tone="good" title="Approved: the agent may write to this host">
        {who}
      </Notice>
    );
  if (record && record.result !== 'not_sent')
    return (
      <OutcomeNotice of={record}>
        {who}
        {can('read') && <Link to={`/record/${record.id}`}>See the record</Link>}
      </OutcomeNotice>
    );
  if (grant === 'expired')
    return (
      <Notice tone="neutral" title="Approved, but the approval ran out or was withdrawn">
        {who}
      </Notice>
    );
  return (
    <Notice title="Approved, not sent yet">
      {who}
      {record && 'The last try could not reach the API. '}It goes out when the agent sends it again, within the hour.
    </Notice>
  );
}
