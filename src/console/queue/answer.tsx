/** The form for approving or declining a request, and the result once it is answered. */
import { type ReactNode, useState } from 'react';
import { Link } from 'react-router';
import { api, at } from '../api/client.js';
import { useAction } from '../api/hooks.js';
import { useMe } from '../api/session.js';
import { Input, TextArea, Tick } from '../components/fields.js';
import { Form } from '../components/form.js';
import { Card, Notice } from '../components/page.js';
import { SteadyButton } from '../components/steady-button.js';
import { Time } from '../components/time.js';
import { Untrusted } from '../components/untrusted.js';
import { Withdraw } from '../components/withdraw.js';
import { toMinor } from '../components/whole-units.js';
import { actOf } from '../components/wording.js';
import type { Approval } from './words.js';

export function Answer({ approval }: { approval: Approval }): ReactNode {
  const { id, status, can_answer, covers, money, asked_role_ids, answerers, answered_by } = approval;
  const { can, session } = useMe();
  const [note, setNote] = useState('');
  const [isUnit, setUnit] = useState(false);
  const [upTo, setUpTo] = useState('');
  const answer = useAction(async (decision: 'approve' | 'decline') => {
    const extent = isUnit && decision === 'approve' ? 'unit' : 'call';
    const up_to =
      extent === 'unit' && money && upTo.trim() ? toMinor('up_to', upTo, money.minor_units, money.currency) : undefined;
    return api.post(at`/v1/approvals/${id}/answer`, { decision, note, extent, up_to });
  });

  if (status !== 'open') {
    const wasAnsweredByOther = answer.error?.status === 409 && answered_by?.id !== session.id;
    return (
      <div className="stack" role="status">
        {wasAnsweredByOther && <Notice tone="warning" title="Your answer came too late, and was not counted" />}
        <ApprovalResult approval={approval} />
        <Link className="button" to="/queue">
          Back to the queue
        </Link>
      </div>
    );
  }
  if (!can_answer) {
    return (
      <Notice tone="neutral" title="You cannot answer this">
        {can('approvals:answer') ? 'High risk is put to other roles' : 'None of your roles may answer approvals'}. It is
        waiting for {asked_role_ids.join(' or ')}:{' '}
        <Untrusted text={answerers.join(', ') || 'nobody holds such a role yet'} />.
      </Notice>
    );
  }
  return (
    <Card title="Your answer">
      <Form action={answer}>
        {covers && (
          <Tick
            checked={isUnit}
            onChange={({ target }) => setUnit(target.checked)}
            label={`Also approve further requests for this ${covers}`}
            hint="Ten requests at most, this one included, to the same address, until the agent's turn ends."
          />
        )}
        {isUnit && money && (
          <Input
            name="up_to"
            label={`Limit for each request, in ${money.currency} (optional)`}
            hint={`Leave it empty for ${money.display}, the amount of this one.`}
            inputMode="decimal"
            autoComplete="off"
            value={upTo}
            onChange={({ target }) => setUpTo(target.value)}
          />
        )}
        <TextArea
          name="note"
          label="Note (optional)"
          hint="If you decline, the agent reads it."
          rows={1}
          value={note}
          onChange={({ target }) => setNote(target.value)}
        />
        <div className="answers">
          <SteadyButton className="button danger" disabled={answer.isPending} onClick={() => answer.mutate('decline')}>
            Decline
          </SteadyButton>
          <SteadyButton className="button primary" disabled={answer.isPending} onClick={() => answer.mutate('approve')}>
            Approve {actOf(approval)}
          </SteadyButton>
        </div>
      </Form>
    </Card>
  );
}

function ApprovalResult({ approval }: { approval: Approval }): ReactNode {
  const { status, answered_by, answered_at, note, grant, record, extent, covers, up_to, uses_left } = approval;
  if (!answered_by || !answered_at) {
    return (
      <Notice tone="neutral" title="Expired">
        Nobody answered it, and nothing was sent. If the agent asks again, it comes back to the queue.
      </Notice>
    );
  }

  const who = (
    <div>
      {status === 'declined' ? 'Declined' : 'Approved'} by <Untrusted text={answered_by.name} />,{' '}
      <Time at={answered_at} />
      {extent === 'unit' && `, with further requests for this ${covers}`}
      {up_to && `, each up to ${up_to.display}`}
      {uses_left !== null && ` (${10 - uses_left} of 10 used)`}.
      {note && (
        <>
          {' '}
          Note: <Untrusted text={note} />
        </>
      )}{' '}
      {approval.can_withdraw && <Withdraw approvalId={approval.id} subject="this yes" />}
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
  if (record && record.outcome !== 'not_sent') {
    const isSent = record.outcome === 'sent';
    return (
      <Notice tone={isSent ? 'good' : 'warning'} title={isSent ? 'Sent' : 'Let out, with no answer yet'}>
        {who}
        {isSent && record.upstream_status !== null && `The API answered ${record.upstream_status}. `}
        <Link to={`/record/${record.id}`}>See the record</Link>
      </Notice>
    );
  }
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
