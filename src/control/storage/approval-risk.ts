/** Keeps each open approval's risk in line with the current bands, so that it goes to the approvers for that risk. */
import type { Sql } from '../../db/database.js';
import { type Gate, gatesOf } from '../../engine/gate.js';
import type { BandedGate } from '../../engine/policies/policy.js';
import { highestRiskOf, isTrusted, rangesOf, type Risk, riskOf } from '../../engine/risk.js';
import type { Catalog } from './catalog.js';
import { withBands } from './gates.js';
import { isAsStrict } from './routing.js';

export function hasFloorAboveRisk(gate: Pick<Gate, 'risk' | 'floor'>): boolean {
  return highestRiskOf(gate) !== gate.risk;
}

/**
 * An amount that cannot be trusted has the gate's own risk, but could be above its floor. If the floor's route is
 * stricter, it goes there, or writing a large amount oddly would be a way to need only one.
 */
function riskToAsk({ routes }: Catalog, { gate, bands }: BandedGate, amount: bigint | undefined): Risk {
  const possible = isTrusted(amount) ? [] : rangesOf(gate, {}).map(({ risk }) => risk);
  const own = riskOf(gate, bands, amount);
  return possible.findLast((risk) => !isAsStrict(routes[own], routes[risk])) ?? own;
}

/**
 * Recomputes the risk of every open approval, or just those named by `only`.
 *
 * It skips rows that are locked because they are being raised or answered. That is safe because answering an approval
 * recomputes its risk first. It also skips an approval whose gate has since changed, because approving it would let no
 * request through.
 */
export async function recomputeRisks(sql: Sql, catalog: Catalog, only: string[] | null = null): Promise<void> {
  const all = catalog.skills.flatMap(gatesOf);
  const open = await sql.query<{ id: string; gate_key: string; amount: string | null; risk: Risk }>(
    `select id, gate_key, amount::text, risk from approvals
     where workspace = $1 and status = 'open' and (amount is not null or gate_key = any ($3))
       and ($2::text[] is null or id = any ($2))`,
    [catalog.workspace, only, all.filter(hasFloorAboveRisk).map(({ key }) => key)],
  );
  if (open.length === 0) return;
  const gates = new Map(withBands(catalog, all).map((each) => [each.gate.key, each]));
  const moved = open.flatMap(({ id, gate_key, amount, risk: before }) => {
    const banded = gates.get(gate_key);
    const risk = banded ? riskToAsk(catalog, banded, amount === null ? undefined : BigInt(amount)) : before;
    return risk === before ? [] : [[id, risk]];
  });
  if (moved.length === 0) return;
  await sql.query(
    `update approvals set risk = $1::jsonb->>id where id in (
       select id from approvals where id = any ($2) and status = 'open' for no key update skip locked)`,
    [JSON.stringify(Object.fromEntries(moved)), moved.map(([id]) => id)],
  );
}
