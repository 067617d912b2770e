/** One setting in a list, with a form that opens under it. A change may have to wait for another person. */
import { type ReactNode, useEffect, useRef, useState } from 'react';
import { Link } from 'react-router';
import type { Proposed } from '../../control/responses/views.js';
import { at } from '../api/client.js';
import { queries, useGet } from '../api/hooks.js';
import { useMe } from '../api/session.js';
import { Notice } from '../components/page.js';

/** Takes the API's answer to the write, which is a `Proposed` if nothing has changed yet. */
export type OnSaved = (answer: object) => void;

interface SettingProps {
  name: string;
  about: string;
  /** What the button changes, for a screen reader. */
  subject: string;
  form: ((onSaved: OnSaved) => ReactNode) | undefined;
  children?: ReactNode;
}

/** The form closes after any write, so that what stays on the page is what is in force. */
export function SettingRow({ name, about, subject, form, children }: SettingProps): ReactNode {
  const { canDelegate } = useMe();
  const [isOpen, setOpen] = useState(false);
  const [proposed, setProposed] = useState<Proposed>();
  const toggle = useRef<HTMLButtonElement>(null);
  const onSaved: OnSaved = (answer) => {
    setProposed('proposal_id' in answer ? (answer as Proposed) : undefined);
    setOpen(false);
    toggle.current?.focus();
  };
  return (
    <li className="stack tight">
      <div className="policy-heading">
        <p>
          <strong>{name}</strong> <span className="muted small">{about}</span>
        </p>
        {canDelegate && form && (
          <button
            ref={toggle}
            type="button"
            className="button small"
            aria-expanded={isOpen}
            onClick={() => setOpen(!isOpen)}
          >
            {isOpen ? 'Close' : 'Change'}
            <span className="visually-hidden"> {subject}</span>
          </button>
        )}
      </div>
      {children}
      {proposed && <NotYet {...proposed} />}
      {isOpen && form?.(onSaved)}
    </li>
  );
}

/** It goes once the proposal is settled, and the page then shows the result. */
function NotYet({ proposal_id, message }: Proposed): ReactNode {
  const { data } = useGet<{ status: string }>(at`/v1/policy-proposals/${proposal_id}`, { live: true });
  const isSettled = data !== undefined && data.status !== 'open';
  useEffect(() => {
    if (isSettled) void queries.invalidateQueries();
  }, [isSettled]);
  return (
    !isSettled && (
      <Notice tone="warning" role="alert" title="Waiting for another person">
        {message} <Link to={at`/proposals/${proposal_id}`}>See the proposal</Link>
      </Notice>
    )
  );
}
