/** Builds the one-line title of each kind of queue item, which the queue and notifications both show. */
import type { PostedSpend } from '../../config/spend-event.js';
import { type Asked, requestAtHost } from '../../engine/acts.js';
import { type Gate, operationOf } from '../../engine/gate.js';
import { money, type Money } from '../../engine/money.js';
import type { Actor } from '../responses/views.js';

export const QUEUE_KINDS = ['approval', 'event', 'proposal', 'confirmation', 'waiting_gates', 'suggestion'] as const;
export type QueueKind = (typeof QUEUE_KINDS)[number];

/** Nothing waits on a suggestion, so nobody is notified of one. An escalation is news about an approval. */
export type NotifiedKind = Exclude<QueueKind, 'suggestion'> | 'escalation';

export function approvalTitle(asked: { agent_id: string } & Omit<Asked, 'money'>, amount: Money | null): string {
  return `${asked.agent_id}: ${requestAtHost({ ...asked, money: amount })}`;
}

export function eventTitle({ amount, currency, vendor }: PostedSpend, verdict: string | undefined): string {
  return `${verdict === 'deny' ? 'Denied' : 'Flagged'}: ${money(amount, currency).display} to ${vendor}`;
}

export function proposalTitle(by: Actor, changes: number | null): string {
  const what = changes === null ? 'a policy' : changes === 1 ? 'a change' : `${changes} changes`;
  return `${by.name} proposes ${what}`;
}

export const CONFIRMATION_TITLE = 'A policy is waiting for another person to confirm it';

export function waitingGatesTitle(gates: Gate[]): string {
  const names = gates.slice(0, 3).map(operationOf);
  if (gates.length > 3) names.push(`and ${gates.length - 3} more`);
  return `New or changed, and waiting to be accepted for a policy: ${names.join(', ')}`;
}
