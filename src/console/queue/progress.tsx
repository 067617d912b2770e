/** Shows how far an approval has come: who has answered, who still must, and why the user may not. */
import type { ReactNode } from 'react';
import { useMe } from '../api/session.js';
import { Badge } from '../components/badge.js';
import { Card, Notice } from '../components/page.js';
import { AnswerList } from '../components/people.js';
import { Term } from '../components/term.js';
import { Time } from '../components/time.js';
import { Untrusted } from '../components/untrusted.js';
import { capitalised, morePeople } from '../components/wording.js';
import { type Approval, type Progress, stillNeeded } from './words.js';

export function tallyOf({ approvers_so_far, approvers_needed }: Omit<Progress, 'is_escalated'>): string {
  return `${approvers_so_far} of ${approvers_needed} approvals`;
}

/** Whether there is more to say than that the user's yes would decide it. */
export function involvesOthers({ approvers_needed, can_answer }: Progress): boolean {
  return approvers_needed > 1 || !can_answer;
}

/** One line for a row: whose turn it is. */
export function WhoseTurn({ of, roles }: { of: Progress; roles: string[] }): ReactNode {
  const why = {
    not_asked: `Waits for ${roles.join(' or ')}`,
    requester: 'You requested it',
    already_approved: 'You said yes',
  };
  return (
    <>
      {of.approvers_needed > 1 && <Badge>{tallyOf(of)}</Badge>}
      {of.cannot_answer_because ? (
        <span className="muted small">{why[of.cannot_answer_because]}</span>
      ) : (
        <Badge tone="info">Needs you</Badge>
      )}
    </>
  );
}

/** Renders nothing for an approval that one person answers in the ordinary way. */
export function Answers({ approval }: { approval: Approval }): ReactNode {
  const { status, answers, approvers_needed, escalated_at, asked_role_ids, answered_by } = approval;
  const isOpen = status === 'open';
  const isShared = answers.length > (answered_by ? 1 : 0) || (isOpen && approvers_needed > 1);
  if (!isShared && !escalated_at) return null;
  return (
    <Card title={isOpen && approvers_needed > 1 ? tallyOf(approval) : 'Answers'}>
      {isOpen && approvers_needed > 1 && (
        <p>
          The <Term of="route" /> for {approval.risk} risk needs {approvers_needed} different people to say yes. One
          decline ends it.
        </p>
      )}
      {escalated_at && (
        <p>
          <Term of="escalation">Escalated</Term> on <Time at={escalated_at} />
          {isOpen && `. It is now put to ${asked_role_ids.join(' or ')}`}.
        </p>
      )}
      {isShared && answers.length > 0 && <AnswerList of={answers} />}
      {isOpen && answers.some(({ by }) => !approval.approved_by.some(({ id }) => id === by.id)) && (
        <p className="muted">A yes no longer counts once the person who gave it may not approve this request.</p>
      )}
    </Card>
  );
}

/** Says why the user cannot approve an open approval, and who can. */
export function WhyNot({ approval }: { approval: Approval }): ReactNode {
  const { cannot_answer_because: bar, can_decline, risk, asked_role_ids, answerers } = approval;
  const { can } = useMe();
  const who = (
    <>
      It is waiting for {asked_role_ids.join(' or ')}:{' '}
      <Untrusted text={answerers.join(', ') || 'nobody else holds such a role yet'} />.
    </>
  );
  if (bar === 'already_approved') {
    return (
      <Notice title={`You said yes. It still needs ${morePeople(stillNeeded(approval))}`}>
        Nothing has been sent. {who}
      </Notice>
    );
  }
  return (
    <Notice tone="neutral" title={can_decline ? 'You cannot approve this' : 'You cannot answer this'}>
      {bar === 'requester' ? (
        <>
          You are its <Term of="requester" />, so someone else must approve it
        </>
      ) : can('approvals:answer') ? (
        `${capitalised(risk)} risk is put to other roles`
      ) : (
        'None of your roles may answer approvals'
      )}
      . {who}
    </Notice>
  );
}
