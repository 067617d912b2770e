/** Says when a policy needs more people than its author, and lets another person confirm it. */
import type { ReactNode } from 'react';
import { api } from '../api/client.js';
import { useMe } from '../api/session.js';
import { Confirm } from '../components/confirm.js';
import { Card } from '../components/page.js';
import { Names } from '../components/people.js';
import { Term } from '../components/term.js';
import { morePeople } from '../components/wording.js';
import { ReadBack } from './read-back.js';
import { Disagreement } from './replay.js';
import { type Choices, type Evidence, POLICIES, type Policy } from './words.js';

interface ToConfirmProps {
  policy: Policy;
  choices: Choices;
  evidence: Evidence | undefined;
}

export function ToConfirm({ policy, choices, evidence }: ToConfirmProps): ReactNode {
  const { id, version, confirmation } = policy;
  const { needed, by, gates } = confirmation;
  const { can, session } = useMe();
  if (gates.length === 0) return null;

  const gate_keys = policy.gates.map(({ gate_key }) => gate_key);
  const namesOf = (some: Policy['gates']): string =>
    some
      .map(({ gate_key, matches }) => {
        const gate = choices.gates.find((each) => each.gate_key === gate_key);
        return gate ? `${gate.name} (${gate.title})` : matches;
      })
      .join(', ');
  const others = needed - by.length;
  const action = by.some((person) => person.id === session.id) ? (
    <p className="muted">You already stand behind it, so it needs someone else. It is in their queue.</p>
  ) : can('approvals:answer') ? (
    <div>
      {/* A change of terms or gates closes the dialog, so that a click confirms only what the user has read. */}
      <Confirm
        key={[version, ...gate_keys].join()}
        label="Confirm this policy"
        className="button primary"
        title="Confirm this policy?"
        verb="Confirm it"
        tone="primary"
        write={() => api.post(`${POLICIES}/${id}/confirm`, { version, gate_keys })}
      >
        <ReadBack of={{ ...policy, warnings: [] }} />
        <p>It covers: {namesOf(policy.gates)}.</p>
        {evidence && <Disagreement evidence={evidence} />}
        <p>
          {others > 1 ? `It will still need ${morePeople(others - 1)}. After that,` : 'From now on'} nobody is asked
          about what it approves, and each request is recorded under your name too.
        </p>
      </Confirm>
    </div>
  ) : (
    <p className="muted">None of your roles may confirm a policy.</p>
  );
  return (
    <Card
      title={`It needs ${morePeople(others)}`}
      lead={
        <>
          It reaches a risk whose <Term of="route" /> needs {needed} people, so that many must stand behind it.
        </>
      }
    >
      <p>
        So far: {by.length > 0 ? <Names of={by} /> : 'nobody'}. Until it is confirmed, it approves none of these:{' '}
        {namesOf(gates)}.
      </p>
      {action}
    </Card>
  );
}
