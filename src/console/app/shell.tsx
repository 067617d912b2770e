/** The layout around every signed-in page: navigation, the emergency stop, workspace picker and sign-out. */
import './shell.css';
import { type ReactNode, useEffect, useRef, useState } from 'react';
import { Link, Outlet, ScrollRestoration, useLocation, useMatches } from 'react-router';
import { Stop, SuspensionBanner } from '../agents/suspension.js';
import { useMe } from '../api/session.js';
import { Select } from '../components/fields.js';
import mark from '../components/mark.svg';
import { Conflict } from './conflict.js';
import { KeepWork } from './keep-work.js';
import { sectionsFor } from './sections.js';
import { SignOut } from './sign-out.js';

export function Shell(): ReactNode {
  const me = useMe();
  const { session, workspace } = me;
  const { pathname } = useLocation();
  const [isOpen, setOpen] = useState(false);
  const main = useRef<HTMLElement>(null);

  // A route whose addresses are views of one page says so in its handle. That page keeps its state and its own focus.
  const page = (useMatches().at(-1)?.handle as { page: string } | undefined)?.page ?? pathname;

  // Move the focus to the top of each new page, as a page load would, so that it never lands on an Approve button.
  const shown = useRef(page);
  useEffect(() => {
    if (shown.current !== page) main.current?.focus({ preventScroll: true });
    shown.current = page;
  }, [page]);
  useEffect(() => setOpen(false), [pathname]);

  return (
    <div className="shell">
      <header className="side">
        <a className="button skip" href="#main">
          Skip to the page
        </a>
        <div>
          <Link className="brand" to="/">
            <img src={mark} alt="" width={26} height={26} />
            Countersign
          </Link>
          <button type="button" className="button small toggle" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
            Menu
          </button>
          <div className="menu">
            <nav aria-label="Sections">
              {sectionsFor(me).map(({ label, paths }) => (
                <Link
                  key={label}
                  to={paths[0]}
                  aria-current={paths.some((path) => pathname.startsWith(path)) || undefined}
                >
                  {label}
                </Link>
              ))}
            </nav>
            <div className="who stack tight small">
              <Stop agentId={null} className="button small danger" />
              {session.workspaces.length > 1 ? (
                <Select
                  name="workspace"
                  label="Workspace"
                  value={workspace.id}
                  options={session.workspaces.map(({ id }) => [id, id])}
                  onChange={({ target }) => location.assign(`/?workspace=${encodeURIComponent(target.value)}`)}
                />
              ) : (
                <p className="muted">Workspace: {workspace.id}</p>
              )}
              <div className="spread">
                <Link to="/account">{workspace.name}</Link>
                <SignOut />
              </div>
            </div>
          </div>
        </div>
      </header>
      <main id="main" ref={main} tabIndex={-1}>
        <SuspensionBanner />
        <Conflict key={`conflict ${pathname}`} />
        <Outlet key={page} />
      </main>
      <KeepWork />
      <ScrollRestoration />
    </div>
  );
}
