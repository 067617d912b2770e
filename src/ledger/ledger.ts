/** The proxy's whole use of the database: two functions, one round trip each. Their SQL is in sql/. */
import { one, type Sql } from '../db/database.js';
import type { Call } from '../engine/calls/call.js';
import { newOrderedId } from '../engine/ids.js';
import { hostOf } from '../engine/network/hosts.js';
import { metersOf } from '../engine/policies/commitment.js';
import type { Verdict } from '../engine/policies/verdict.js';
import type { LedgerReason } from '../engine/refusal.js';
import { toJsonObject } from '../engine/request/fields.js';
import type { RequestHead } from '../engine/request/head.js';
import { withoutKnownShapes } from '../engine/request/secrets.js';
import type { Screening } from '../engine/rules/before-send.js';
import type { Joined } from '../engine/rules/kind.js';
import type { TurnClaims } from '../protocol/messages.js';
import { grantKeysOf } from './grants.js';
import { paymentsOf, rulesOf } from './rules.js';

export interface Decided {
  call: Call;
  screening: Screening | undefined;
  verdict: Verdict;
}

/** What the ledger found for one call. A `reason` is what it had against the policy, where one was tried. */
export type Finding =
  | { kind: 'policy' | 'person' }
  | { kind: 'declined'; approval_id: string; note: string | null }
  | { kind: 'unsatisfied'; reason: LedgerReason | null }
  /** By a rule that counts a vendor's payments, which stood at `windows`. */
  | { kind: 'denied'; windows: Joined['windows'] }
  /** It was screened by a bundle of rules that is no longer the active one. */
  | { kind: 'stale' };

export type Outcome = { outcome: 'sent'; status: number | undefined } | { outcome: 'not_sent' | 'unknown' };

/** One request's entry. The caller chooses its ids, so it can speak of the entry even if no answer came. */
export interface Entry {
  id: string;
  turn: TurnClaims;
  head: RequestHead;
  calls: (Decided & { recordId: string })[];
}

export function newEntry(turn: TurnClaims, head: RequestHead, decided: Decided[]): Entry {
  return {
    id: newOrderedId('req'),
    turn,
    head,
    calls: decided.map((each) => ({ ...each, recordId: newOrderedId('rec') })),
  };
}

export function isYes({ kind }: Finding): boolean {
  return kind === 'policy' || kind === 'person';
}

function requestOf({ id, turn, head, calls }: Entry): unknown {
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

/**
 * One transaction for some requests of one workspace. Gives each a finding for each call, or null if its turn has
 * ended. If a request's findings are all a yes, its records are committed; otherwise nothing was written for it.
 * If this throws, the commit's fate may be unknown, and no request may be sent.
 */
export async function spend(sql: Sql, workspace: string, entries: Entry[]): Promise<(Finding[] | null)[]> {
  const { findings } = await one(
    sql.query<{ findings: (Finding[] | null)[] }>('select ledger_spend($1, $2) as findings', [
      workspace,
      JSON.stringify(entries.map(requestOf)),
    ]),
  );
  if (findings.some((found, index) => found && found.length !== entries[index]?.calls.length)) {
    throw new Error('the ledger did not answer for every call');
  }
  return findings;
}

export async function settle(sql: Sql, endings: [Entry, Outcome][]): Promise<void> {
  const rows = endings.map(([{ id, turn }, ending]) => ({
    id,
    turn: turn.sub,
    proof: turn.proof,
    outcome: ending.outcome,
    status: ending.outcome === 'sent' ? ending.status : undefined,
  }));
  await sql.query('select ledger_settle($1)', [JSON.stringify(rows)]);
}
