/** Holds a policy in trial to its caps, so that it marks only the requests that it would really have approved. */
import { one, type Sql } from '../../db/database.js';
import type { Call } from '../../engine/calls/call.js';
import { factsOf } from '../../engine/facts.js';
import { inStandardUnits } from '../../engine/money.js';
import {
  addUp,
  type Commitment,
  COUNT,
  fieldOfMeter,
  type Meters,
  metersOf,
  moneyIn,
} from '../../engine/policies/commitment.js';
import { capObjection } from '../../engine/policies/verdict.js';
import { BATCH_SIZE } from '../../engine/request/fields.js';
import { type JsonObject, parseOwnJson, textOf } from '../../engine/request/json-text.js';
import { type MoneyColumns, moneyFrom } from '../responses/views.js';

export interface Marked {
  call: Call;
  trialPolicyIds: string[];
}

interface MarkedRow extends MoneyColumns {
  /** Null unless it is needed, which is for a batch or for a cap on a field's sum. */
  bound: string | null;
  call_key: string;
  is_open: boolean;
  is_today: boolean;
  is_in_turn: boolean;
}

/** What a policy would have counted by now, and the calls that still wait with its mark. */
interface Tally {
  day: Meters;
  turn: number;
  waiting: Set<string>;
}

/** `call` is the one being judged. Its gate says how to read a field that the policy sums. */
function metersOfRow(row: MarkedRow, { gate, bands }: Call): Meters {
  const members = [...(parseOwnJson(row.bound ?? '{}') as JsonObject)];
  const facts = factsOf(gate, bands, new Map(members.map(([name, value]) => [name, textOf(value)])), new Map());
  const money = moneyFrom(row);
  return {
    ...metersOf(gate, { ...facts, amount: undefined }),
    ...(money && { [moneyIn(money.currency)]: String(inStandardUnits(money)) }),
  };
}

async function tallyOf(
  sql: Sql,
  agentId: string,
  turnId: string | null,
  call: Call,
  commitment: Commitment,
): Promise<Tally> {
  const { policy_id, caps } = commitment;
  const rows = await sql.query<MarkedRow>(
    `select amount, currency, minor_units, call_key, case when $4 or strpos(bound, $5) > 0 then bound end as bound,
       status = 'open' and expires_at > now.at and agent_id = $2 as is_open,
       created_at > now.at - interval '24 hours' as is_today, coalesce(turn_id = $3, false) as is_in_turn
     from approvals, (select clock() as at) now
     where trial_policy_ids @> array[$1::text] and (created_at > now.at - interval '24 hours' or turn_id = $3)`,
    [policy_id, agentId, turnId, caps.some(({ meter }) => fieldOfMeter(meter)), BATCH_SIZE],
  );
  // A policy that was on earlier today has also approved requests itself.
  const { used } = await one(sql.query<{ used: Meters }>('select used_today($1) as used', [policy_id]));
  const total = (some: MarkedRow[]): Meters => addUp(some.map((row) => metersOfRow(row, call)));
  return {
    day: addUp([used, total(rows.filter((row) => row.is_today))]),
    turn: Number(total(rows.filter((row) => row.is_in_turn))[COUNT] ?? 0),
    waiting: new Set(rows.filter((row) => row.is_open).map((row) => row.call_key)),
  };
}

/**
 * Takes each mark off that would have passed a cap of its policy. Call it in the transaction that stores the marks: it
 * locks each policy's trial until then, so that two requests cannot both take the last of a cap.
 */
export async function withinTrialCaps<Item extends Marked>(
  sql: Sql,
  agentId: string,
  turnId: string | null,
  items: Item[],
): Promise<Item[]> {
  for (const id of [...new Set(items.flatMap(({ trialPolicyIds }) => trialPolicyIds))].toSorted())
    await sql.query(`select pg_advisory_xact_lock(hashtext('trial:'), hashtext($1))`, [id]);

  const tallies = new Map<string, Tally>();
  const fits = async (call: Call, id: string): Promise<boolean> => {
    const commitment = call.coverage.trial.find(({ policy_id }) => policy_id === id)!;
    const tally = tallies.get(id) ?? (await tallyOf(sql, agentId, turnId, call, commitment));
    tallies.set(id, tally);
    // An agent that asks again while it waits has not made another request.
    if (tally.waiting.has(call.key)) return true;
    if (capObjection(call.gate, call, commitment, tally)) return false;
    tally.day = addUp([tally.day, metersOf(call.gate, call)]);
    tally.turn += Number(call.count);
    return true;
  };

  const kept: Item[] = [];
  for (const item of items) {
    const trialPolicyIds = [];
    for (const id of item.trialPolicyIds) if (await fits(item.call, id)) trialPolicyIds.push(id);
    kept.push({ ...item, trialPolicyIds });
  }
  return kept;
}
