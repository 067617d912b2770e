/** Lists the new or changed gates that a person must accept before a policy covers them. */
import type { ReactNode } from 'react';
import { api } from '../api/client.js';
import { useMe } from '../api/session.js';
import { RiskBadge } from '../components/badge.js';
import { Confirm } from '../components/confirm.js';
import { Card } from '../components/page.js';
import { Untrusted } from '../components/untrusted.js';
import { Facts } from '../components/values.js';
import { type Choices, POLICIES, type Policy } from './words.js';

/** A gate is accepted by its key, so one that changes again while this page is open stays unaccepted. */
export function Waiting({ policy, choices }: { policy: Policy; choices: Choices }): ReactNode {
  const { canDelegate } = useMe();
  const gates = choices.gates.filter(({ gate_key }) => policy.waiting.some((each) => each.gate_key === gate_key));
  if (gates.length === 0) return null;
  return (
    <Card
      title="Changes to accept"
      lead="These requests became possible, or changed, after the policy was set. They still go to a person until they are accepted."
    >
      <ul className="ruled">
        {gates.map(({ gate_key, name, title, operation, risk, lowest_risk, labels, binds, free, amount }) => (
          <li key={gate_key} className="stack tight">
            <h3>
              {name} <span className="muted">({title})</span>
            </h3>
            <Facts
              of={{
                Risk: (
                  <>
                    <RiskBadge risk={risk} /> {lowest_risk !== risk && `or ${lowest_risk} for a small amount`}
                  </>
                ),
                Amount: amount ? `In ${amount.currency}` : 'None, so no total counts it',
                'Can be checked': binds.map((field) => labels[field]).join(', '),
                'Goes out unchecked': free.length > 0 && free.map((field) => labels[field]).join(', '),
              }}
            />
            <details className="small">
              <summary>The request that it sends</summary>
              {operation}
            </details>
            {canDelegate && (
              <div>
                <Confirm
                  label={
                    <>
                      Accept<span className="visually-hidden"> {title}</span>
                    </>
                  }
                  className="button primary"
                  title="Extend the policy to these requests?"
                  verb="Accept them"
                  tone="primary"
                  write={() => api.post(`${POLICIES}/${policy.id}/accept`, { gate_keys: [gate_key] })}
                >
                  <p>
                    {name} ({title}) will come under this policy:
                  </p>
                  <p className="policy-inset">
                    <Untrusted text={policy.summary} />
                  </p>
                  {policy.confirmation.needed > 1 && (
                    <p>If their risk needs several people, they still go to a person until someone else confirms it.</p>
                  )}
                </Confirm>
              </div>
            )}
          </li>
        ))}
      </ul>
    </Card>
  );
}
