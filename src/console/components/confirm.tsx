/** Asks before an action that cannot be undone. */
import { type ReactNode, useState } from 'react';
import { ApiError } from '../api/client.js';
import { useAction } from '../api/hooks.js';
import { Dialog } from './dialog.js';
import { Failure } from './page.js';
import { SteadyButton } from './steady-button.js';

export interface Wording {
  /** The dialog's heading, such as "Revoke this key?". */
  title: string;
  /** The text of the button that goes ahead. It says what happens, such as "Revoke the key". */
  verb: string;
  tone?: 'danger' | 'primary';
  /** What will happen. */
  children: ReactNode;
}

interface Question<Result> extends Wording {
  write: () => Promise<Result>;
  onDone?: (result: Result) => unknown;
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
  const { write, onDone, onClose, children, ...wording } = props;
  const action = useAction(
    () =>
      write().catch((error: unknown) => {
        // The page shows a conflict, and cannot give it the focus until the dialog has gone.
        if (error instanceof ApiError && error.isConflict) onClose();
        throw error;
      }),
    (result) => {
      onClose();
      onDone?.(result);
    },
  );
  return (
    <Ask {...wording} isPending={action.isPending} onConfirm={() => action.mutate()} onClose={onClose}>
      {children}
      <Failure error={action.error} />
    </Ask>
  );
}

interface AskProps extends Wording {
  /** The write has been sent, so it is too late to cancel. */
  isPending?: boolean;
  onConfirm: () => void;
  onClose: () => void;
}

/** The question without the write, for a form that makes its own and shows the errors beside its fields. */
export function Ask({ title, verb, tone = 'danger', isPending, onConfirm, onClose, children }: AskProps): ReactNode {
  const cancel = (): void => {
    if (!isPending) onClose();
  };
  return (
    <Dialog title={title} onCancel={cancel}>
      <div className="stack">{children}</div>
      <div className="row">
        <button type="button" className="button" aria-disabled={isPending} onClick={cancel}>
          Cancel
        </button>
        <SteadyButton className={`button ${tone}`} disabled={isPending} onClick={onConfirm}>
          {verb}
        </SteadyButton>
      </div>
    </Dialog>
  );
}
