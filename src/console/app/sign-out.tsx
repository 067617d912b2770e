/** The button that ends the session. It asks first about unsaved work, which could not be saved afterwards. */
import { type ReactNode, useState } from 'react';
import { api } from '../api/client.js';
import { useAction } from '../api/hooks.js';
import { Discard } from '../components/discard.js';
import { hasUnsavedWork } from '../components/unsaved.js';

export function SignOut(): ReactNode {
  const [isAsking, setAsking] = useState(false);
  const signOut = useAction(
    () => api.delete('/v1/session'),
    () => location.assign('/sign-in'),
  );
  const leave = (): void => {
    setAsking(false);
    signOut.mutate();
  };
  return (
    <>
      <button type="button" className="link" onClick={() => (hasUnsavedWork() ? setAsking(true) : leave())}>
        Sign out
      </button>
      {signOut.error && <p role="alert">You are still signed in. {signOut.error.message}</p>}
      {isAsking && <Discard verb="Sign out" onStay={() => setAsking(false)} onDiscard={leave} />}
    </>
  );
}
