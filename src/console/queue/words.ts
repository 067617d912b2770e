/** The types and tabs that the queue's pages share. */
import type { approvalDetail } from '../../control/approvals/detail.js';
import type { queueView } from '../../control/queue/routes.js';
import type { View } from '../api/wire.js';

export type Approval = View<typeof approvalDetail>;
export type Listing = View<typeof queueView>;
export type Item = Listing['items'][number];
export type Decision = 'approve' | 'decline';

export const TABS: [string, string][] = [
  ['/queue', 'Waiting'],
  ['/approvals', 'Past approvals'],
];

export const ANSWERED = { approve: 'Approved', decline: 'Declined' } as const;

export const KINDS = {
  approval: 'Approvals',
  event: 'Flagged payments',
  proposal: 'Proposals',
  confirmation: 'Policies to confirm',
  waiting_gates: 'New or changed operations',
  suggestion: 'Suggested policies',
} as const;

/** The act and amount of an item that is an approval, in the form that `actOf` takes. */
export function actIn({
  subject,
  approval,
  money,
}: Item): { requires: string; skill_id?: string | null } & Pick<Item, 'money'> {
  return { requires: subject, skill_id: approval?.skill_id, money };
}
