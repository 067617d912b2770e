/** Names the people behind a request: who asked for it, and who answered. */
import { Fragment, type ReactNode } from 'react';
import type { answerView } from '../../control/storage/answers.js';
import type { View } from '../api/wire.js';
import { Time } from './time.js';
import { Lines, Untrusted } from './untrusted.js';

/** A requester who is not a member has no name. */
type Named = { name: string | null; email: string };

/** Each name is isolated by itself, so that one cannot change how the next reads. */
export function Names({ of, withEmail }: { of: Named[]; withEmail?: boolean | undefined }): ReactNode {
  return of.map(({ name, email }, index) => (
    <Fragment key={email}>
      {index > 0 && (index === of.length - 1 ? ' and ' : ', ')}
      <Untrusted text={name && withEmail ? `${name} (${email})` : (name ?? email)} />
    </Fragment>
  ));
}

type Answer = View<typeof answerView>;

/** Each person's answer, with its time and note. */
export function AnswerList({ of, utc = false }: { of: Answer[]; utc?: boolean }): ReactNode {
  return (
    <ol className="ruled" aria-label="Answers">
      {of.map(({ by, decision, at, note }) => (
        <li key={`${by.id} ${at}`}>
          <strong>
            <Untrusted text={by.name} />
          </strong>{' '}
          {decision === 'approve' ? 'said yes' : 'declined'}, <Time at={at} utc={utc} />
          {note && (
            <p>
              Note: <Lines text={note} />
            </p>
          )}
        </li>
      ))}
    </ol>
  );
}
