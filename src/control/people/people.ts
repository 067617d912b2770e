/** Defines the routes that add, list, change and remove the members of a workspace. */
import { z } from 'zod';
import { emailAddress } from '../../config/environment.js';
import { strict } from '../../config/value-schemas.js';
import { one, type Sql } from '../../db/database.js';
import { newId } from '../../engine/ids.js';
import { authoritiesOf, rolesOf, READ_PEOPLE } from '../auth/authorities.js';
import { type Caller, requireToHold } from '../auth/callers.js';
import { hashPassword, newPassword } from '../auth/passwords.js';
import { route, type Route } from '../http/route.js';
import { ApiError, found, invalid } from '../responses/errors.js';
import { pageOf, pageOfAll, pageView, paging } from '../responses/page.js';
import { requireCurrent, versionOf, versionRead } from '../responses/version.js';
import { personView } from '../responses/views.js';
import type { Change } from '../storage/audited.js';
import { invite } from './invitations.js';
import { keyMadeView, keysMadeBy } from './keys-made.js';
import { changeRoles, manage } from './role-changes.js';

export const memberView = personView.extend({
  role_ids: z.array(z.string()),
  status: z.enum(['active', 'invited', 'invitation_expired']),
  from_groups: z.boolean().describe('The roles come from groups, at each single sign-on, and cannot be set here.'),
  version: z.string().describe('Changes with their roles.'),
});
type Member = z.infer<typeof memberView>;
type MemberRow = Omit<Member, 'version'> & { seq: string };

const roleIds = z.array(z.string()).min(1, 'must name at least one role');

const MEMBERS = `
  select p.id, p.email, m.name, coalesce(i.role_ids, m.role_ids) as role_ids,
    case when m.role_ids <> '{}' then 'active' when i.expires_at > clock() then 'invited'
      else 'invitation_expired' end as status, m.from_groups, m.seq
  from members m join people p on p.id = m.person_id left join invitations i using (workspace, person_id)
  where m.workspace = $1 and (m.role_ids <> '{}' or i.person_id is not null)`;

function versioned(member: Omit<Member, 'version'>): Member {
  return { ...member, version: versionOf([member.id, member.role_ids]) };
}

async function memberOf(sql: Sql, workspace: string, id: string): Promise<Member> {
  const [row] = await sql.query<MemberRow>(`${MEMBERS} and p.id = $2`, [workspace, id]);
  const { seq: _seq, ...member } = found(row, 'person');
  return versioned(member);
}

async function requireToHoldRoles({ sql, workspace }: Change, caller: Caller, ids: string[]): Promise<void> {
  const roles = await rolesOf(sql, workspace);
  const unknown = ids.find((id) => !roles.some((role) => role.id === id));
  if (unknown !== undefined) {
    throw invalid('role_ids', `there is no role "${unknown}"; there are ${roles.map(({ id }) => id).join(', ')}`);
  }
  requireToHold(caller, authoritiesOf(ids, roles));
}

function rolesComeFromGroups(email: string): ApiError {
  return new ApiError(
    'conflict',
    `${email} uses single sign-on. Give them roles through their groups at the provider.`,
  );
}

export const peopleRoutes: Route[] = [
  route(
    {
      at: 'POST /v1/people',
      summary: 'Add a person with a password, or invite one. Someone who already has an account is always invited',
      needs: ['people:manage'],
      body: strict({
        email: emailAddress,
        name: z.string().trim().min(1, 'must not be empty').max(200),
        role_ids: roleIds,
        password: newPassword.optional(),
      }),
      answer: memberView.extend({ invitation_url: z.string().optional() }),
      status: 201,
    },
    async ({ context, caller, body: { email, name, role_ids, password } }) => {
      const hash = password === undefined ? null : await hashPassword(password);
      return manage(context, caller, async (changing, manager) => {
        const { sql, workspace, audit } = changing;
        await requireToHoldRoles(changing, manager, role_ids);
        const fresh = newId('per');
        await sql.query('insert into people values ($1, $2, $3) on conflict do nothing', [fresh, email, hash]);
        const { id, sso } = await one(
          sql.query<{ id: string; sso: boolean }>(
            'select id, sso_subject is not null as sso from people where email = $1',
            [email],
          ),
        );
        if (sso) throw rolesComeFromGroups(email);
        const joinsNow = id === fresh && hash !== null;

        const added = await sql.query(
          `insert into members as m (workspace, person_id, name, role_ids) values ($1, $2, $3, $4)
           on conflict (workspace, person_id) do update set name = excluded.name, from_groups = false
           where m.role_ids = '{}' returning 1`,
          [workspace, id, name, joinsNow ? role_ids : []],
        );
        if (added.length === 0) throw new ApiError('conflict', `${email} is already in this workspace.`);
        const invitation = joinsNow ? {} : { invitation_url: await invite(context, changing, id, role_ids) };
        await audit(joinsNow ? 'person.added' : 'person.invited', id, { email, name, role_ids });
        return { ...(await memberOf(sql, workspace, id)), ...invitation };
      });
    },
  ),

  route(
    {
      at: 'GET /v1/people',
      summary: 'List people',
      ...READ_PEOPLE,
      query: strict(paging),
      answer: pageView(memberView),
    },
    async ({ context, caller, query: { cursor, limit } }) => {
      const rows = await context.database.query<MemberRow>(`${MEMBERS} and m.seq < $2 order by m.seq desc limit $3`, [
        caller.workspace,
        cursor,
        limit + 1,
      ]);
      return pageOf(rows, limit, versioned);
    },
  ),

  route(
    { at: 'GET /v1/people/{id}', summary: 'Read a person', ...READ_PEOPLE, answer: memberView },
    ({ context, caller, id }) => memberOf(context.database, caller.workspace, id),
  ),

  route(
    {
      at: 'GET /v1/people/{id}/keys',
      summary: 'List the API keys and agent keys that a person made and that still work, also after they have left',
      ...READ_PEOPLE,
      query: strict(paging),
      answer: pageView(keyMadeView),
    },
    async ({ context: { database }, caller: { workspace }, id, query }) => {
      const rows = await database.query('select from members where workspace = $1 and person_id = $2', [workspace, id]);
      found(rows[0], 'person');
      return pageOfAll(await keysMadeBy(database, workspace, id), query);
    },
  ),

  route(
    {
      at: 'PUT /v1/people/{id}',
      summary: "Change a person's roles",
      needs: ['people:manage'],
      body: strict({ role_ids: roleIds, version: versionRead }),
      answer: memberView,
    },
    ({ context, caller, id, body: { role_ids, version } }) =>
      manage(context, caller, async (changing, manager) => {
        const { sql, workspace, audit } = changing;
        const member = await memberOf(sql, workspace, id);
        await requireToHoldRoles(changing, manager, [...role_ids, ...member.role_ids]);
        if (member.from_groups) throw rolesComeFromGroups(member.email);
        requireCurrent('person', member.version, version);
        await changeRoles(changing, () =>
          member.status === 'active'
            ? sql.query('update members set role_ids = $3 where workspace = $1 and person_id = $2', [
                workspace,
                id,
                role_ids,
              ])
            : sql.query(
                'update invitations set role_ids = $3, given_by = array_append(given_by, $4) where workspace = $1 and person_id = $2',
                [workspace, id, role_ids, manager.actor.id],
              ),
        );
        await audit('person.changed', id, { email: member.email, before: member.role_ids, role_ids });
        return versioned({ ...member, role_ids });
      }),
  ),

  route(
    {
      at: 'DELETE /v1/people/{id}',
      summary: 'Remove a person from the workspace. Their sessions, invitations, grants and policies there end',
      needs: ['people:manage'],
      answer: z.object({
        id: z.string(),
        keys: z.array(keyMadeView).describe('The keys that they made, which still work.'),
      }),
    },
    ({ context, caller, id }) =>
      manage(context, caller, async (changing, manager) => {
        const { sql, workspace, audit } = changing;
        const { email, role_ids } = await memberOf(sql, workspace, id);
        await requireToHoldRoles(changing, manager, role_ids);
        await changeRoles(changing, () =>
          sql.query(
            `with withdrawn as (delete from invitations where workspace = $1 and person_id = $2)
           update members set role_ids = '{}' where workspace = $1 and person_id = $2`,
            [workspace, id],
          ),
        );
        await audit('person.removed', id, { email, role_ids });
        return { id, keys: await keysMadeBy(sql, workspace, id) };
      }),
  ),
];
