/** A button that copies text, and says whether it did. */
import { type ReactNode, useEffect, useRef, useState } from 'react';

export function Copy({ text, label, takesFocus }: { text: string; label: string; takesFocus?: boolean }): ReactNode {
  const button = useRef<HTMLButtonElement>(null);
  const [outcome, setOutcome] = useState<string>();
  useEffect(() => {
    if (takesFocus) button.current?.focus();
  }, [takesFocus]);

  async function copy(): Promise<void> {
    try {
      await navigator.clipboard.writeText(text);
      setOutcome('Copied');
    } catch {
      setOutcome('The browser would not copy it. Select it and copy it yourself.');
    }
  }
  return (
    <>
      <button ref={button} type="button" className="button small" onClick={() => void copy()}>
        {label}
      </button>
      {outcome}
    </>
  );
}
