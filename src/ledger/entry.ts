/** Turns a request's calls into what the ledger is asked to spend. The proxy and `explain` both do this. */
import type { Call } from '../engine/calls/call.js';
import { newOrderedId } from '../engine/ids.js';
import { hostOf } from '../engine/network/hosts.js';
import { metersOf } from '../engine/policies/commitment.js';
import { verdictOf, type Verdict } from '../engine/policies/verdict.js';
import { toJsonObject } from '../engine/request/fields.js';
import type { RequestHead } from '../engine/request/head.js';
import { withoutKnownShapes } from '../engine/request/secrets.js';
import { screen, type Screening } from '../engine/rules/before-send.js';
import type { Bundle } from '../engine/rules/bundle.js';
import type { SpendRequest } from '../protocol/ledger.js';
import type { TurnClaims } from '../protocol/messages.js';
import { grantKeysOf } from './grants.js';
import { paymentsOf, rulesOf } from './rules.js';

/** A call, with what the spend rules and the policies say of it before anything is counted. */
export interface Decided {
  call: Call;
  screening: Screening | undefined;
  verdict: Verdict;
}

/** One request's entry. The caller chooses its ids, so it can speak of the entry even if no answer came. */
export interface Entry {
  id: string;
  turn: Pick<TurnClaims, 'sub' | 'proof'>;
  head: RequestHead;
  calls: (Decided & { recordId: string })[];
}

export function newEntry(
  turn: Entry['turn'],
  head: RequestHead,
  calls: Call[],
  rules: Bundle | undefined,
  now: Date,
): Entry {
  return {
    id: newOrderedId('req'),
    turn,
    head,
    calls: calls.map((call) => ({
      call,
      screening: screen(call, rules, now),
      verdict: verdictOf(call, now),
      recordId: newOrderedId('rec'),
    })),
  };
}

export function spendRequestOf({ id, turn, head, calls }: Entry): SpendRequest {
  const payments = paymentsOf(calls);
  return {
    id,
    turn: turn.sub,
    proof: turn.proof,
    method: head.method,
    host: hostOf(head.origin),
    path: withoutKnownShapes(head.path),
    ...(payments.length > 0 && { payments }),
    calls: calls.map(({ call, screening, verdict, recordId }, place) => ({
      record_id: recordId,
      gate_key: call.gate.key,
      ...grantKeysOf(call, screening),
      // Each operation of a batch is a retry of its own original.
      retry_key: call.retryKey && `${call.retryKey}.${place}`,
      rules: screening && rulesOf(screening),
      requires: call.gate.requires,
      bound: toJsonObject(call.shownBound),
      ...(call.amount !== undefined && {
        amount: String(call.amount),
        currency: call.gate.amount?.currency,
        minor_units: call.gate.amount?.minor_units,
      }),
      ...(verdict.kind === 'policy' && {
        commitment: verdict.commitment.hash,
        policy_id: verdict.commitment.policy_id,
        meters: metersOf(call.gate, call),
      }),
    })),
  };
}
