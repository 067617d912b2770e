/** A modal dialog, which is open for as long as it is rendered. */
import { type ReactNode, useId, useLayoutEffect, useRef } from 'react';
import { createPortal } from 'react-dom';

interface DialogProps {
  title: string;
  /** Called when the user presses Escape. */
  onCancel: () => void;
  children: ReactNode;
}

/** The title takes the focus, so that a key press meant for the page cannot land on one of the dialog's buttons. */
export function Dialog({ title, onCancel, children }: DialogProps): ReactNode {
  const id = useId();
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const element = dialog.current!;
    element.showModal();
    // Closing it before it is removed returns the focus to the control that opened it.
    return () => element.close();
  }, []);
  return createPortal(
    <dialog
      ref={dialog}
      className="card dialog"
      aria-labelledby={id}
      onCancel={(event) => {
        event.preventDefault();
        event.stopPropagation();
        onCancel();
      }}
      // The browser closes it on a second Escape whatever the page says.
      onClose={() => dialog.current?.showModal()}
    >
      <h2 id={id} tabIndex={-1}>
        {title}
      </h2>
      {children}
    </dialog>,
    document.body,
  );
}
