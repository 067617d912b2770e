/** Keeps a unit grant within what its approvers could have approved one request at a time. */
import type { Sql } from '../../db/database.js';
import { gatesOf } from '../../engine/gate.js';
import { money } from '../../engine/money.js';
import { effectiveBands } from '../../engine/policies/bands.js';
import { exceeds, rangesOf, type Risk, RISKS } from '../../engine/risk.js';
import type { Caller } from '../auth/callers.js';
import { ApiError, invalid } from '../responses/errors.js';
import type { Catalog } from '../storage/catalog.js';
import { isAsked, type Routing } from '../storage/routing.js';
import { type Quorum, quorumOf, type Tally, type Yes } from './quorum.js';
import type { Approval } from './view.js';

/** One person's answer, in its transaction. */
export interface Answering {
  sql: Sql;
  catalog: Catalog;
  routing: Routing;
  caller: Caller;
}

/** The risks of the amounts from zero to `upTo`, lowest first. Undefined if the gate has changed since it was asked. */
function risksUpTo({ skills, bands }: Catalog, { gate_key }: Approval, upTo: bigint): Risk[] | undefined {
  const gate = skills.flatMap(gatesOf).find(({ key }) => key === gate_key);
  const ranges = gate && rangesOf(gate, effectiveBands(gate, bands).bands);
  return ranges?.filter(({ from }) => from <= upTo).map(({ risk }) => risk);
}

/** A request of another risk would be new, so it would not have escalated. */
function quorumAt(risk: Risk, tally: Tally, routing: Routing): Quorum {
  return quorumOf(risk === tally.risk ? tally : { ...tally, risk, waited_seconds: 0 }, routing);
}

/** The highest of `risks` that needs more people than this approval does, or other people, and what it needs. */
function faultIn({ routing }: Answering, tally: Tally, risks: Risk[], givers: Yes[]): [Risk, string] | undefined {
  const own = quorumOf(tally, routing);
  for (const risk of risks.toReversed()) {
    const { needed, excluded, askedRoleIds } = quorumAt(risk, tally, routing);
    if (exceeds(risk, tally.risk) && !givers.every(({ role_ids }) => isAsked(role_ids, askedRoleIds)))
      return [risk, `is put to other roles: ${askedRoleIds.join(', ')}`];
    if (needed > own.needed) return [risk, `needs ${needed} people`];
    if (givers.some(({ by }) => excluded.includes(by.email))) return [risk, 'the requester may not approve'];
  }
  return undefined;
}

/** Throws unless the caller, whose yes is in `tally`, may give a unit grant with this limit for each request. */
export function requireUnitAllowed(answering: Answering, approval: Approval, tally: Tally, upTo: bigint | null): void {
  const seen = approval.money;
  if (upTo !== null && !seen)
    throw invalid('up_to', 'this request has no amount that could be read, so there is none to raise');
  if (!seen) return;
  if (upTo !== null && upTo < seen.amount)
    throw invalid('up_to', `must be at least this request's amount, ${seen.display}`);
  const risks = risksUpTo(answering.catalog, approval, upTo ?? seen.amount);
  if (upTo !== null && !risks)
    throw invalid('up_to', "this request's gate has changed since it was asked, so no limit can be set");

  const own = tally.yeses.filter(({ by }) => by.id === answering.caller.actor.id);
  const fault = faultIn(answering, tally, risks ?? [], own);
  if (!fault) return;
  const field = upTo === null ? 'extent' : 'up_to';
  const [risk, needs] = fault;
  const { display } = money(upTo ?? seen.amount, seen.currency, seen.minor_units);
  const what = risk === risks?.at(-1) ? `${display} is` : 'a unit grant also covers smaller amounts, which are';
  const message = `${what} ${risk} risk, which ${needs}`;
  throw new ApiError('forbidden', `${field}: ${message}.`, { fields: [{ field, message }] });
}

export interface Grant {
  extent: Yes['extent'];
  /** The risk of every request that it could let out. */
  risks: Risk[];
  /** Set if the approvers typed a limit for each request. */
  limit?: { upTo: bigint; risk: Risk };
}

/**
 * What all the approvers have said yes to. It is a unit grant only if each gave one, with the lowest of their limits.
 * The routes may have changed since the first of them answered, so they are checked again.
 */
export function narrowestGrant(answering: Answering, approval: Approval, tally: Tally, last: Yes['extent']): Grant {
  const { counted } = quorumOf(tally, answering.routing);
  const grantOf = (extent: Yes['extent']): Grant => ({ extent, risks: [tally.risk] });
  if (last !== 'unit') return grantOf(last);
  if (counted.some(({ extent }) => extent !== 'unit')) return grantOf('call');
  const seen = approval.money?.amount;
  if (seen === undefined) return grantOf('unit');

  const upTo = counted.map(({ up_to }) => BigInt(up_to ?? seen)).reduce((low, each) => (each < low ? each : low));
  const covered = risksUpTo(answering.catalog, approval, upTo);
  // Without its gate there is no telling which risks the grant would cover, and the gate may come back.
  if (!covered) return grantOf('call');
  const risks = RISKS.filter((risk) => risk === tally.risk || covered.includes(risk));
  if (faultIn(answering, tally, risks, counted)) return grantOf('call');
  const isTyped = counted.every(({ up_to }) => up_to !== null);
  return { extent: 'unit', risks, ...(isTyped && { limit: { upTo, risk: risks.at(-1)! } }) };
}
