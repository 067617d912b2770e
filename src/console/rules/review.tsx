/** The form for marking a flagged payment as fine or as a violation. */
import { type ReactNode, useState } from 'react';
import { Link } from 'react-router';
import { api, at } from '../api/client.js';
import { useAction } from '../api/hooks.js';
import { useMe } from '../api/session.js';
import { TextArea } from '../components/fields.js';
import { Form } from '../components/form.js';
import { Card, Notice } from '../components/page.js';
import { SteadyButton } from '../components/steady-button.js';
import { Time } from '../components/time.js';
import { Untrusted } from '../components/untrusted.js';
import type { Decision } from './views.js';

export function Review({ decision: { id, waiting, review } }: { decision: Decision }): ReactNode {
  const { can } = useMe();
  const [note, setNote] = useState('');
  const marking = useAction((mark: 'fine' | 'violation') => api.post(at`/v1/decisions/${id}/review`, { mark, note }));

  if (!waiting) {
    const isLate = marking.error?.status === 409;
    if (!review && !isLate) return null;
    return (
      <div className="stack" role="status">
        {isLate && <Notice tone="warning" title="Your mark came too late, and was not counted" />}
        {review && (
          <Notice
            tone={review.mark === 'fine' ? 'good' : 'bad'}
            title={review.mark === 'fine' ? 'Marked as fine' : 'Marked as a violation'}
          >
            By <Untrusted text={review.by.name} />, <Time at={review.at} />.
            {review.note && (
              <>
                {' '}
                Note: <Untrusted text={review.note} />
              </>
            )}
          </Notice>
        )}
        {!marking.isIdle && (
          <Link className="button" to="/queue">
            Back to the queue
          </Link>
        )}
      </div>
    );
  }
  if (!can('approvals:answer')) {
    return (
      <Notice tone="neutral" title="You cannot review this">
        It waits for someone with a role that may answer approvals, such as approver or admin.
      </Notice>
    );
  }
  return (
    <Card title="Your review" lead="The payment has been made. Your mark is final, and takes it out of the queue.">
      <Form action={marking}>
        <TextArea
          name="note"
          label="Note (optional)"
          rows={1}
          value={note}
          onChange={({ target }) => setNote(target.value)}
        />
        <div className="columns">
          <SteadyButton
            className="button danger"
            disabled={marking.isPending}
            onClick={() => marking.mutate('violation')}
          >
            Mark as a violation
          </SteadyButton>
          <SteadyButton className="button primary" disabled={marking.isPending} onClick={() => marking.mutate('fine')}>
            Mark as fine
          </SteadyButton>
        </div>
      </Form>
    </Card>
  );
}
