/** Requires a session, and chooses the workspace, for every page behind sign-in. */
import { type ReactNode, useState } from 'react';
import { Navigate, useLocation } from 'react-router';
import { actIn, withQuery } from '../api/client.js';
import { SESSION, useGet } from '../api/hooks.js';
import { type Me, MeContext, type Session } from '../api/session.js';
import { Loaded } from '../components/loaded.js';
import { Shell } from './shell.js';

const WORKSPACE_STORAGE_KEY = 'countersign workspace';

/** Redirects a visitor with no session to sign-in, which returns them to this address afterwards. */
export function SignedIn(): ReactNode {
  const { pathname, search } = useLocation();
  const session = useGet<Session>(SESSION);
  if (session.error?.status === 401 || session.data?.workspaces.length === 0) {
    return <Navigate replace to={withQuery('/sign-in', { next: pathname + search })} />;
  }
  if (session.data) return <InWorkspace session={session.data} />;
  return (
    <main className="sign-in-frame">
      <Loaded from={session}>{() => null}</Loaded>
    </main>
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
