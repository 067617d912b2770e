/** Asks before an action that cannot be undone. */
import { type ReactNode, useState } from 'react';
import { useAction } from '../api/hooks.js';
import { Dialog } from './dialog.js';
import { Failure } from './page.js';
import { SteadyButton } from './steady-button.js';

interface Question<Result> {
  /** The dialog's heading, such as "Revoke this key?". */
  title: string;
  /** The text of the button that goes ahead. It says what happens, such as "Revoke the key". */
  verb: string;
  tone?: 'danger' | 'primary';
  write: () => Promise<Result>;
  onDone?: (result: Result) => unknown;
  /** What will happen. */
  children: ReactNode;
}

/** A button, labelled `label`, that asks the question and then makes the write. */
export function Confirm<Result>({
  label,
  className = 'button danger',
  ...question
}: Question<Result> & { label: ReactNode; className?: string }): ReactNode {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <button type="button" className={className} aria-haspopup="dialog" onClick={() => setOpen(true)}>
        {label}
      </button>
      {isOpen && <Confirmation {...question} onClose={() => setOpen(false)} />}
    </>
  );
}

/** The dialog alone, for a caller that decides when to ask. */
export function Confirmation<Result>(props: Question<Result> & { onClose: () => void }): ReactNode {
  const { title, verb, tone = 'danger', write, onDone, onClose, children } = props;
  const action = useAction(write, (result) => {
    onClose();
    onDone?.(result);
  });
  const goAhead = (): void =>
    // The page shows a conflict, and the dialog would cover it.
    action.mutate(undefined, { onError: ({ isConflict }) => isConflict && onClose() });
  return (
    <Dialog title={title} onCancel={onClose}>
      <div className="stack">{children}</div>
      <Failure error={action.error} />
      <div className="row">
        <button type="button" className="button" onClick={onClose}>
          Cancel
        </button>
        <SteadyButton className={`button ${tone}`} disabled={action.isPending} onClick={goAhead}>
          {verb}
        </SteadyButton>
      </div>
    </Dialog>
  );
}
