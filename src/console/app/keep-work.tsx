/** Asks before a link, the Back button or closing the tab throws away what the user has typed. */
import { type ReactNode, useEffect } from 'react';
import { useBlocker } from 'react-router';
import { hasJustSaved } from '../api/hooks.js';
import { Discard } from '../components/discard.js';
import { hasUnsavedWork } from '../components/unsaved.js';

/** A write that is still under way may yet fail, so its work counts as unsaved. */
const wouldLoseWork = (): boolean => !hasJustSaved() && hasUnsavedWork();

export function KeepWork(): ReactNode {
  const blocker = useBlocker(
    ({ currentLocation, nextLocation }) => currentLocation.pathname !== nextLocation.pathname && wouldLoseWork(),
  );
  useEffect(() => {
    const ask = (event: Event): void => {
      if (wouldLoseWork()) event.preventDefault();
    };
    addEventListener('beforeunload', ask);
    return () => removeEventListener('beforeunload', ask);
  }, []);

  return blocker.state === 'blocked' && <Discard verb="Leave" onStay={blocker.reset} onDiscard={blocker.proceed} />;
}
