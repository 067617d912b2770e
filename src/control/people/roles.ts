/** Defines the routes that create, list, change and delete roles. */
import { z } from 'zod';
import { name, strict } from '../../config/value-schemas.js';
import type { Sql } from '../../db/database.js';
import { AUTHORITIES, type Role, rolesOf, READ_PEOPLE } from '../auth/authorities.js';
import { type Caller, requireToHold } from '../auth/callers.js';
import { route, type Route } from '../http/route.js';
import { ApiError, found } from '../responses/errors.js';
import { pageOfAll, pageView, paging } from '../responses/page.js';
import { requireCurrent, versionOf, versionRead } from '../responses/version.js';
import type { Change } from '../storage/audited.js';
import { removeFromRoutes } from '../storage/routing.js';
import { changeRoles, manage } from './role-changes.js';

const authorities = z.array(z.enum(AUTHORITIES)).min(1, 'must have at least one permission');
export const roleView = z.object({
  id: z.string(),
  authorities,
  built_in: z.boolean(),
  version: z.string().describe('Changes with its authorities.'),
});
type Versioned = z.infer<typeof roleView>;

const versioned = (role: Role): Versioned => ({ ...role, version: versionOf([role.id, role.authorities]) });

async function roleOf(sql: Sql, workspace: string, id: string): Promise<Versioned> {
  const role = (await rolesOf(sql, workspace)).find((each) => each.id === id);
  return versioned(found(role, 'role'));
}

async function changeableRole({ sql, workspace }: Change, caller: Caller, id: string): Promise<Versioned> {
  const role = await roleOf(sql, workspace, id);
  if (role.built_in) throw new ApiError('conflict', `The role "${id}" is built in, and cannot be changed.`);
  requireToHold(caller, role.authorities);
  return role;
}

export const roleRoutes: Route[] = [
  route(
    {
      at: 'POST /v1/roles',
      summary: 'Make a role',
      needs: ['people:manage'],
      body: strict({ id: name, authorities }),
      answer: roleView,
      status: 201,
    },
    ({ context, caller, body }) =>
      manage(context, caller, async ({ sql, workspace, audit }, manager) => {
        requireToHold(manager, body.authorities);
        if ((await rolesOf(sql, workspace)).some(({ id }) => id === body.id)) {
          throw new ApiError('conflict', `There is already a role "${body.id}".`);
        }
        await sql.query('insert into roles (workspace, id, authorities) values ($1, $2, $3)', [
          workspace,
          body.id,
          body.authorities,
        ]);
        await audit('role.created', body.id, body);
        return versioned({ ...body, built_in: false });
      }),
  ),

  route(
    { at: 'GET /v1/roles', summary: 'List roles', ...READ_PEOPLE, query: strict(paging), answer: pageView(roleView) },
    async ({ context, caller, query }) =>
      pageOfAll((await rolesOf(context.database, caller.workspace)).map(versioned), query),
  ),

  route(
    { at: 'GET /v1/roles/{id}', summary: 'Read a role', ...READ_PEOPLE, answer: roleView },
    ({ context, caller, id }) => roleOf(context.database, caller.workspace, id),
  ),

  route(
    {
      at: 'PUT /v1/roles/{id}',
      summary: "Change a role's authorities",
      needs: ['people:manage'],
      body: strict({ authorities, version: versionRead }),
      answer: roleView,
    },
    ({ context, caller, id, body: { version, ...body } }) =>
      manage(context, caller, async (changing, manager) => {
        const { sql, workspace, audit } = changing;
        const role = await changeableRole(changing, manager, id);
        requireToHold(manager, body.authorities);
        requireCurrent('role', role.version, version);
        await changeRoles(changing, () =>
          sql.query('update roles set authorities = $3 where workspace = $1 and id = $2', [
            workspace,
            id,
            body.authorities,
          ]),
        );
        await audit('role.changed', id, { before: role.authorities, ...body });
        return versioned({ ...role, ...body });
      }),
  ),

  route(
    {
      at: 'DELETE /v1/roles/{id}',
      summary: 'Delete a role that nobody holds',
      needs: ['people:manage'],
      answer: roleView,
    },
    ({ context, caller, id }) =>
      manage(context, caller, async (changing, manager) => {
        const { sql, workspace, audit } = changing;
        const role = await changeableRole(changing, manager, id);
        const holders = await sql.query(
          `select 1 from members where workspace = $1 and $2 = any (role_ids)
           union all select 1 from invitations where workspace = $1 and $2 = any (role_ids)`,
          [workspace, id],
        );
        if (holders.length > 0)
          throw new ApiError('conflict', `People hold the role "${id}". Give them another first.`);
        await sql.query('delete from roles where workspace = $1 and id = $2', [workspace, id]);
        await removeFromRoutes(sql, workspace, id);
        await audit('role.deleted', id, { authorities: role.authorities });
        return role;
      }),
  ),
];
