/** The form for approving or declining a request. */
import { type ReactNode, useRef, useState } from 'react';
import { Link } from 'react-router';
import { isNoun } from '../../engine/acts.js';
import { api, at } from '../api/client.js';
import { useAction } from '../api/hooks.js';
import { Input, TextArea, Tick } from '../components/fields.js';
import { Form } from '../components/form.js';
import { Card } from '../components/page.js';
import { SteadyButton } from '../components/steady-button.js';
import { UnsentNote } from '../components/unsent-note.js';
import { toMinor } from '../components/whole-units.js';
import { actOf, morePeople } from '../components/wording.js';
import { WhyNot } from './progress.js';
import { Result } from './result.js';
import { type Answered, type Approval, type Decision, stillNeeded } from './words.js';

const NARROWEST = ' This applies only if everyone who approves ticks it, and the lowest of their limits counts.';

export type OnAnswered = (approval: Answered, decision: Decision) => void;

export function Answer({
  approval,
  onAnswered,
}: {
  approval: Approval;
  onAnswered?: OnAnswered | undefined;
}): ReactNode {
  const { id, status, can_answer, can_decline, cannot_answer_because, covers, money, approvers_needed } = approval;
  const report = useRef<HTMLDivElement>(null);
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
      return {
        decision,
        after: await api.post<Answered>(at`/v1/approvals/${id}/answer`, { decision, note, extent, up_to }),
      };
    },
    ({ after, decision }) => {
      setNote('');
      // The button is about to go, and would take the focus with it.
      report.current?.focus();
      onAnswered?.(after, decision);
    },
  );

  const isOpen = status === 'open';
  const others = stillNeeded(approval) - 1;
  const isNamed = isNoun(approval.requires) || approval.skill_id === null || approval.requires === 'unlisted';
  const form = (
    <Card title="Your answer">
      <Form action={answer}>
        {can_answer && covers && (
          <Tick
            checked={isUnit}
            onChange={({ target }) => setUnit(target.checked)}
            label={`Also approve further requests for this ${covers}`}
            hint={`Ten requests at most, this one included, to the same address, until the agent's turn ends.${approvers_needed > 1 ? NARROWEST : ''}`}
          />
        )}
        {can_answer && isUnit && money && (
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
        {can_answer && others > 0 && (
          <p className="muted">After your yes, it still needs {morePeople(others)} before anything is sent.</p>
        )}
        <div className="answers" key={String(can_answer)}>
          <SteadyButton
            className="button danger"
            aria-keyshortcuts="D"
            disabled={answer.isPending}
            onClick={() => answer.mutate('decline')}
          >
            {cannot_answer_because === 'already_approved' ? 'Decline, and take back your yes' : 'Decline'}
          </SteadyButton>
          {can_answer && (
            <SteadyButton
              className="button primary"
              aria-keyshortcuts="A"
              disabled={answer.isPending}
              onClick={() => answer.mutate('approve')}
            >
              Approve{isNamed ? '' : ':'} {actOf(approval)}
            </SteadyButton>
          )}
        </div>
      </Form>
    </Card>
  );
  return (
    <>
      <div className="stack report" role="status" ref={report} tabIndex={-1}>
        {isOpen ? !can_answer && <WhyNot approval={approval} /> : <Result approval={approval} />}
        {!isOpen && note.trim() && !approval.answers.some((each) => each.note?.trim() === note.trim()) && (
          <UnsentNote text={note} />
        )}
        {!onAnswered && (!isOpen || cannot_answer_because === 'already_approved') && (
          <Link className="button" to="/queue">
            Back to the queue
          </Link>
        )}
      </div>
      {can_decline && form}
    </>
  );
}
