/** The form for marking a flagged payment as fine or as a violation. */
import { type ReactNode, useState } from 'react';
import { Link } from 'react-router';
import { api, at } from '../api/client.js';
import { useAction } from '../api/hooks.js';
import { useMe } from '../api/session.js';
import { Ask } from '../components/confirm.js';
import { TextArea } from '../components/fields.js';
import { Form } from '../components/form.js';
import { Card, Notice } from '../components/page.js';
import { Time } from '../components/time.js';
import { UnsentNote } from '../components/unsent-note.js';
import { Lines, Untrusted } from '../components/untrusted.js';
import type { Decision } from './views.js';

const MARKS = {
  violation: { words: 'a violation', tone: 'danger' },
  fine: { words: 'fine', tone: 'primary' },
} as const;
type Mark = keyof typeof MARKS;

export function Review({ decision: { id, waiting, review, money } }: { decision: Decision }): ReactNode {
  const { can } = useMe();
  const [note, setNote] = useState('');
  const [asked, setAsked] = useState<Mark>();
  const marking = useAction((mark: Mark) => api.post(at`/v1/decisions/${id}/review`, { mark, note }));

  if (!waiting) {
    const isNoteLeft = note.trim() !== '' && !marking.isSuccess && !marking.isPending;
    if (!review && !isNoteLeft) return null;
    return (
      <div className="stack" role="status">
        {review && (
          <Notice tone={review.mark === 'fine' ? 'good' : 'bad'} title={`Marked as ${MARKS[review.mark].words}`}>
            By <Untrusted text={review.by.name} />, <Time at={review.at} />.
            {review.note && (
              <p>
                Note: <Lines text={review.note} />
              </p>
            )}
          </Notice>
        )}
        {isNoteLeft && <UnsentNote text={note} />}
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
        It waits for someone with a role that may approve and decline, such as approver or admin.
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
          {Object.entries(MARKS).map(([mark, { words, tone }]) => (
            <button key={mark} type="button" className={`button ${tone}`} onClick={() => setAsked(mark as Mark)}>
              Mark as {words}
            </button>
          ))}
        </div>
      </Form>
      {asked && (
        <Ask
          title={`Mark this payment of ${money.display} as ${MARKS[asked].words}?`}
          verb={`It is ${MARKS[asked].words}`}
          tone={MARKS[asked].tone}
          onClose={() => setAsked(undefined)}
          onConfirm={() => {
            setAsked(undefined);
            marking.mutate(asked);
          }}
        >
          <p>Nobody can change the mark afterwards.</p>
        </Ask>
      )}
    </Card>
  );
}
