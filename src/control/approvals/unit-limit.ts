/** Checks the per-request limit that an approver sets on a unit grant. */
import type { Sql } from '../../db/database.js';
import { gatesOf } from '../../engine/gate.js';
import { money } from '../../engine/money.js';
import { effectiveBands } from '../../engine/policies/bands.js';
import { exceeds, type Risk, riskOf } from '../../engine/risk.js';
import type { Caller } from '../auth/callers.js';
import { ApiError, invalid } from '../responses/errors.js';
import { loadCatalog } from '../storage/catalog.js';
import { loadRouting } from './routing.js';
import type { Approval } from './view.js';

/** Returns the risk of a request for the amount `upTo`. Throws unless the caller could approve such a request. */
export async function riskOfLimit(sql: Sql, caller: Caller, approval: Approval, upTo: bigint): Promise<Risk> {
  const seen = approval.money;
  if (!seen) throw invalid('up_to', 'this request has no amount that could be read, so there is none to raise');
  if (upTo < seen.amount) throw invalid('up_to', `must be at least this request's amount, ${seen.display}`);

  const { skills, bands } = await loadCatalog(sql, caller.workspace);
  const gate = skills.flatMap(gatesOf).find(({ key }) => key === approval.gate_key);
  if (!gate) throw invalid('up_to', "this request's gate has changed since it was asked, so no limit can be set");

  const risk = riskOf(gate, effectiveBands(gate, bands).bands, upTo);
  const asked = (await loadRouting(sql, caller.workspace))[risk];
  if (!caller.roleIds.some((id) => asked.includes(id))) {
    const { display } = money(upTo, seen.currency, seen.minor_units);
    const cause = `${display} is ${risk} risk, which is put to other roles: ${asked.join(', ')}`;
    throw new ApiError('forbidden', `up_to: ${cause}.`, { fields: [{ field: 'up_to', message: cause }] });
  }
  return exceeds(risk, approval.risk) ? risk : approval.risk;
}
