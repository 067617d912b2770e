/** Shows the model's opinion of one operation, with the button that takes it. */
import type { ReactNode } from 'react';
import { Notice } from '../../components/page.js';
import { SteadyButton } from '../../components/steady-button.js';
import { Untrusted } from '../../components/untrusted.js';
import type { Approval, Operation } from './draft.js';
import { type Opinion, verdictOf, withRisk } from './opinions.js';

interface OpinionProps {
  operation: Operation;
  opinion: Opinion | null;
  canTake: boolean;
  onTake: (edit: Approval) => void;
}

export function OpinionBeside({ operation, opinion, canTake, onTake }: OpinionProps): ReactNode {
  if (!opinion) return <p className="muted small">The model gave no opinion on this one.</p>;
  const { risk, reason } = opinion;
  const verdict = verdictOf(operation, opinion);
  if (verdict === 'same') {
    return (
      <p className="small">
        <span className="muted">The model also says {risk} risk:</span> <Untrusted text={reason} />
      </p>
    );
  }

  const { treatment, approval } = operation;
  const isLower = verdict === 'lower';
  return (
    <Notice tone={isLower ? 'warning' : 'info'} title={`The model says ${risk} risk, which is ${verdict}`}>
      <div className="stack tight">
        <p>
          <span className="muted">Its reason:</span> <Untrusted text={reason} />
        </p>
        {isLower && approval.amount && !approval.floor && (
          <p>This one has an amount. If you take the opinion, even the largest amount counts as {risk} risk.</p>
        )}
        {canTake && (
          <div className="row">
            <SteadyButton className="button small" onClick={() => onTake(withRisk(approval, risk))}>
              {treatment === 'gate' ? `${isLower ? 'Lower' : 'Raise'} to` : 'Gate it as'} {risk} risk
              <span className="visually-hidden"> {approval.matches}</span>
            </SteadyButton>
          </div>
        )}
      </div>
    </Notice>
  );
}
