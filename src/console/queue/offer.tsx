import type { ReactNode } from 'react';
import { Link } from 'react-router';
import type { amountsView } from '../../control/approvals/policy-offer.js';
import { withQuery } from '../api/client.js';
import { useGet } from '../api/hooks.js';
import { useMe } from '../api/session.js';
import type { Page, View } from '../api/wire.js';
import { Card } from '../components/page.js';
import type { Approval } from './words.js';

/** After three approvals of one act, for someone who could set a policy, and where no policy has been tried. */
export function Offer({ approval: { requires, agent_id, money, reason } }: { approval: Approval }): ReactNode {
  const isWanted = useMe().canDelegate && reason === 'no_policy';
  const ask = (path: string): string | null => (isWanted ? withQuery(path, { requires }) : null);
  const amounts = useGet<Page<View<typeof amountsView>>>(ask('/v1/approvals/amounts')).data?.items;
  const answered = useGet<{ count: number; offer: boolean }>(ask('/v1/approvals/answered')).data;
  if (!amounts || !answered?.offer) return null;

  const line = amounts.find(({ currency }) => currency === money?.currency) ?? amounts[0];
  const [sentence, to] = line?.offer
    ? [
        line.offer,
        withQuery('/policies', { line: requires, currency: line.currency, low: line.suggested_low.amount, agent_id }),
      ]
    : [`People have approved ${answered.count} of these.`, withQuery('/policies/new', { requires, agent_id })];
  return (
    <Card title="Stop being asked about these?" lead={sentence}>
      <div>
        <Link className="button" to={to}>
          Set up a policy
        </Link>
      </div>
    </Card>
  );
}
