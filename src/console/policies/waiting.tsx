/** Lists the new or changed gates that a person must accept before a policy covers them. */
import type { ReactNode } from 'react';
import { api } from '../api/client.js';
import { useAction } from '../api/hooks.js';
import { useMe } from '../api/session.js';
import { RiskBadge } from '../components/badge.js';
import { Form } from '../components/form.js';
import { Card } from '../components/page.js';
import { SteadyButton } from '../components/steady-button.js';
import { Facts } from '../components/values.js';
import { type Choices, POLICIES, type Policy } from './words.js';

/** A gate is accepted by its key, so one that changes again while this page is open stays unaccepted. */
export function Waiting({ policy, choices }: { policy: Policy; choices: Choices }): ReactNode {
  const { canDelegate } = useMe();
  const accept = useAction((key: string) => api.post(`${POLICIES}/${policy.id}/accept`, { gate_keys: [key] }));
  const gates = choices.gates.filter(({ gate_key }) => policy.waiting.some((each) => each.gate_key === gate_key));
  if (gates.length === 0) return null;
  return (
    <Card
      title="Waiting operations"
      lead="These came or changed after the policy was set. Each still asks a person until it is accepted."
    >
      <Form action={accept}>
        <ul className="ruled">
          {gates.map(({ gate_key, operation, skill_id, risk, lowest_risk, binds, free, amount }) => (
            <li key={gate_key} className="stack tight">
              <h3>
                {operation} <span className="muted">in {skill_id}</span>
              </h3>
              <Facts
                of={{
                  Risk: (
                    <>
                      <RiskBadge risk={risk} /> {lowest_risk !== risk && `or ${lowest_risk} for a small amount`}
                    </>
                  ),
                  Amount: amount ? `${amount.field}, in ${amount.currency}` : 'None declared, so no total counts it',
                  'Can be tested': binds.join(', '),
                  'Goes out unchecked': free.length > 0 && free.join(', '),
                }}
              />
              {canDelegate && (
                <div>
                  <SteadyButton
                    className="button primary"
                    disabled={accept.isPending}
                    onClick={() => accept.mutate(gate_key)}
                  >
                    Accept {operation}
                  </SteadyButton>
                </div>
              )}
            </li>
          ))}
        </ul>
      </Form>
    </Card>
  );
}
