/** Says when the server refused a write because it conflicts with the current state, such as someone else's answer. */
import { useMutationState } from '@tanstack/react-query';
import { type ReactNode, useEffect, useRef, useState } from 'react';
import { ApiError } from '../api/client.js';
import { Untrusted } from '../components/untrusted.js';

/**
 * This belongs to the page and not to the form. After a conflict the page shows the server's state, which often no
 * longer has the form in it.
 */
export function Conflict(): ReactNode {
  const [openedAt] = useState(Date.now);
  const latest = useMutationState().at(-1);
  const error = latest && latest.submittedAt >= openedAt && latest.error instanceof ApiError ? latest.error : null;
  const notice = useRef<HTMLDivElement>(null);
  useEffect(() => notice.current?.focus(), [error]);

  if (!error?.isConflict) return null;
  return (
    <div ref={notice} className="notice warning conflict" role="alert" tabIndex={-1}>
      <strong>That was not done</strong>
      <Untrusted text={error.message} />
      {error.isStale && (
        <p>
          What you entered is still here.{' '}
          <a href={location.href} target="_blank" rel="noreferrer">
            Open the current version in a new tab
          </a>
          , and copy your change into it.
        </p>
      )}
    </div>
  );
}
