/** Defines the routes of `countersign login`: a terminal starts a login, and a person confirms it in the console. */
import { randomInt } from 'node:crypto';
import { z } from 'zod';
import { strict } from '../../config/value-schemas.js';
import type { Sql } from '../../db/database.js';
import { digest } from '../../engine/digest.js';
import { newLoginSecret } from '../../engine/ids.js';
import { bearerOf, membershipsOf, type SignedIn, signedIn } from '../auth/callers.js';
import { openRoute, type Route } from '../http/route.js';
import { ApiError, invalid } from '../responses/errors.js';
import { beginChange } from '../storage/audited.js';

const MINUTES = 10;
const WAITING_AN_ADDRESS = 20;
const WAITING_IN_ALL = 1000;

/** With no vowels or digits, a code spells nothing and has no look-alikes. Twelve of these letters are 51 bits. */
const LETTERS = 'BCDFGHJKLMNPQRSTVWXZ';

export const loginView = z.object({
  secret: z.string().describe('Once the login is confirmed, send it as Authorization: Bearer.'),
  code: z.string().describe('What the person types.'),
  url: z.string().describe('Where they type it. It leaves out the code, so that following a link confirms nothing.'),
});

export const loginStatusView = z.object({
  status: z.enum(['waiting', 'confirmed']),
  expires_at: z.date().describe('When the code expires or, once it is confirmed, the session.'),
});

function newCode(): string {
  const group = (): string => Array.from({ length: 4 }, () => LETTERS[randomInt(LETTERS.length)]).join('');
  return [group(), group(), group()].join('-');
}

const hashOfCode = (code: string): string => digest(code.toUpperCase().replace(/[\s\p{Pd}]/gu, ''));

async function start(sql: Sql, address: string): Promise<{ secret: string; code: string }> {
  const [secret, code] = [newLoginSecret(), newCode()];
  // Without the lock, parallel requests would all count the same rows.
  await sql.query('lock table logins in share row exclusive mode');
  const started = await sql.query(
    `insert into logins (secret_hash, code_hash, address_hash, expires_at)
     select $1, $2, $3, clock() + make_interval(mins => $4) from logins where expires_at > (select clock())
     having count(*) filter (where address_hash = $3) < $5 and count(*) < $6 returning 1`,
    [digest(secret), hashOfCode(code), digest(`address ${address}`), MINUTES, WAITING_AN_ADDRESS, WAITING_IN_ALL],
  );
  if (started.length > 0) return { secret, code };
  throw new ApiError(
    'too_many_attempts',
    `Too many logins are waiting to be confirmed. Try again in ${MINUTES} minutes.`,
  );
}

async function confirm(sql: Sql, { id, email, ended_in, session_hash }: SignedIn, code: string): Promise<Date> {
  // This locks the person's workspaces, so a removal or a new password either comes first or ends the new session too.
  for (const { workspace, name } of await membershipsOf(sql, id, ended_in)) {
    const { audit } = await beginChange(sql, { workspace, actor: { kind: 'person', id, name, email } });
    await audit('person.logged_in', id, { email });
  }
  const [session] = await sql.query<{ expires_at: Date }>(
    `with used as (delete from logins where code_hash = $1 and expires_at > clock() returning secret_hash),
       browser as (select * from sessions where secret_hash = $2 for share)
     insert into sessions (secret_hash, person_id, kind, expires_at, via, ended_in, confirmed_by)
     select used.secret_hash, person_id, 'command_line', least(expires_at, clock() + interval '12 hours'), via, ended_in, $2
     from used, browser returning expires_at`,
    [hashOfCode(code), session_hash],
  );
  if (!session) throw invalid('code', 'is wrong, has been used or has expired');
  return session.expires_at;
}

export const loginRoutes: Route[] = [
  openRoute(
    {
      at: 'POST /v1/logins',
      summary: 'Start signing in at the command line. A person has ten minutes to confirm it',
      answer: loginView,
      status: 201,
    },
    async ({ context, request }) => ({
      ...(await context.database.transaction((sql) => start(sql, request.ip))),
      url: `${context.publicUrl()}/command-line`,
    }),
  ),

  openRoute(
    {
      at: 'POST /v1/logins/confirm',
      summary: "Give the terminal that shows this code a session as oneself. It needs a browser's session",
      body: strict({ code: z.string().max(100) }),
      answer: loginStatusView,
    },
    async ({ context: { database }, body, request }) => {
      const person = await signedIn(database, request.headers);
      const expires_at = await database.transaction((sql) => confirm(sql, person, body.code));
      return { status: 'confirmed' as const, expires_at };
    },
  ),

  openRoute(
    {
      at: 'GET /v1/logins/current',
      summary: 'Whether the login whose secret is sent as Authorization: Bearer has been confirmed',
      answer: loginStatusView,
    },
    async ({ context, request }) => {
      const [login] = await context.database.query<z.infer<typeof loginStatusView>>(
        `select 'waiting' as status, expires_at from logins where secret_hash = $1 and expires_at > clock()
         union all
         select 'confirmed', expires_at from sessions
         where secret_hash = $1 and kind = 'command_line' and expires_at > clock()`,
        [digest(bearerOf(request.headers))],
      );
      if (login) return login;
      throw new ApiError('unauthenticated', 'This login has expired.');
    },
  ),
];
