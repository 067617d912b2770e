import type { approvalDetail } from '../../control/approvals/detail.js';
import type { View } from '../api/wire.js';

export type Approval = View<typeof approvalDetail>;

export const TABS: [string, string][] = [
  ['/queue', 'Waiting'],
  ['/approvals', 'Past approvals'],
];

/** `payout of €120.00`. It holds only what a skill's author and the API wrote. */
export function actOf({ requires, money, skill_id }: Pick<Approval, 'requires' | 'money' | 'skill_id'>): string {
  if (skill_id === null) return 'access to a new host';
  return requires.replaceAll('_', ' ') + (money ? ` of ${money.display}` : '');
}

export function capitalised(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}
