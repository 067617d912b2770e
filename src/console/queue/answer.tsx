/** The form for approving or declining a request. */
import { type ReactNode, useState } from 'react';
import { Link } from 'react-router';
import { isNoun } from '../../engine/acts.js';
import { api, at } from '../api/client.js';
import { useAction } from '../api/hooks.js';
import { useMe } from '../api/session.js';
import { Input, TextArea, Tick } from '../components/fields.js';
import { Form } from '../components/form.js';
import { Card, Notice } from '../components/page.js';
import { SteadyButton } from '../components/steady-button.js';
import { UnsentNote } from '../components/unsent-note.js';
import { Untrusted } from '../components/untrusted.js';
import { toMinor } from '../components/whole-units.js';
import { actOf } from '../components/wording.js';
import { Result } from './result.js';
import type { Approval, Decision } from './words.js';

export type OnAnswered = (approval: Approval, decision: Decision) => void;

export function Answer({
  approval,
  onAnswered,
}: {
  approval: Approval;
  onAnswered?: OnAnswered | undefined;
}): ReactNode {
  const { id, status, can_answer, covers, money, asked_role_ids, answerers } = approval;
  const { can } = useMe();
  const [note, setNote] = useState('');
  const [isUnit, setUnit] = useState(false);
  const [upTo, setUpTo] = useState('');
  const answer = useAction(
    async (decision: Decision) => {
      const extent = isUnit && decision === 'approve' ? 'unit' : 'call';
      const up_to =
        extent === 'unit' && money && upTo.trim()
          ? toMinor('up_to', upTo, money.minor_units, money.currency)
          : undefined;
      await api.post(at`/v1/approvals/${id}/answer`, { decision, note, extent, up_to });
      return decision;
    },
    (decision) => onAnswered?.(approval, decision),
  );

  if (status !== 'open') {
    return (
      <div className="stack" role="status">
        <Result approval={approval} />
        {note.trim() && note.trim() !== approval.note?.trim() && <UnsentNote text={note} />}
        {!onAnswered && (
          <Link className="button" to="/queue">
            Back to the queue
          </Link>
        )}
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
  const isNamed = isNoun(approval.requires) || approval.skill_id === null || approval.requires === 'unlisted';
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
          aria-keyshortcuts="N"
          value={note}
          onChange={({ target }) => setNote(target.value)}
        />
        <div className="answers">
          <SteadyButton
            className="button danger"
            aria-keyshortcuts="D"
            disabled={answer.isPending}
            onClick={() => answer.mutate('decline')}
          >
            Decline
          </SteadyButton>
          <SteadyButton
            className="button primary"
            aria-keyshortcuts="A"
            disabled={answer.isPending}
            onClick={() => answer.mutate('approve')}
          >
            Approve{isNamed ? '' : ':'} {actOf(approval)}
          </SteadyButton>
        </div>
      </Form>
    </Card>
  );
}
