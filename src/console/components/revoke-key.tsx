/** A button that revokes an API key or an agent's key. */
import type { ReactNode } from 'react';
import { api } from '../api/client.js';
import { Confirm } from './confirm.js';
import { Untrusted } from './untrusted.js';

export function RevokeKey({ name, path, onDone }: { name: string; path: string; onDone?: () => void }): ReactNode {
  return (
    <Confirm
      label={
        <>
          Revoke<span className="visually-hidden"> {name}</span>
        </>
      }
      className="button small danger"
      title="Revoke this key?"
      verb="Revoke the key"
      write={() => api.delete(path)}
      onDone={() => onDone?.()}
    >
      <p>
        <strong>
          <Untrusted text={name} />
        </strong>
      </p>
      <p>Whatever uses it stops working at once. This cannot be undone.</p>
    </Confirm>
  );
}
