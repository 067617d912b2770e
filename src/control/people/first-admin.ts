/** Creates the first admin, so that someone can sign in to a new workspace. */
import { one } from '../../db/database.js';
import { newId } from '../../engine/ids.js';
import { hashPassword } from '../auth/passwords.js';
import type { Context } from '../context.js';
import { audited, OPERATOR } from '../storage/audited.js';
import { signInPath } from './sessions.js';

const DEFAULT_EMAIL = 'admin@localhost';

export interface FirstAdmin {
  email: string | undefined;
  password: string | undefined;
}

/**
 * Adds the admin to every workspace that nobody can sign in to. It never resets a password, or restores someone who was
 * removed.
 */
export async function ensureFirstAdmin(context: Context, admin: FirstAdmin): Promise<void> {
  const { database } = context;
  const email = admin.email ?? DEFAULT_EMAIL;
  const person = await one(
    database.query<{ id: string; has_password: boolean }>(
      `insert into people (id, email) values ($1, $2) on conflict (email) do update set email = excluded.email
       returning id, password_hash is not null as has_password`,
      [newId('per'), email],
    ),
  );

  const withoutAccess = await database.query<{ name: string }>(
    `select name from workspaces w where declared and not exists (
       select from members m join people p on p.id = m.person_id
       where m.workspace = w.name and (p.id = $1 or (m.role_ids <> '{}' and coalesce(p.password_hash, p.sso_subject) is not null)))`,
    [person.id],
  );
  for (const { name: workspace } of withoutAccess) {
    await audited(context, { workspace, actor: OPERATOR }, async ({ sql, audit }) => {
      const added = await sql.query(
        `insert into members (workspace, person_id, name, role_ids) values ($1, $2, 'Admin', '{admin}')
         on conflict do nothing returning 1`,
        [workspace, person.id],
      );
      if (added.length > 0) await audit('person.added', person.id, { email, role_ids: ['admin'] });
    });
  }

  if (!person.has_password && admin.password !== undefined) {
    const hash = await hashPassword(admin.password);
    await database.query(
      'update people set password_hash = $2 where id = $1 and password_hash is null and sso_subject is null',
      [person.id, hash],
    );
  }
}

export interface FirstAdminLink {
  email: string;
  url: string;
}

/** There is no default password. Until the first admin sets one, they sign in with a one-time link. */
export async function firstAdminLink(context: Context, admin: FirstAdmin): Promise<FirstAdminLink | undefined> {
  const email = admin.email ?? DEFAULT_EMAIL;
  const [person] = await context.database.query<{ id: string }>(
    `select id from people p where email = $1 and password_hash is null and sso_subject is null
       and exists (select from members where person_id = p.id and role_ids <> '{}')`,
    [email],
  );
  return person && { email, url: context.publicUrl() + (await signInPath(context.database, person.id)) };
}
