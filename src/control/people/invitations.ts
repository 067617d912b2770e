/** Creates invitations to a workspace, and defines the routes that read and accept one. */
import { z } from 'zod';
import { strict } from '../../config/value-schemas.js';
import type { Sql } from '../../db/database.js';
import { digest } from '../../engine/digest.js';
import { newSecret } from '../../engine/ids.js';
import { checkPassword, givenPassword, hashPassword, newPassword } from '../auth/passwords.js';
import type { Context } from '../context.js';
import { openRoute, parse, type Route } from '../http/route.js';
import { ApiError } from '../responses/errors.js';
import type { Change } from '../storage/audited.js';
import { change } from '../storage/change.js';
import { sessionView, startSession } from './sessions.js';

interface Invitation {
  workspace: string;
  id: string;
  email: string;
  name: string;
  password_hash: string | null;
  /** True if the person has no password and no role in any workspace, so that there is no account to take over. */
  is_new: boolean;
}

/** Returns the invitation's link. It replaces any earlier invitation of this person to this workspace. */
export async function invite(
  context: Context,
  { sql, workspace, actor }: Change,
  personId: string,
  roleIds: string[],
): Promise<string> {
  const secret = newSecret('csi');
  await sql.query(
    `insert into invitations values ($1, $2, $3, $4, clock() + interval '7 days', $5)
     on conflict (workspace, person_id) do update
     set secret_hash = excluded.secret_hash, role_ids = excluded.role_ids, expires_at = excluded.expires_at,
       given_by = excluded.given_by`,
    [digest(secret), workspace, personId, roleIds, [actor.id]],
  );
  return `${context.publicUrl()}/invitation?token=${secret}`;
}

async function invitationFor(sql: Sql, token: string): Promise<Invitation> {
  const [invitation] = await sql.query<Invitation>(
    `select i.workspace, p.id, p.email, m.name, p.password_hash,
       p.password_hash is null and not exists (select from members where person_id = p.id and role_ids <> '{}') as is_new
     from invitations i join members m using (workspace, person_id) join people p on p.id = i.person_id
     where i.secret_hash = $1 and i.expires_at > clock() and p.sso_subject is null`,
    [digest(token)],
  );
  if (invitation) return invitation;
  throw gone();
}

function gone(): ApiError {
  return new ApiError('not_found', 'This invitation has been used, withdrawn or replaced, or has expired.');
}

export const invitationRoutes: Route[] = [
  openRoute(
    {
      at: 'GET /invitation',
      summary: 'What an invitation link is for',
      query: z.object({ token: z.string() }),
      answer: z.object({ workspace: z.string(), email: z.string(), is_new: z.boolean(), message: z.string() }),
    },
    async ({ context, query }) => {
      const { workspace, email, is_new } = await invitationFor(context.database, query.token);
      const password = is_new ? 'a password of your choice' : 'the password that you already have';
      return {
        workspace,
        email,
        is_new,
        message: `To accept, POST /v1/invitations/accept with this token and ${password}.`,
      };
    },
  ),

  openRoute(
    {
      at: 'POST /v1/invitations/accept',
      summary: 'Accept an invitation, with a new password or the one that the person already has',
      body: strict({ token: z.string(), password: givenPassword }),
      answer: sessionView,
    },
    async ({ context, body: { token, password }, request, reply }) => {
      const { workspace, id, email, name, password_hash: hash, is_new } = await invitationFor(context.database, token);
      // An existing account must give its password. The inviter also sees the link, and must not get into an account
      // that other workspaces trust.
      if (!is_new && !(await checkPassword(context.database, { email, address: request.ip, password, hash }))) {
        throw new ApiError('unauthenticated', `${email} already has an account. Give its password.`);
      }
      const newHash = is_new
        ? await hashPassword(parse(z.object({ password: newPassword }), { password }).password)
        : null;

      await change(context, { workspace, actor: { kind: 'person', id, name, email } }, async ({ sql, audit }) => {
        const [joined] = await sql.query<{ role_ids: string[] }>(
          `with used as (delete from invitations where secret_hash = $1 returning *)
           update members m set role_ids = used.role_ids from used
           where (m.workspace, m.person_id) = (used.workspace, used.person_id) returning m.role_ids`,
          [digest(token)],
        );
        const setPassword =
          'update people set password_hash = $2 where id = $1 and password_hash is null and sso_subject is null returning 1';
        if (!joined || (is_new && (await sql.query(setPassword, [id, newHash])).length === 0)) throw gone();
        await audit('person.joined', id, joined);
        if (is_new) await audit('person.password_set', id, { email, through: 'invitation' });
      });
      return startSession(context, reply, { id, email });
    },
  ),
];
