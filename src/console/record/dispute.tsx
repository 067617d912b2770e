/** The form for disputing a record, or the dispute if there is one. */
import { type ReactNode, useEffect, useRef, useState } from 'react';
import { Link } from 'react-router';
import { api, at } from '../api/client.js';
import { useAction } from '../api/hooks.js';
import { useMe } from '../api/session.js';
import type { Wording } from '../components/confirm.js';
import { TextArea } from '../components/fields.js';
import { Form } from '../components/form.js';
import { Card, Notice } from '../components/page.js';
import { Term } from '../components/term.js';
import { Time } from '../components/time.js';
import { UnsentNote } from '../components/unsent-note.js';
import { Lines, Untrusted } from '../components/untrusted.js';
import type { Recorded } from './words.js';

export function Dispute({ record: { id, via, dispute } }: { record: Recorded }): ReactNode {
  const { can } = useMe();
  const [reason, setReason] = useState('');
  const isTyped = reason.trim() !== '';
  const action = useAction(() =>
    api.post<{ suspended_policy_id: string | null }>(at`/v1/records/${id}/dispute`, { reason }),
  );

  // The form that had the focus is gone, so move the focus to the result.
  const result = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (action.isSuccess) result.current?.focus();
  }, [action.isSuccess]);

  if (dispute) {
    const suspended = action.data?.suspended_policy_id;
    return (
      <div ref={result} className="stack" tabIndex={-1}>
        <Notice tone="bad" title="Disputed">
          <p>
            <Lines text={dispute.reason} />
          </p>
          <p className="small">
            By <Untrusted text={dispute.by.name} />, <Time at={dispute.at} utc />
          </p>
          {suspended && (
            <p>
              <Link to={`/policies/${suspended}`}>The policy</Link> is back in <Term of="trial" />, and approves nothing
              until someone turns it on.
            </p>
          )}
        </Notice>
        {isTyped && !action.isSuccess && !action.isPending && <UnsentNote text={reason} />}
      </div>
    );
  }

  if (!can('records:dispute')) {
    const lead = 'To dispute it, ask someone with the permission “Dispute records”, such as an approver or an auditor.';
    return <Card title="Was this wrong?" lead={lead} />;
  }
  const question: Wording = {
    title: 'Dispute this record?',
    verb: 'Dispute it',
    children: (
      <p>
        A dispute cannot be taken back.
        {via === 'policy' && ' The policy that approved this request will approve nothing until someone turns it on.'}
      </p>
    ),
  };
  return (
    <Card title="Was this wrong?" lead="A dispute marks this record as wrong. It does not undo the request.">
      <Form action={action} confirm={() => isTyped && question} onSubmit={() => action.mutate()}>
        <TextArea
          name="reason"
          label="Reason"
          maxLength={2000}
          value={reason}
          onChange={({ target }) => setReason(target.value)}
        />
        <div>
          <button className="button danger">Dispute this record</button>
        </div>
      </Form>
    </Card>
  );
}
