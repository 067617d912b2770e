/** Lets the operator restore access, from the command line, for someone who is locked out. */
import { SetupError } from '../../config/errors.js';
import { type Database, one, type Sql } from '../../db/database.js';
import { newId } from '../../engine/ids.js';
import { membershipsOf } from '../auth/callers.js';
import { forgetAttempts } from '../auth/passwords.js';
import { beginChange, COMMAND_LINE } from '../storage/audited.js';
import { updateManifests } from '../storage/change.js';
import { changeRoles } from './role-changes.js';
import { signInPath } from './sessions.js';

export interface Recovery {
  email: string;
  /** Also makes the person an admin. The workspace is optional if there is only one. */
  admin?: { workspace?: string | undefined } | undefined;
}

/**
 * Returns the path of a one-time sign-in link, which replaces the person's earlier links. If single sign-on is no
 * longer configured, it also unlinks the account so that it can have a password again.
 */
export async function recoveryPath(database: Database, { email, admin }: Recovery): Promise<string> {
  if (admin) await database.transaction(async (sql) => makeAdmin(sql, await chosen(sql, admin.workspace), email));
  return database.transaction(async (sql) => {
    const [person] = await sql.query<{ id: string }>('select id from people where email = $1', [email]);
    const memberships = person ? await membershipsOf(sql, person.id) : [];
    if (!person || memberships.length === 0) {
      throw new SetupError(`${email} has no role in any workspace. To make them an admin, use restore-admin.`);
    }

    for (const { workspace } of memberships) {
      const { audit } = await beginChange(sql, { workspace, actor: COMMAND_LINE });
      await audit('person.sign_in_link_made', person.id, { email });
    }
    await sql.query(
      `with freed as (
         update people set sso_issuer = null, sso_subject = null
         where id = $1 and sso_subject is not null and (select operator->>'sso_issuer' from deployment) is null returning id),
       ended as (delete from sessions where person_id = $1 and (kind = 'link' or exists (select from freed)))
       update members set from_groups = false where person_id in (select id from freed)`,
      [person.id],
    );
    await forgetAttempts(sql, email);
    return signInPath(sql, person.id);
  });
}

async function chosen(sql: Sql, wanted: string | undefined): Promise<string> {
  const rows = await sql.query<{ name: string }>('select name from workspaces where declared order by name');
  const names = rows.map(({ name }) => name);
  const workspace = wanted ?? (names.length === 1 ? names[0] : undefined);
  if (workspace !== undefined && names.includes(workspace)) return workspace;
  const cause = wanted === undefined ? 'Choose a workspace with --workspace' : `There is no workspace "${wanted}"`;
  throw new SetupError(`${cause}. There are: ${names.join(', ')}.`);
}

async function makeAdmin(sql: Sql, workspace: string, email: string): Promise<void> {
  const changing = await beginChange(sql, { workspace, actor: COMMAND_LINE });
  const { id } = await one(
    sql.query<{ id: string }>(
      'insert into people (id, email) values ($1, $2) on conflict (email) do update set email = $2 returning id',
      [newId('per'), email],
    ),
  );
  await changeRoles(changing, () =>
    sql.query(
      `with withdrawn as (delete from invitations where workspace = $1 and person_id = $2)
       insert into members as m (workspace, person_id, name, role_ids) values ($1, $2, $3, '{admin}')
       on conflict (workspace, person_id) do update
       set role_ids = array_append(array_remove(m.role_ids, 'admin'), 'admin'), from_groups = false`,
      [workspace, id, email],
    ),
  );
  await changing.audit('person.made_admin', id, { email });
  await updateManifests(changing);
}
