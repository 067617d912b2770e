/** Shows a new key or link, with a button that copies it. */
import type { ReactNode } from 'react';
import { Copy } from './copy.js';
import { Notice } from './page.js';

interface SecretProps {
  kind: 'key' | 'link';
  value: string;
  /** Instructions for using the secret. */
  children: ReactNode;
}

/** The server returns the secret only once, so this takes the focus to make sure that the user notices it. */
export function Secret({ kind, value, children }: SecretProps): ReactNode {
  return (
    <Notice tone="good" role="status" title={`Copy this ${kind} now: it is not shown again`}>
      <p className="row secret">
        <code>{value}</code>
        <Copy text={value} label={`Copy the ${kind}`} takesFocus />
      </p>
      <p>{children}</p>
    </Notice>
  );
}
