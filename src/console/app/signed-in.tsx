/** Requires a session, and chooses the workspace, for every page behind sign-in. */
import { type ReactNode, useState } from 'react';
import { Navigate, useLocation } from 'react-router';
import { actIn, withQuery } from '../api/client.js';
import { queries, SESSION, useGet } from '../api/hooks.js';
import { type Me, MeContext, type Session } from '../api/session.js';
import { Loaded } from '../components/loaded.js';
import { hasUnsavedWork } from '../components/unsaved.js';
import { Shell } from './shell.js';

const WORKSPACE_STORAGE_KEY = 'countersign workspace';

/**
 * Redirects a visitor with no session to sign-in, which returns them to this address afterwards. If the session ends
 * while the page holds unsaved work, the page stays, and the user signs in again in another tab.
 */
export function SignedIn(): ReactNode {
  const { pathname, search } = useLocation();
  const session = useGet<Session>(SESSION);
  const hasEnded = session.error?.status === 401;
  if ((hasEnded && !hasUnsavedWork()) || session.data?.workspaces.length === 0) {
    return <Navigate replace to={withQuery('/sign-in', { next: pathname + search })} />;
  }
  if (session.data) {
    return (
      <>
        {hasEnded && <SessionEnded retry={() => void queries.invalidateQueries()} />}
        <InWorkspace session={session.data} />
      </>
    );
  }
  return (
    <main className="sign-in-frame">
      <Loaded from={session}>{() => null}</Loaded>
    </main>
  );
}

function SessionEnded({ retry }: { retry: () => void }): ReactNode {
  return (
    <section className="notice warning session-ended" role="alert" aria-label="Session">
      <strong>Your session has ended, and what you entered is still here</strong>
      <p>
        <a href="/sign-in" target="_blank" rel="noreferrer">
          Sign in again in a new tab
        </a>
        , then{' '}
        <button type="button" className="link" onClick={retry}>
          carry on here
        </button>
        .
      </p>
    </section>
  );
}

/**
 * Chooses the workspace, which a link may name. The choice lasts until the page reloads, so that one workspace's
 * responses are never shown in another.
 */
function InWorkspace({ session }: { session: Session }): ReactNode {
  const [workspaceId] = useState(() => {
    const wanted = [
      new URLSearchParams(location.search).get('workspace'),
      sessionStorage.getItem(WORKSPACE_STORAGE_KEY),
    ];
    const ids = session.workspaces.map(({ id }) => id);
    const chosen = wanted.find((id) => id !== null && ids.includes(id)) ?? ids[0]!;
    sessionStorage.setItem(WORKSPACE_STORAGE_KEY, chosen);
    actIn(chosen);
    return chosen;
  });
  const lostWorkspace = { id: workspaceId, name: session.email, role_ids: [], authorities: [] };
  const workspace: Me['workspace'] = session.workspaces.find(({ id }) => id === workspaceId) ?? lostWorkspace;
  const can: Me['can'] = (...authorities) => authorities.every((each) => workspace.authorities.includes(each));
  return (
    <MeContext value={{ session, workspace, can, canDelegate: can('approvals:delegate', 'approvals:answer') }}>
      <Shell />
    </MeContext>
  );
}
