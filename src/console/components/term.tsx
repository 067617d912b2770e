/** Explains one of Countersign's own terms where it appears. If a plain phrase can replace the term, use the phrase. */
import { type ReactNode, useId } from 'react';
import './term.css';
import { capitalised } from './wording.js';

const DEFINITIONS = {
  act: 'A kind of request, such as a refund or sending an e-mail. Several operations can share one.',
  agent: 'A program, usually an AI, that works for you and sends its requests through Countersign.',
  band: 'An amount that separates one level of risk from the next. With a low band of £50, a payment under £50 is low risk.',
  cap: 'The most that a policy may approve in a period, as a number of requests or a total. After that, a person is asked.',
  ceiling: 'The highest risk that any policy may approve. Anything riskier always goes to a person.',
  escalation:
    'Asking further roles about a request that is still waiting after a set time. Those asked first can still answer.',
  exclusion: 'A rule that keeps certain requests for a person to answer, whatever any policy says.',
  finding: 'Something that a spend rule noticed about a payment, such as an amount over a limit.',
  gate: 'A rule that one kind of request, such as a refund, needs approval before it is sent.',
  lapsed:
    'The policy has stopped, because its author may no longer write policies or its agent was removed. Someone can take it over.',
  operation:
    'One thing that an agent can ask a service to do. Refunding a card and refunding a bank transfer could be two operations.',
  operator: 'Whoever runs Countersign and edits its configuration files.',
  policy: 'A rule, written by a person, that approves routine requests automatically, up to set limits.',
  requester: 'The person for whom an agent is acting, such as whoever started its run.',
  risk: 'How much care a request needs: low, medium or high. It depends on the kind of request and, for money, on the amount.',
  route: 'The rule for who answers requests of one risk: which roles are asked, and how many people must say yes.',
  skill:
    'The description of one service that agents use: what they can ask it to do, and which of that needs approval.',
  trial: 'The policy approves nothing. It only notes what it would have approved, so that you can compare.',
  turn: 'One run of an agent. For an agent that runs all the time, a new turn starts at a fixed interval.',
  'undeclared value':
    'A value in the request that the description of the service does not list. Only a person can approve it.',
} as const;

export type TermName = keyof typeof DEFINITIONS;

/**
 * `<Term of="cap" />`, or `<Term of="cap">Caps</Term>` for other wording. The word is a button that opens its
 * definition, so do not put it inside a link, a button, a label or a summary.
 */
export function Term({ of, children = of }: { of: TermName; children?: ReactNode }): ReactNode {
  const id = useId();
  return (
    <>
      <button type="button" className="term" popoverTarget={id} aria-describedby={id}>
        {children}
      </button>
      {/* The text is drawn from attributes, so that it is no part of the sentence when that is copied or searched. */}
      <span
        id={id}
        className="definition"
        popover="auto"
        role="note"
        aria-label={DEFINITIONS[of]}
        data-term={capitalised(of)}
      />
    </>
  );
}
