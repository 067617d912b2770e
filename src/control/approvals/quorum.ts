/** Works out who may answer an open approval, whose yes counts, and how many are needed. */
import type { Sql } from '../../db/database.js';
import { exceeds, type Risk, RISKS } from '../../engine/risk.js';
import { DELEGATE } from '../auth/authorities.js';
import type { Caller } from '../auth/callers.js';
import type { Person } from '../responses/views.js';
import { type ApprovalRoute, isAsked, peopleNeeded, type Routing } from '../storage/routing.js';

export interface Yes {
  by: Person;
  /** The roles that the person has now. */
  role_ids: string[];
  extent: 'call' | 'unit' | 'host';
  up_to: string | null;
}

/** What an approval's quorum depends on, apart from the routes. */
export interface Tally {
  risk: Risk;
  /** It is for a host or an unlisted write, or its amount cannot be trusted. */
  is_unclear: boolean;
  waited_seconds: number;
  requesters: string[];
  has_unknown_requester: boolean;
  yeses: Yes[];
}

/** SQL for the `Tally` of the approval `a`. Only each person's latest answer counts. */
export const TALLY = `json_build_object('risk', a.risk, 'is_unclear', a.is_unclear, 'requesters', a.requested_by,
  'has_unknown_requester', a.has_unknown_requester, 'waited_seconds', extract(epoch from (select clock()) - a.created_at),
  'yeses', array(
    select json_build_object('by', person(a.workspace, y.person_id), 'role_ids', m.role_ids, 'extent', y.extent,
      'up_to', y.up_to::text)
    from answers y join members m on (m.workspace, m.person_id) = (a.workspace, y.person_id)
    where y.approval_id = a.id and y.decision = 'approve'
      and y.seq = (select max(seq) from answers where (approval_id, person_id) = (a.id, y.person_id)) order by y.seq))`;

export async function loadTallies(sql: Sql, ids: string[]): Promise<Map<string, Tally>> {
  const rows = await sql.query<{ id: string; tally: Tally }>(
    `select a.id, ${TALLY} as tally from approvals a where a.id = any ($1)`,
    [ids],
  );
  return new Map(rows.map(({ id, tally }) => [id, tally]));
}

export interface Quorum {
  askedRoleIds: string[];
  isEscalated: boolean;
  /** The addresses of the people who may not approve it. */
  excluded: string[];
  needed: number;
  /** The yeses of people who could still give one. Someone who has left, or has since asked for it too, is left out. */
  counted: Yes[];
}

/** An unclear request could really be of any lower risk, so it needs as many people as the strictest of those routes. */
export function routeFor({ risk, is_unclear }: Tally, { routes }: Routing): ApprovalRoute {
  const possible = RISKS.filter((each) => (is_unclear ? !exceeds(each, risk) : each === risk)).map(
    (each) => routes[each],
  );
  return {
    ...routes[risk],
    approvers: Math.max(...possible.map(({ approvers }) => approvers)),
    exclude_requester: possible.some(({ exclude_requester }) => exclude_requester),
  };
}

export function quorumOf(tally: Tally, routing: Routing): Quorum {
  const { risk, waited_seconds, requesters, has_unknown_requester, yeses } = tally;
  const route = routeFor(tally, routing);
  const isEscalated = waited_seconds >= (route.escalate_after_seconds ?? Infinity);
  const askedRoleIds = routing[isEscalated ? 'escalated' : 'asked'][risk];
  const excluded = route.exclude_requester ? requesters : [];
  return {
    askedRoleIds,
    isEscalated,
    excluded,
    needed: has_unknown_requester ? peopleNeeded(route) : route.approvers,
    counted: yeses.filter(({ by, role_ids }) => isAsked(role_ids, askedRoleIds) && !excluded.includes(by.email)),
  };
}

export const BARS = ['not_asked', 'requester', 'already_approved'] as const;
export type Bar = (typeof BARS)[number];

/** Why the caller cannot approve, or null if they can. */
export function barTo({ actor, roleIds }: Caller, { askedRoleIds, excluded, needed, counted }: Quorum): Bar | null {
  if (!isAsked(roleIds, askedRoleIds)) return 'not_asked';
  if (excluded.includes(actor.email ?? '')) return 'requester';
  // If fewer are needed than when they answered, saying yes again completes the approval.
  return counted.length < needed && counted.some(({ by }) => by.id === actor.id) ? 'already_approved' : null;
}

/** A decline can only stop a request, so the requester may give one, and so may an admin who was not asked. */
export function mayDecline({ roleIds, authorities }: Caller, { askedRoleIds }: Quorum): boolean {
  return isAsked(roleIds, askedRoleIds) || DELEGATE.every((authority) => authorities.includes(authority));
}
