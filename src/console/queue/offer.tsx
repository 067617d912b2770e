/** Offers a policy for an act that people keep approving. */
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import type { amountsView } from '../../control/approvals/policy-offer.js';
import type { suggestionView } from '../../control/suggestions/view.js';
import { withQuery } from '../api/client.js';
import { useGet } from '../api/hooks.js';
import { useMe } from '../api/session.js';
import type { Page, View } from '../api/wire.js';
import { Card } from '../components/page.js';
import { Untrusted } from '../components/untrusted.js';
import type { Approval } from './words.js';

/** Only for a user who may create a policy. It leads to the suggestion for this operation, if there is one. */
export function Offer({ approval }: { approval: Approval }): ReactNode {
  const { requires, agent_id, skill_id, matches, reason } = approval;
  const path = useMe().canDelegate ? withQuery('/v1/policy-suggestions', { agent_id, requires }) : null;
  const suggestions = useGet<Page<View<typeof suggestionView>>>(path, { fresh: true }).data?.items;
  if (!suggestions) return null;

  const suggestion = suggestions.find(({ policy }) => policy.skill_id === skill_id && policy.matches === matches);
  if (!suggestion) return reason === 'no_policy' && <OfferToWrite approval={approval} />;
  return (
    <Offered
      sentence={`Suggested: ${suggestion.summary}`}
      to={`/suggestions/${suggestion.id}`}
      action="See the suggestion"
      needsOthers={suggestion.evidence.people_needed > 1}
    />
  );
}

/** Appears after three approvals of one act. */
function OfferToWrite({
  approval: { requires, agent_id, money, approvers_needed },
}: {
  approval: Approval;
}): ReactNode {
  const amounts = useGet<Page<View<typeof amountsView>>>(withQuery('/v1/approvals/amounts', { requires })).data?.items;
  const answered = useGet<{ count: number; offer: boolean }>(withQuery('/v1/approvals/answered', { requires })).data;
  if (!amounts || !answered?.offer) return null;

  const line = amounts.find(({ currency }) => currency === money?.currency) ?? amounts[0];
  const [sentence, to] = line?.offer
    ? [
        line.offer,
        withQuery('/policies', { line: requires, currency: line.currency, low: line.suggested_low.amount, agent_id }),
      ]
    : [`People have approved ${answered.count} of these.`, withQuery('/policies/new', { requires, agent_id })];
  return <Offered sentence={sentence} to={to} action="Set up a policy" needsOthers={approvers_needed > 1} />;
}

interface OfferedProps {
  sentence: string;
  to: string;
  action: string;
  needsOthers: boolean;
}

function Offered({ sentence, to, action, needsOthers }: OfferedProps): ReactNode {
  return (
    <Card title="Stop being asked about these?" lead={<Untrusted text={sentence} />}>
      {needsOthers && <p>A policy that covers requests of this risk waits for another person to confirm it.</p>}
      <div>
        <Link className="button" to={to}>
          {action}
        </Link>
      </div>
    </Card>
  );
}
