/** The type and tabs that the queue's pages share. */
import type { approvalDetail } from '../../control/approvals/detail.js';
import type { View } from '../api/wire.js';

export type Approval = View<typeof approvalDetail>;

export const TABS: [string, string][] = [
  ['/queue', 'Waiting'],
  ['/approvals', 'Past approvals'],
];
