/** The basic layout components: pages, cards, notices and empty states. */
import { type ReactNode, useId } from 'react';
import { Link, NavLink } from 'react-router';
import type { ApiError } from '../api/client.js';
import type { Tone } from './badge.js';

interface PageProps {
  /** Never pass text from an agent: the title is also the browser tab's name. */
  title: string;
  lead?: ReactNode;
  actions?: ReactNode;
  back?: [to: string, label: string];
  /** Sibling pages. */
  tabs?: [to: string, label: string][];
  narrow?: boolean;
  children: ReactNode;
}

export function Page({ title, lead, actions, back, tabs, narrow, children }: PageProps): ReactNode {
  return (
    <div className={narrow ? 'page narrow' : 'page'}>
      <title>{`${title} · Countersign`}</title>
      <header>
        {back && (
          <Link className="back" to={back[0]}>
            {back[1]}
          </Link>
        )}
        <div className="spread">
          <h1>{title}</h1>
          {actions && <div className="row">{actions}</div>}
        </div>
        {lead && <div className="lead">{lead}</div>}
        {tabs && tabs.length > 0 && (
          <nav className="tabs" aria-label="In this section">
            {tabs.map(([to, label]) => (
              <NavLink key={to} to={to} end={tabs.some(([other]) => other.startsWith(`${to}/`))}>
                {label}
              </NavLink>
            ))}
          </nav>
        )}
      </header>
      {children}
    </div>
  );
}

interface CardProps {
  title: string;
  lead?: ReactNode;
  actions?: ReactNode;
  children?: ReactNode;
}

export function Card({ title, lead, actions, children }: CardProps): ReactNode {
  const id = useId();
  return (
    <section className="card" aria-labelledby={id}>
      <header className="spread">
        <div>
          <h2 id={id}>{title}</h2>
          {lead && <p className="muted">{lead}</p>}
        </div>
        {actions && <div className="row">{actions}</div>}
      </header>
      {children}
    </section>
  );
}

interface NoticeProps {
  tone?: Tone;
  title?: ReactNode;
  /** Set this if the notice appears in response to an event, so that a screen reader announces it. */
  role?: 'status' | 'alert';
  children?: ReactNode;
}

export function Notice({ tone = 'info', title, role, children }: NoticeProps): ReactNode {
  return (
    <div className={`notice ${tone}`} role={role}>
      {title && <strong>{title}</strong>}
      {children && <div>{children}</div>}
    </div>
  );
}

/** Shows why an action failed, for an action that has no form. The page itself shows a conflict. */
export function Failure({ error }: { error: ApiError | null }): ReactNode {
  return (
    error &&
    !error.isConflict && (
      <Notice tone="bad" role="alert">
        {error.message}
      </Notice>
    )
  );
}

/** The placeholder for an empty list. `children` tell the user what to do first. */
export function Empty({ title, children }: { title: string; children: ReactNode }): ReactNode {
  return (
    <div className="empty">
      <strong>{title}</strong>
      <div>{children}</div>
    </div>
  );
}
