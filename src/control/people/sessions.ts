/** Creates sessions and one-time links, and defines the routes that sign in, sign out and set a password. */
import * as cookie from 'cookie';
import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import { emailAddress } from '../../config/environment.js';
import { strict } from '../../config/value-schemas.js';
import { one, type Sql } from '../../db/database.js';
import { digest } from '../../engine/digest.js';
import { newSecret } from '../../engine/ids.js';
import { AUTHORITIES, authoritiesOf, rolesOf } from '../auth/authorities.js';
import { membershipsOf, SESSION_COOKIE, type SignedIn, signedIn, signedInAnywhere, type Via } from '../auth/callers.js';
import { checkPassword, forgetAttempts, givenPassword, hashPassword, newPassword } from '../auth/passwords.js';
import type { Context } from '../context.js';
import { openRoute, type Route } from '../http/route.js';
import { ApiError } from '../responses/errors.js';
import { auditPassword } from '../storage/audited.js';
import { endSlackLink } from '../storage/slack-links.js';

const SECONDS = { cookie: 12 * 3600, link: 3600 };

export const sessionView = z.object({
  id: z.string(),
  email: z.string(),
  needs_password: z.boolean().describe('The person should set a password, and will not be asked for a current one.'),
  sso: z.boolean().describe('The person uses single sign-on, and so can have no password.'),
  workspaces: z.array(
    z.object({
      id: z.string(),
      name: z.string(),
      role_ids: z.array(z.string()),
      authorities: z.array(z.enum(AUTHORITIES)),
    }),
  ),
});
type Session = z.infer<typeof sessionView>;
export type Account = Pick<Session, 'id' | 'email'>;

async function describeSession(
  sql: Sql,
  { id, email, via, ended_in }: Account & Pick<SignedIn, 'via' | 'ended_in'>,
): Promise<Session> {
  const { sso, has_password } = await one(
    sql.query<{ sso: boolean; has_password: boolean }>(
      'select sso_subject is not null as sso, password_hash is not null as has_password from people where id = $1',
      [id],
    ),
  );
  const needs_password = !sso && (via === 'link' || !has_password);
  const workspaces = (await membershipsOf(sql, id, ended_in)).map(async ({ workspace, name, role_ids }) => ({
    id: workspace,
    name,
    role_ids,
    authorities: authoritiesOf(role_ids, await rolesOf(sql, workspace)),
  }));
  return { id, email, needs_password, sso, workspaces: await Promise.all(workspaces) };
}

/**
 * Creates a session or a link that is already ended in the workspaces the person has left. This handles a removal that
 * happened while their password was being checked.
 */
async function issue(
  sql: Sql,
  personId: string,
  kind: keyof typeof SECONDS,
  via: Via,
  endedIn: string[] = [],
): Promise<{ secret: string; ended_in: string[] }> {
  const secret = newSecret('css');
  const { ended_in } = await one(
    sql.query<{ ended_in: string[] }>(
      `insert into sessions (secret_hash, person_id, kind, expires_at, via, ended_in)
       values ($1, $2, $3, clock() + make_interval(secs => $4), $5, $6::text[] || array(
         select workspace from members m left join invitations i using (workspace, person_id)
         where person_id = $2 and m.role_ids = '{}' and i.secret_hash is null))
       returning ended_in`,
      [digest(secret), personId, kind, SECONDS[kind], via, endedIn],
    ),
  );
  return { secret, ended_in };
}

function setCookie(context: Context, reply: FastifyReply, value: string, maxAge: number): void {
  const secure = context.publicUrl().startsWith('https:');
  const options = { httpOnly: true, sameSite: 'lax', secure, path: '/', maxAge } as const;
  reply.header('set-cookie', cookie.serialize(SESSION_COOKIE, value, options));
}

export async function startSession(
  context: Context,
  reply: FastifyReply,
  account: Account & { ended_in?: string[] },
  via: Via = 'password',
): Promise<Session> {
  const { secret, ended_in } = await issue(context.database, account.id, 'cookie', via, account.ended_in);
  setCookie(context, reply, secret, SECONDS.cookie);
  return describeSession(context.database, { ...account, via, ended_in });
}

/** Returns the path of a one-time link. Whoever follows it may set a password without giving the old one. */
export async function signInPath(sql: Sql, personId: string): Promise<string> {
  return `/sign-in?token=${(await issue(sql, personId, 'link', 'link')).secret}`;
}

export const sessionRoutes: Route[] = [
  openRoute(
    {
      at: 'POST /v1/session',
      summary: 'Sign in, for a cookie that lasts twelve hours',
      body: strict({ email: emailAddress, password: givenPassword }),
      answer: sessionView,
      status: 201,
    },
    async ({ context, body, request, reply }) => {
      const [person] = await context.database.query<Account & { password_hash: string | null }>(
        `select id, email, password_hash from people p
         where email = $1 and exists (select from members where person_id = p.id and role_ids <> '{}')`,
        [body.email],
      );
      const attempt = { ...body, address: request.ip, hash: person?.password_hash ?? null };
      if ((await checkPassword(context.database, attempt)) && person) return startSession(context, reply, person);
      throw new ApiError('unauthenticated', 'The e-mail address or the password is wrong.');
    },
  ),

  openRoute(
    {
      at: 'GET /sign-in',
      summary: 'Use a one-time sign-in link',
      query: z.object({ token: z.string() }),
      answer: sessionView,
    },
    async ({ context, query, reply }) => {
      const [person] = await context.database.query<Account & { ended_in: string[] }>(
        `delete from sessions s using people p
         where s.secret_hash = $1 and s.kind = 'link' and s.expires_at > clock() and p.id = s.person_id
         returning p.id, p.email, s.ended_in`,
        [digest(query.token)],
      );
      if (person) return startSession(context, reply, person, 'link');
      throw new ApiError('unauthenticated', 'This sign-in link has been used, or has expired.');
    },
  ),

  openRoute({ at: 'GET /v1/session', summary: 'Who is signed in', answer: sessionView }, async ({ context, request }) =>
    describeSession(context.database, await signedInAnywhere(context.database, request.headers)),
  ),

  openRoute(
    { at: 'DELETE /v1/session', summary: 'Sign out', answer: z.object({}) },
    async ({ context, request, reply }) => {
      const { session_hash } = await signedInAnywhere(context.database, request.headers);
      await context.database.query('delete from sessions where secret_hash = $1', [session_hash]);
      setCookie(context, reply, '', 0);
      return {};
    },
  ),

  openRoute(
    {
      at: 'PUT /v1/session/password',
      summary: "Set or change one's own password, which ends one's other sessions and Slack links",
      body: strict({ current_password: givenPassword.default(''), password: newPassword }),
      answer: z.object({}),
    },
    async ({ context: { database }, body, request }) => {
      const { id, email, password_hash: hash, session_hash, via } = await signedIn(database, request.headers);
      const attempt = { email, address: request.ip, password: body.current_password, hash };
      if (hash !== null && via !== 'link' && !(await checkPassword(database, attempt))) {
        const fields = [{ field: 'current_password', message: 'is wrong' }];
        throw new ApiError('forbidden', 'current_password: is wrong', { fields });
      }
      const newHash = await hashPassword(body.password);
      await database.transaction(async (sql) => {
        // This locks the person's workspaces, which every other change does before it locks a person.
        const changes = await auditPassword(sql, { id, email }, via === 'link' ? 'link' : 'session');
        // Whoever knew the old password could have linked their own Slack user.
        for (const changing of changes) await endSlackLink(changing, id, 'sign_in_changed');
        const changed = await sql.query(
          `with changed as (update people set password_hash = $3 where id = $1 and sso_subject is null returning id),
         ended as (delete from sessions where person_id in (table changed) and secret_hash <> $2)
         update sessions set via = 'password' where person_id in (table changed) and secret_hash = $2 returning 1`,
          [id, session_hash, newHash],
        );
        if (changed.length === 0)
          throw new ApiError('forbidden', 'You use single sign-on, so you can have no password.');
      });
      await forgetAttempts(database, email);
      return {};
    },
  ),
];
