/** Asks before a link, the Back button or closing the tab throws away what the user has typed. */
import { type ReactNode, useEffect } from 'react';
import { useBlocker } from 'react-router';
import { queries } from '../api/hooks.js';
import { Dialog } from '../components/dialog.js';
import { hasUnsavedWork } from '../components/unsaved.js';

export function KeepWork(): ReactNode {
  // A write that succeeds may go on to another page before it counts as finished. Its work is saved by then.
  const blocker = useBlocker(
    ({ currentLocation, nextLocation }) =>
      currentLocation.pathname !== nextLocation.pathname && queries.isMutating() === 0 && hasUnsavedWork(),
  );
  useEffect(() => {
    const ask = (event: Event): void => {
      if (hasUnsavedWork()) event.preventDefault();
    };
    addEventListener('beforeunload', ask);
    return () => removeEventListener('beforeunload', ask);
  }, []);

  if (blocker.state !== 'blocked') return null;
  return (
    <Dialog title="Leave without saving?" onCancel={blocker.reset}>
      <p>What you entered on this page has not been saved.</p>
      <div className="row">
        <button type="button" className="button primary" onClick={blocker.reset}>
          Stay here
        </button>
        <button type="button" className="button danger" onClick={blocker.proceed}>
          Leave and discard it
        </button>
      </div>
    </Dialog>
  );
}
