/** Validates, stores and shows the approval routes. storage/routing.ts says what they mean. */
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { strict } from '../../config/value-schemas.js';
import type { Sql } from '../../db/database.js';
import { allOf } from '../../engine/policies/words.js';
import { type Risk, RISKS } from '../../engine/risk.js';
import { invalid } from '../responses/errors.js';
import { requireCurrent, versionOf } from '../responses/version.js';
import { endApprovals } from '../storage/approval-expiry.js';
import type { Change } from '../storage/audited.js';
import { type ApprovalRoute, byRisk, isAsStrict, loadRouting, storeRoutes } from '../storage/routing.js';

const MOST_APPROVERS = 10;

const roleIds = z
  .array(z.string())
  .max(100, 'may list at most 100 roles')
  .overwrite((ids) => [...new Set(ids)]);

export const routeShape = {
  role_ids: roleIds.describe('Who is asked. With none, every approver is.'),
  approvers: z
    .int('must be a whole number')
    .min(1, 'must be at least 1')
    .max(MOST_APPROVERS, `may be at most ${MOST_APPROVERS}`)
    .default(1)
    .describe('How many different people must say yes.'),
  exclude_requester: z
    .boolean('must be true or false')
    .default(false)
    .describe('Whether the person for whom the agent acts is barred from approving.'),
  escalate_after_seconds: z
    .int('must be a whole number')
    .min(1, 'must be at least 1')
    .max(86_399, 'must be under 86400, because an approval expires after a day')
    .nullable()
    .default(null),
  escalate_to: roleIds
    .nullish()
    .transform((ids) => ids ?? [])
    .describe('The roles that are also asked once that time has passed.'),
};

export const routeView = z.object({
  role_ids: z.array(z.string()),
  approvers: z.int(),
  exclude_requester: z.boolean(),
  escalate_after_seconds: z.int().nullable(),
  escalate_to: z.array(z.string()),
  asked_role_ids: z
    .array(z.string())
    .describe('Those of `role_ids` that can answer now, or failing that every approver.'),
  people: z.int().describe('How many people hold one of those roles.'),
  summary: z.string(),
  version: z.string(),
});
export const routingView = z.object(byRisk(() => routeView));

export const riskInPath = strict({ risk: z.enum(RISKS, 'must be low, medium or high') });

function timeInWords(seconds: number): string {
  const [unit, size] = seconds % 3600 === 0 ? ['hour', 3600] : seconds % 60 === 0 ? ['minute', 60] : ['second', 1];
  return `${seconds / size} ${unit}${seconds === size ? '' : 's'}`;
}

export function rolesInWords(ids: string[]): string {
  return `the role${ids.length === 1 ? '' : 's'} ${allOf(ids)}`;
}

/** Such as "2 people with the role finance, not the requester". */
export function routeInWords(route: ApprovalRoute): string {
  const { role_ids, approvers, exclude_requester, escalate_after_seconds: after, escalate_to } = route;
  const anyone = approvers === 1 ? 'any approver' : `any ${approvers} approvers`;
  const named = `${approvers === 1 ? '' : `${approvers} people with `}${rolesInWords(role_ids)}`;
  return [
    role_ids.length === 0 ? anyone : named,
    exclude_requester && 'never the requester',
    after !== null && `and after ${timeInWords(after)} also ${rolesInWords(escalate_to)}`,
  ]
    .filter(Boolean)
    .join(', ');
}

export async function showRouting(sql: Sql, workspace: string): Promise<z.infer<typeof routingView>> {
  const { routes, asked } = await loadRouting(sql, workspace);
  const members = await sql.query<{ role_ids: string[] }>('select role_ids from members where workspace = $1', [
    workspace,
  ]);
  return byRisk((risk) => ({
    ...routes[risk],
    asked_role_ids: asked[risk],
    people: members.filter(({ role_ids }) => role_ids.some((id) => asked[risk].includes(id))).length,
    summary: routeInWords(routes[risk]),
    version: versionOf(routes[risk]),
  }));
}

export function validateRoute(route: ApprovalRoute, answering: string[]): void {
  for (const field of ['role_ids', 'escalate_to'] as const) {
    const unable = route[field].find((id) => !answering.includes(id));
    if (unable !== undefined)
      throw invalid(field, `"${unable}" is not a role with approvals:answer; those are ${answering.join(', ')}`);
  }
  if (route.escalate_after_seconds === null && route.escalate_to.length > 0)
    throw invalid('escalate_after_seconds', 'is required with escalate_to');
  if (route.escalate_after_seconds !== null && route.escalate_to.length === 0)
    throw invalid('escalate_to', 'must name a role, since escalate_after_seconds is set');
}

export async function setRoute(
  { sql, workspace, audit }: Change,
  risk: Risk,
  route: ApprovalRoute,
  version?: string | number,
): Promise<void> {
  const { routes, answering } = await loadRouting(sql, workspace);
  const previous = routes[risk];
  requireCurrent('route', versionOf(previous), version);
  if (isDeepStrictEqual(route, previous)) return;
  validateRoute(route, answering);
  await storeRoutes(sql, workspace, { [risk]: route });
  await audit('route.changed', risk, { ...route, before: previous.role_ids, previous });
  if (isAsStrict(previous, route)) return;

  // A grant for a unit or a host approves requests that are yet to come, so it must meet the new route like any of them.
  const ended = await endApprovals(
    sql,
    `workspace = $1 and extent in ('unit', 'host') and (approvers_needed < $3 or ($4 and barred = '{}'))
       and risk_rank(coalesce(up_to_risk, risk)) >= risk_rank($2)`,
    [workspace, risk, route.approvers, route.exclude_requester],
  );
  for (const { id, could_be_used } of ended) if (could_be_used) await audit('grant.ended', id, { route: risk });
}
