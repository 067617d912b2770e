/** The form for disputing a record, or the dispute if there is one. */
import { type ReactNode, useEffect, useRef } from 'react';
import { Link } from 'react-router';
import { api, at } from '../api/client.js';
import { useAction } from '../api/hooks.js';
import { useMe } from '../api/session.js';
import { TextArea } from '../components/fields.js';
import { Form, textIn } from '../components/form.js';
import { Card, Notice } from '../components/page.js';
import { Time } from '../components/time.js';
import { Untrusted } from '../components/untrusted.js';
import type { Recorded } from './words.js';

export function Dispute({ record: { id, via, dispute } }: { record: Recorded }): ReactNode {
  const { can } = useMe();
  const action = useAction((reason: string) =>
    api.post<{ suspended_policy_id: string | null }>(at`/v1/records/${id}/dispute`, { reason }),
  );

  // The form that had the focus is gone, so move the focus to the result.
  const result = useRef<HTMLDivElement>(null);
  const isAnswered = action.isSuccess || action.isError;
  useEffect(() => {
    if (isAnswered) result.current?.focus();
  }, [isAnswered]);

  if (dispute) {
    const suspended = action.data?.suspended_policy_id;
    return (
      <div ref={result} tabIndex={-1}>
        <Notice tone="bad" title={action.error?.status === 409 ? 'Someone else disputed it first' : 'Disputed'}>
          <p>
            <Untrusted text={dispute.reason} />
          </p>
          <p className="small">
            By <Untrusted text={dispute.by.name} />, <Time at={dispute.at} />
          </p>
          {suspended && (
            <p>
              <Link to={`/policies/${suspended}`}>The policy</Link> is back in trial, and lets nothing out until someone
              turns it on.
            </p>
          )}
        </Notice>
      </div>
    );
  }

  if (!can('records:dispute')) {
    return (
      <Card title="Was this wrong?" lead="To dispute it, ask someone with records:dispute, such as an approver." />
    );
  }
  const effect = via === 'policy' ? ', and puts the policy back in trial if it is on' : '';
  return (
    <Card title="Was this wrong?" lead={`A dispute marks this record for good${effect}. It does not undo the request.`}>
      <Form action={action} onSubmit={(form) => action.mutate(textIn(form, 'reason'))}>
        <TextArea name="reason" label="Reason" maxLength={2000} />
        <div>
          <button className="button danger">Dispute this record</button>
        </div>
      </Form>
    </Card>
  );
}
