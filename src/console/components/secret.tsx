/** Shows a new key or link, with a button that copies it. */
import { type ReactNode, useEffect, useRef, useState } from 'react';
import { Notice } from './page.js';

interface SecretProps {
  kind: 'key' | 'link';
  value: string;
  /** Instructions for using the secret. */
  children: ReactNode;
}

/** The server returns the secret only once, so this takes the focus to make sure that the user notices it. */
export function Secret({ kind, value, children }: SecretProps): ReactNode {
  const button = useRef<HTMLButtonElement>(null);
  const [outcome, setOutcome] = useState<string>();
  useEffect(() => button.current?.focus(), []);

  async function copy(): Promise<void> {
    try {
      await navigator.clipboard.writeText(value);
      setOutcome('Copied');
    } catch {
      setOutcome('The browser would not copy it. Select it and copy it yourself.');
    }
  }
  return (
    <Notice tone="good" role="status" title={`Copy this ${kind} now: it is not shown again`}>
      <p className="row secret">
        <code>{value}</code>
        <button ref={button} type="button" className="button small" onClick={() => void copy()}>
          Copy the {kind}
        </button>
        {outcome}
      </p>
      <p>{children}</p>
    </Notice>
  );
}
