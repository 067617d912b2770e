import { SetupError } from '../../config/faults.js';
import type { Database } from '../../db/database.js';
import { beginChange, COMMAND_LINE } from '../workspace/change.js';
import { membershipsOf } from './callers.js';
import { forgetAttempts } from './passwords.js';
import { signInPath } from './sessions.js';

/**
 * The path of a one-time link for someone who is locked out. It replaces their earlier links, and gives no role.
 * Where there is no single sign-on any more, it frees the account to have a password again.
 */
export function recoveryPath(database: Database, email: string): Promise<string> {
  return database.transaction(async (sql) => {
    const [person] = await sql.query<{ id: string }>('select id from people where email = $1', [email]);
    const memberships = person ? await membershipsOf(sql, person.id) : [];
    if (!person || memberships.length === 0) throw new SetupError(`${email} has no role in any workspace.`);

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
