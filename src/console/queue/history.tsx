/** Tells an approver what has gone before: like requests of the last day, and whether the payee is a new one. */
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { labelIn, payeeWordsOf, similarInWords } from '../../engine/approval-words.js';
import { useMe } from '../api/session.js';
import { Notice } from '../components/page.js';
import { Names } from '../components/people.js';
import { Time } from '../components/time.js';
import { Lines, Untrusted } from '../components/untrusted.js';
import { Value } from '../components/values.js';
import type { Approval } from './words.js';

type Similar = Approval['similar'][number];

export function SimilarRequests({ approval: { similar, labels } }: { approval: Approval }): ReactNode {
  return [...new Set(similar.map(similarInWords))].map((title) => {
    const all = similar.filter((each) => similarInWords(each) === title);
    const { likeness, result } = all[0]!;
    const tone = result === 'declined' ? 'bad' : likeness === 'like' ? 'neutral' : 'warning';
    return (
      <Notice key={title} tone={tone} title={title}>
        {all.map((each) => (
          <Earlier key={each.record_id ?? each.approval_id} request={each} labels={labels} />
        ))}
      </Notice>
    );
  });
}

function Earlier({ request, labels }: { request: Similar; labels: Approval['labels'] }): ReactNode {
  const { result, at, agent_id, money, differs, record_id, approval_id, answered_by, approved_by, note } = request;
  return (
    <p>
      <Past to={record_id ? `/record/${record_id}` : `/approvals/${approval_id}`} at={at} />
      {money && `, ${money.display}`}, from {agent_id}.
      {result !== 'open' && (
        <>
          {result === 'declined' ? ' Declined' : ' Approved'} by{' '}
          {answered_by ? <Names of={result === 'declined' ? [answered_by] : approved_by} /> : 'a policy'}.
        </>
      )}
      {differs.length > 0 && (
        <>
          {' '}
          It differs in <Untrusted text={differs.map((field) => labelIn(labels, field)).join(', ')} />.
        </>
      )}
      {note && (
        <>
          {' '}
          Note: <Lines text={note} />
        </>
      )}
    </p>
  );
}

/** A time, as a link for a person who can open it. */
function Past({ to, at }: { to: string; at: string }): ReactNode {
  const time = <Time at={at} />;
  return useMe().can('read') || !to.startsWith('/record') ? <Link to={to}>{time}</Link> : time;
}

export function Payees({ approval }: { approval: Approval }): ReactNode {
  const { payees } = approval;
  if (!payees) return null;
  const [isNew, isKnown] = payeeWordsOf(approval);
  const fresh = payees.compared.filter(({ last }) => !last);
  const known = payees.compared.flatMap(({ json, last }) => (last ? { json, ...last } : []));
  return (
    <>
      {fresh.length > 0 && (
        <Notice tone="info" title={isNew}>
          No request of this kind has been sent for{' '}
          {fresh.map(({ json }, index) => (
            <span key={index}>
              {index > 0 && ' or '}
              <Value json={json} />
            </span>
          ))}
          .
        </Notice>
      )}
      {known.length > 0 && (
        <Notice tone="neutral" title={isKnown}>
          {known.map(({ json, record_id, at, money, via }, index) => (
            <p key={index}>
              <Value json={json} />: last {money && `${money.display} `}on <Past to={`/record/${record_id}`} at={at} />,
              approved by a {via}.
            </p>
          ))}
        </Notice>
      )}
      {payees.not_compared > 0 && (
        <Notice tone="warning" title={`Not compared with the record: ${payees.not_compared} of those that it goes to`}>
          They are hidden, long or too many to look up, so they may be new.
        </Notice>
      )}
    </>
  );
}
