/** Asks before typed work is thrown away. */
import type { ReactNode } from 'react';
import { Dialog } from './dialog.js';
import { SteadyButton } from './steady-button.js';

interface DiscardProps {
  /** What the user was about to do, such as "Sign out". */
  verb: string;
  onStay: () => void;
  onDiscard: () => void;
}

export function Discard({ verb, onStay, onDiscard }: DiscardProps): ReactNode {
  return (
    <Dialog title={`${verb} without saving?`} onCancel={onStay}>
      <p>What you entered on this page has not been saved.</p>
      <div className="row">
        <button type="button" className="button primary" onClick={onStay}>
          Stay here
        </button>
        <SteadyButton className="button danger" onClick={onDiscard}>
          {verb} and discard it
        </SteadyButton>
      </div>
    </Dialog>
  );
}
