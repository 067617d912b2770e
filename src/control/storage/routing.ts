/** Loads a workspace's approval routes, which say who answers each risk and how many of them must say yes. */
import { one, type Sql } from '../../db/database.js';
import { type Risk, RISKS } from '../../engine/risk.js';
import { rolesOf } from '../auth/authorities.js';
import type { Caller } from '../auth/callers.js';
import { ApiError } from '../responses/errors.js';

export interface ApprovalRoute {
  /** Empty means every role that can answer. */
  role_ids: string[];
  approvers: number;
  exclude_requester: boolean;
  escalate_after_seconds: number | null;
  escalate_to: string[];
}
export type ApprovalRoutes = Record<Risk, ApprovalRoute>;

/** The form of `workspaces.approval_routes`. */
export type StoredRoutes = Partial<Record<Risk, Partial<ApprovalRoute>>>;

export const DEFAULT_ROUTE: ApprovalRoute = {
  role_ids: [],
  approvers: 1,
  exclude_requester: false,
  escalate_after_seconds: null,
  escalate_to: [],
};

export function byRisk<T>(valueOf: (risk: Risk) => T): Record<Risk, T> {
  return Object.fromEntries(RISKS.map((risk) => [risk, valueOf(risk)])) as Record<Risk, T>;
}

export function routesFrom(stored: StoredRoutes): ApprovalRoutes {
  return byRisk((risk) => ({ ...DEFAULT_ROUTE, ...stored[risk] }));
}

/**
 * How many people must agree to something when the requester is not known, as with a policy. Any one of them could be
 * the requester, so a route that excludes the requester needs two.
 */
export function peopleNeeded({ approvers, exclude_requester }: ApprovalRoute): number {
  return Math.max(approvers, exclude_requester ? 2 : 1);
}

/**
 * Whether moving a request from `other` to `route` gets round nothing: it needs as many people, from no further roles,
 * and still excludes the requester. A route that one person could change has nothing to get round.
 */
export function isAsStrict(route: ApprovalRoute, other: ApprovalRoute): boolean {
  if (peopleNeeded(other) === 1) return true;
  const hasNoMoreRoles =
    other.role_ids.length === 0 ||
    (route.role_ids.length > 0 && route.role_ids.every((id) => other.role_ids.includes(id)));
  return hasNoMoreRoles && route.approvers >= other.approvers && (route.exclude_requester || !other.exclude_requester);
}

export interface Routing {
  routes: ApprovalRoutes;
  /** Every role that can answer. */
  answering: string[];
  /** The roles that are asked about each risk from the start. */
  asked: Record<Risk, string[]>;
  /** The roles that are asked once an approval has escalated, including those in `asked`. */
  escalated: Record<Risk, string[]>;
  /** The roles that may write policies. */
  delegating: string[];
}

/** This runs whenever the queue is read, so that a change of roles also applies to approvals that are already open. */
export async function loadRouting(sql: Sql, workspace: string): Promise<Routing> {
  const roles = await rolesOf(sql, workspace);
  const [answering, delegating] = (['approvals:answer', 'approvals:delegate'] as const).map((authority) =>
    roles.filter(({ authorities }) => authorities.includes(authority)).map(({ id }) => id),
  ) as [string[], string[]];
  const { stored, held } = await one(
    sql.query<{ stored: StoredRoutes; held: string[] }>(
      `select approval_routes as stored, array(select distinct unnest(role_ids) from members where workspace = $1) as held
       from workspaces where name = $1`,
      [workspace],
    ),
  );
  const routes = routesFrom(stored);
  const able = (ids: string[]): string[] => ids.filter((id) => answering.includes(id) && held.includes(id));
  // If nobody holds the named roles, ask every approver. Otherwise the approval could only expire.
  const asked = byRisk((risk) => (able(routes[risk].role_ids).length > 0 ? able(routes[risk].role_ids) : answering));
  const escalated = byRisk((risk) => [...new Set([...asked[risk], ...able(routes[risk].escalate_to)])]);
  return { routes, answering, asked, escalated, delegating };
}

export function isAsked(roleIds: string[], askedRoleIds: string[]): boolean {
  return roleIds.some((id) => askedRoleIds.includes(id));
}

/** The roles that may confirm a policy or a change: those that may write one, and those asked about all its risks. */
export function confirmingRoles({ answering, delegating, asked }: Routing, risks: Risk[]): string[] {
  const answersAll = (id: string): boolean => risks.length > 0 && risks.every((risk) => asked[risk].includes(id));
  return [...new Set([...delegating, ...answering.filter(answersAll)])];
}

export function requireConfirmer({ roleIds, authorities }: Caller, routing: Routing, risks: Risk[]): void {
  const roles = confirmingRoles(routing, risks);
  if (authorities.includes('approvals:answer') && isAsked(roleIds, roles)) return;
  throw new ApiError('forbidden', `Only people with one of these roles can confirm this: ${roles.join(', ')}.`);
}

export async function storeRoutes(sql: Sql, workspace: string, routes: StoredRoutes): Promise<void> {
  await sql.query('update workspaces set approval_routes = approval_routes || $2 where name = $1', [
    workspace,
    JSON.stringify(routes),
  ]);
}

/**
 * Takes a deleted role out of every route, so that a later role of the same name is not on them. Throws if that would
 * change a route which one person may not.
 */
export async function removeFromRoutes(sql: Sql, workspace: string, roleId: string): Promise<void> {
  const { routes } = await loadRouting(sql, workspace);
  for (const [risk, route] of Object.entries(routes)) {
    if (peopleNeeded(route) > 1 && [...route.role_ids, ...route.escalate_to].includes(roleId))
      throw new ApiError('conflict', `The route for ${risk} risk names this role. Change that route first.`);
  }
  const without = (route: ApprovalRoute): ApprovalRoute => {
    const [role_ids, escalate_to] = [route.role_ids, route.escalate_to].map((ids) => ids.filter((id) => id !== roleId));
    const escalate_after_seconds = escalate_to!.length > 0 ? route.escalate_after_seconds : null;
    return { ...route, role_ids: role_ids!, escalate_to: escalate_to!, escalate_after_seconds };
  };
  await storeRoutes(
    sql,
    workspace,
    byRisk((risk) => without(routes[risk])),
  );
}
