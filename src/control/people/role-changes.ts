/**
 * Applies the consequences of changing a person's roles or a role's authorities. Every such write uses `changeRoles`.
 */
import type { Sql } from '../../db/database.js';
import { type Risk, RISKS } from '../../engine/risk.js';
import { AUTHORITIES, authoritiesOf, type Authority, DELEGATE, rolesOf } from '../auth/authorities.js';
import { type Caller, callerNow, requireAuthorities } from '../auth/callers.js';
import type { Context } from '../context.js';
import { ApiError } from '../responses/errors.js';
import { endApprovals } from '../storage/approval-expiry.js';
import type { Change } from '../storage/audited.js';
import { change } from '../storage/change.js';
import { endConfirmations } from '../storage/confirmations.js';
import { isAsked, loadRouting } from '../storage/routing.js';
import { endSlackLink } from '../storage/slack-links.js';
import { endTurnsOpenedBy } from '../turns/openers.js';

interface MemberAccess {
  roleIds: string[];
  authorities: Authority[];
}

/** Returns the roles and authorities of every member who has a role, by person id. */
async function accessByMember(sql: Sql, workspace: string): Promise<Map<string, MemberAccess>> {
  const roles = await rolesOf(sql, workspace);
  const members = await sql.query<{ id: string; roleIds: string[] }>(
    `select person_id as id, role_ids as "roleIds" from members where workspace = $1 and role_ids <> '{}'`,
    [workspace],
  );
  return new Map(members.map(({ id, roleIds }) => [id, { roleIds, authorities: authoritiesOf(roleIds, roles) }]));
}

/**
 * Returns the ids of the people who hold every authority. Only they can make an admin, because nobody may grant what
 * they lack.
 */
export async function adminsOf(sql: Sql, workspace: string): Promise<string[]> {
  return holdersOf(AUTHORITIES, await accessByMember(sql, workspace));
}

function holdersOf(needed: readonly Authority[], members: Map<string, MemberAccess>): string[] {
  return [...members]
    .filter(([, { authorities }]) => needed.every((each) => authorities.includes(each)))
    .map(([id]) => id);
}

/**
 * Runs a change that needs `people:manage`. It checks again under the workspace's lock, because the caller may have
 * lost that authority while waiting.
 */
export function manage<T>(
  context: Context,
  caller: Caller,
  work: (changing: Change, manager: Caller) => Promise<T>,
): Promise<T> {
  return change(context, caller, async (changing) => {
    const manager = await callerNow(changing.sql, caller);
    requireAuthorities(manager, ['people:manage']);
    return work(changing, manager);
  });
}

/**
 * Runs `write`, then ends the sessions, invitations, turns, grants and confirmations that depended on any authority
 * which it removed.
 */
export async function changeRoles(
  changing: Change,
  write: () => Promise<unknown>,
  { mayLeaveNoAdmin = false } = {},
): Promise<void> {
  const { sql, workspace } = changing;
  const [before, routing] = [await accessByMember(sql, workspace), await loadRouting(sql, workspace)];
  await write();
  const after = await accessByMember(sql, workspace);
  if (!mayLeaveNoAdmin) requireAnAdmin(before, after);

  for (const [id, had] of before) {
    const has = after.get(id) ?? { roleIds: [], authorities: [] };
    const lost = had.authorities.filter((authority) => !has.authorities.includes(authority));
    const answers = ({ roleIds }: MemberAccess, risk: Risk): boolean => isAsked(roleIds, routing.escalated[risk]);
    const risks = lost.includes('approvals:answer')
      ? [...RISKS]
      : RISKS.filter((risk) => answers(had, risk) && !answers(has, risk));
    const stillDelegates = DELEGATE.every((authority) => has.authorities.includes(authority));

    if (!after.has(id)) await endSessions(changing, id);
    if (lost.length > 0) await endInvitations(changing, id, lost);
    if (lost.includes('turns:open')) await endTurnsOpenedBy(changing, id);
    if (risks.length > 0) await endGrants(changing, id, risks);
    if (!stillDelegates && (risks.length > 0 || lost.includes('approvals:delegate')))
      await endConfirmations(changing, id);
  }
}

function requireAnAdmin(before: Map<string, MemberAccess>, after: Map<string, MemberAccess>): void {
  const isLost = (needed: readonly Authority[]): boolean =>
    holdersOf(needed, before).length > 0 && holdersOf(needed, after).length === 0;
  if (isLost(AUTHORITIES)) {
    throw new ApiError(
      'conflict',
      'This would leave the workspace with no admin, and only an admin can make another. ' +
        'Give someone else the admin role first.',
    );
  }
  if (isLost(['people:manage'])) {
    throw new ApiError('conflict', 'This would leave nobody in the workspace who may manage people.');
  }
}

/**
 * One session or link serves all of a person's workspaces. This ends it for one workspace, and deletes it if that was
 * the last. A linked Slack user acts as the person too, so that link also ends.
 */
export async function endSessions(changing: Change, personId: string): Promise<void> {
  const { sql, workspace } = changing;
  await endSlackLink(changing, personId, 'access_ended');
  await sql.query('update sessions set ended_in = array_append(ended_in, $1) where person_id = $2', [
    workspace,
    personId,
  ]);
  await sql.query(
    `delete from sessions s where person_id = $1 and not exists (
       select from members m where m.person_id = $1 and m.role_ids <> '{}' and m.workspace <> all (s.ended_in))`,
    [personId],
  );
}

/** An inviter has seen the invitation's link, and could use it to regain the authorities that they have lost. */
async function endInvitations({ sql, workspace, audit }: Change, personId: string, lost: Authority[]): Promise<void> {
  const outOfReach = (await rolesOf(sql, workspace))
    .filter(({ authorities }) => lost.includes('people:manage') || authorities.some((each) => lost.includes(each)))
    .map(({ id }) => id);
  const ended = await sql.query<{ id: string; email: string }>(
    `delete from invitations i using people p
     where i.workspace = $1 and $2 = any (i.given_by) and i.role_ids && $3 and p.id = i.person_id returning p.id, p.email`,
    [workspace, personId, outOfReach],
  );
  for (const { id, email } of ended) await audit('person.invitation_ended', id, { email, given_by: personId });
}

async function endGrants({ sql, workspace, audit }: Change, personId: string, risks: Risk[]): Promise<void> {
  const theirs = `workspace = $1 and status = 'approved' and (risk = any ($3) or up_to_risk = any ($3))
    and $2 = any (coalesce(approved_by, array[answered_by]))`;
  const ended = await endApprovals(sql, theirs, [workspace, personId, risks]);
  for (const { id, could_be_used } of ended) if (could_be_used) await audit('grant.ended', id, { given_by: personId });
}
