/** A button that withdraws a grant. */
import type { ReactNode } from 'react';
import { api, at } from '../api/client.js';
import { Confirm } from './confirm.js';

/** `subject` lets a screen reader tell several of these buttons apart. */
export function Withdraw({ approvalId, subject }: { approvalId: string; subject: string }): ReactNode {
  return (
    <Confirm
      className="button small danger"
      label={
        <>
          Withdraw<span className="visually-hidden"> {subject}</span>
        </>
      }
      title="Withdraw this approval?"
      verb="Withdraw the approval"
      write={() => api.post(at`/v1/approvals/${approvalId}/withdraw`, {})}
    >
      <p>It lets nothing more out. If the agent tries again, a person is asked again.</p>
    </Confirm>
  );
}
