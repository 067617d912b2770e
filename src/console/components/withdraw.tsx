/** A button that withdraws a grant. */
import type { ReactNode } from 'react';
import { api, at } from '../api/client.js';
import { useAction } from '../api/hooks.js';
import { Failure } from './page.js';
import { SteadyButton } from './steady-button.js';

/** `subject` lets a screen reader tell several of these buttons apart. */
export function Withdraw({ approvalId, subject }: { approvalId: string; subject: string }): ReactNode {
  const withdraw = useAction(() => api.post(at`/v1/approvals/${approvalId}/withdraw`, {}));
  return (
    <>
      <SteadyButton className="button small danger" onClick={() => withdraw.mutate()}>
        Withdraw<span className="visually-hidden"> {subject}</span>
      </SteadyButton>
      <Failure error={withdraw.error} />
    </>
  );
}
