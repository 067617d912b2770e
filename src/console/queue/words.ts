/** The types and tabs that the queue's pages share. */
import type { approvalDetail } from '../../control/approvals/detail.js';
import type { approvalView } from '../../control/approvals/view.js';
import type { queueView } from '../../control/queue/routes.js';
import type { View } from '../api/wire.js';

export type Approval = View<typeof approvalDetail>;
/** An approval as the server returns it after an answer. It is still open if it needs more people. */
export type Answered = View<typeof approvalView>;
export type AnsweredTogether = Pick<Answered, 'id' | 'status'>[];
export type Listing = View<typeof queueView>;
export type Item = Listing['items'][number];
export type Progress = NonNullable<Item['progress']>;
export type Decision = 'approve' | 'decline';

export const TABS: [string, string][] = [
  ['/queue', 'Waiting'],
  ['/approvals', 'Past approvals'],
];

export const ANSWERED = { approve: 'Approved', decline: 'Declined' } as const;

/** How many more people must say yes. An open approval always needs one, even if its route now asks for fewer. */
export function stillNeeded(of: Pick<Progress, 'approvers_needed' | 'approvers_so_far'>): number {
  return Math.max(of.approvers_needed - of.approvers_so_far, 1);
}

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
