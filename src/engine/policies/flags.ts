/**
 * The bound flags that make a call destroy something, or move money that no cap counts. Someone who lets a kind of call
 * through has not thereby allowed that, so a policy covers a call with such a flag only if it tests the flag.
 *
 * They are known here, and are not in each gate's `must_test`, for two reasons. Operators keep their own copies of the
 * ready skills, which an upgrade never changes. And an edit to a gate changes its key, which would stop its policies.
 */
import type { Facts } from '../facts.js';
import type { Gate } from '../gate.js';
import { isInBody } from '../request/fields.js';

/** Stripe's: they take money back from a connected account, give a fee back, bill a customer, and credit one. */
const MOVE_MONEY = ['reverse_transfer', 'refund_application_fee', 'query:invoice_now', 'query:prorate'];

/** A word of the name, as in `input.force`, `options[force]`, `force_push`, `ForceDelete` or `header:x-force`. */
const FORCE = /(?<![a-zA-Z])(?:force|FORCE)(?![a-z])|Force(?![a-z])/;

export function isRiskyFlag({ requires }: Gate, name: string): boolean {
  // On an invitation in Slack, `force` only skips the ids that are not valid.
  return MOVE_MONEY.includes(name) || (FORCE.test(name) && requires !== 'invite');
}

/** The risky flags that a call has, less those that are plainly off. */
export function riskyFlagsOf(gate: Gate, { tested }: Facts): string[] {
  // In JSON, some servers take any text for true, even "false".
  const isText = (name: string): boolean => !isInBody(name) || gate.body?.join() === 'form';
  const isOff = (name: string, json: string): boolean => json === 'false' || (isText(name) && /^"false"$/i.test(json));
  return gate.binds.filter((name) => isRiskyFlag(gate, name) && tested.get(name)?.some((json) => !isOff(name, json)));
}
