/** Decides which approvals need a person's whole attention, and so cannot be approved together with others. */
import { BATCH_COPY } from '../../engine/request/fields.js';
import { isShownWhole } from '../../engine/request/marks.js';
import { type Asked, LISTED_BYTES } from './asked.js';
import { isTwin } from './likeness.js';
import { comparedOf, payeesIn } from './payees.js';
import { isRepeat, type Similar } from './similar.js';

/** Each reason completes the sentence "It must be approved by itself, because…". */
export const ALONE_BECAUSE = {
  whole_host: 'it opens a whole host',
  high_risk: 'its risk is high',
  finding: 'a spend rule has a finding about it',
  undeclared: 'it has an undeclared value',
  repeat: 'it repeats another request',
  like_declined: 'a like request was just declined',
  not_compared: 'it cannot be fully compared with earlier requests',
  no_amount: 'its amount cannot be read',
  not_shown: 'its values cannot be listed in full',
} as const;
export type AloneReason = keyof typeof ALONE_BECAUSE;

/** `others` are the open approvals that it is listed or answered with. */
export function aloneReasons(asked: Asked, similar: Similar[], others: Asked[]): AloneReason[] {
  const { skill_id, risk, has_findings, bound, undeclared, gate, money, bytes } = asked;
  const payees = payeesIn(asked);
  const holds: Record<AloneReason, boolean> = {
    whole_host: skill_id === null,
    high_risk: risk === 'high',
    finding: has_findings,
    undeclared: undeclared.size > 0,
    repeat: bound.has(BATCH_COPY) || similar.some(isRepeat) || others.some((other) => isTwin(asked, other)),
    like_declined: similar.some(({ result }) => result === 'declined'),
    // Otherwise a declined payee could hide behind twenty others. Without its gate, a request's payees are unknown.
    not_compared: gate ? comparedOf(payees).length < payees.length : skill_id !== null,
    no_amount: Boolean(gate?.amount) && !money,
    not_shown: bytes > LISTED_BYTES || bound.has('body:bytes') || ![...bound.values()].every(isShownWhole),
  };
  return (Object.keys(holds) as AloneReason[]).filter((reason) => holds[reason]);
}
