import * as cookie from 'cookie';
import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import { emailAddress } from '../../config/environment.js';
import { strict } from '../../config/shapes.js';
import type { Sql } from '../../db/database.js';
import { digest } from '../../engine/digest.js';
import { newSecret } from '../../engine/ids.js';
import type { Context } from '../context.js';
import { ApiError } from '../http/errors.js';
import { openRoute, type Route } from '../http/route.js';
import { AUTHORITIES, authoritiesOf, rolesOf } from './authorities.js';
import { membershipsOf, SESSION_COOKIE, signedIn } from './callers.js';
import { checkPassword, givenPassword, hashPassword, newPassword } from './passwords.js';

const SECONDS = { cookie: 12 * 3600, link: 3600 };

export const sessionView = z.object({
  id: z.string(),
  email: z.string(),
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
type Account = Pick<Session, 'id' | 'email'>;

async function describeSession(sql: Sql, { id, email }: Account): Promise<Session> {
  const workspaces = (await membershipsOf(sql, id)).map(async ({ workspace, name, role_ids }) => ({
    id: workspace,
    name,
    role_ids,
    authorities: authoritiesOf(role_ids, await rolesOf(sql, workspace)),
  }));
  return { id, email, workspaces: await Promise.all(workspaces) };
}

async function issue(sql: Sql, personId: string, kind: keyof typeof SECONDS): Promise<string> {
  const secret = newSecret('css');
  await sql.query('insert into sessions values ($1, $2, $3, clock() + make_interval(secs => $4))', [
    digest(secret),
    personId,
    kind,
    SECONDS[kind],
  ]);
  return secret;
}

function setCookie(context: Context, reply: FastifyReply, value: string, maxAge: number): void {
  const secure = context.publicUrl().startsWith('https:');
  const options = { httpOnly: true, sameSite: 'lax', secure, path: '/', maxAge } as const;
  reply.header('set-cookie', cookie.serialize(SESSION_COOKIE, value, options));
}

export async function startSession(context: Context, reply: FastifyReply, account: Account): Promise<Session> {
  setCookie(context, reply, await issue(context.database, account.id, 'cookie'), SECONDS.cookie);
  return describeSession(context.database, account);
}

export async function signInLink(context: Context, personId: string): Promise<string> {
  return `${context.publicUrl()}/sign-in?token=${await issue(context.database, personId, 'link')}`;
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
      const [person] = await context.database.query<Account>(
        `delete from sessions s using people p
         where s.secret_hash = $1 and s.kind = 'link' and s.expires_at > clock() and p.id = s.person_id
         returning p.id, p.email`,
        [digest(query.token)],
      );
      if (person) return startSession(context, reply, person);
      throw new ApiError('unauthenticated', 'This sign-in link has been used, or has expired.');
    },
  ),

  openRoute({ at: 'GET /v1/session', summary: 'Who is signed in', answer: sessionView }, async ({ context, request }) =>
    describeSession(context.database, await signedIn(context.database, request.headers)),
  ),

  openRoute(
    { at: 'DELETE /v1/session', summary: 'Sign out', answer: z.object({}) },
    async ({ context, request, reply }) => {
      const { session_hash } = await signedIn(context.database, request.headers);
      await context.database.query('delete from sessions where secret_hash = $1', [session_hash]);
      setCookie(context, reply, '', 0);
      return {};
    },
  ),

  openRoute(
    {
      at: 'PUT /v1/session/password',
      summary: "Set or change one's own password, which ends one's other sessions",
      body: strict({ current_password: givenPassword.default(''), password: newPassword }),
      answer: z.object({}),
    },
    async ({ context: { database }, body, request }) => {
      const { id, email, password_hash: hash, session_hash } = await signedIn(database, request.headers);
      const attempt = { email, address: request.ip, password: body.current_password, hash };
      if (hash !== null && !(await checkPassword(database, attempt))) {
        throw new ApiError('forbidden', 'current_password: is wrong');
      }
      await database.query(
        `with ended as (delete from sessions where person_id = $1 and secret_hash <> $2)
         update people set password_hash = $3 where id = $1`,
        [id, session_hash, await hashPassword(body.password)],
      );
      return {};
    },
  ),
];
