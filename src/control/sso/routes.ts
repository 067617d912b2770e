/** Defines the routes that begin and finish a single sign-on. */
import * as cookie from 'cookie';
import type { FastifyInstance, FastifyReply } from 'fastify';
import type { Logger } from 'pino';
import { z } from 'zod';
import type { SingleSignOn } from '../auth/sso-provider.js';
import type { Context } from '../context.js';
import { openRoute, type Route } from '../http/route.js';
import { startSession } from '../people/sessions.js';
import { admit, NotAdmitted } from './admit.js';

const FLOW_SECONDS = 600;

/**
 * The state of a sign-in is kept in a cookie. Any replica can then finish it, and a stranger who begins one stores
 * nothing on the server.
 */
const flowSchema = z.object({ nonce: z.string().min(1), verifier: z.string().min(1), next: z.string() });

interface Visit {
  query: URLSearchParams;
  flow: z.infer<typeof flowSchema> | undefined;
  /** The page that the person wanted. After a failure, it is kept for their next attempt. */
  next: string;
}

/** Each sign-in has its own cookie, so that two tabs do not overwrite each other's. */
const cookieFor = (state: string): string => `countersign_sso_${state}`;

/**
 * Returns `next` if it is a path on this site, and otherwise `/`. It parses as a browser does, where `/\host` and
 * `/.//host` both lead to another site.
 */
export function localPath(next: unknown): string {
  const base = 'http://countersign.internal';
  const url = typeof next === 'string' && next.startsWith('/') ? URL.parse(next, base) : null;
  if (url?.origin !== base || url.pathname.startsWith('//') || url.href.length > 1000) return '/';
  return url.pathname + url.search + url.hash;
}

export const ssoRoutes: Route[] = [
  openRoute(
    {
      at: 'GET /v1/sign-in-options',
      summary: 'Whether there is single sign-on, which a browser begins at /sso/start?next=PATH',
      answer: z.object({ sso: z.object({ label: z.string() }).nullable() }),
    },
    async ({ context: { sso } }) => ({ sso: sso ? { label: sso.label } : null }),
  ),
];

/** Registers the two routes that a browser visits. Both always respond with a redirect. */
export function serveSso(app: FastifyInstance, context: Context, log: Logger): void {
  const callback = (): URL => new URL(`${context.publicUrl()}/sso/callback`);

  function setFlow(reply: FastifyReply, state: string, value: string, maxAge: number): void {
    const { protocol, pathname: path } = callback();
    const options = { httpOnly: true, sameSite: 'lax', secure: protocol === 'https:', path, maxAge } as const;
    reply.header('set-cookie', cookie.serialize(cookieFor(state), value, options));
  }

  type Step = (sso: SingleSignOn, visit: Visit, reply: FastifyReply) => Promise<string>;
  function serve(path: string, step: Step): void {
    app.get(path, { exposeHeadRoute: false }, async (request, reply) => {
      const query = new URL(request.url, callback()).searchParams;
      const carried = cookie.parse(request.headers.cookie ?? '')[cookieFor(query.get('state') ?? '')];
      const flow = flowSchema.safeParse(Object.fromEntries(new URLSearchParams(carried))).data;
      const next = localPath(flow?.next ?? query.get('next'));
      try {
        if (!context.sso) throw new Error('the configuration has no sso');
        return reply.redirect(await step(context.sso, { query, flow, next }, reply), 303);
      } catch (error) {
        const code = error instanceof NotAdmitted ? error.code : 'sso_failed';
        log.warn({ code, cause: causeOf(error) }, 'a single sign-on failed');
        const back = next === '/' ? '' : `&next=${encodeURIComponent(next)}`;
        return reply.redirect(`/sign-in?error=${code}${back}`, 303);
      }
    });
  }

  serve('/sso/start', async (sso, { next }, reply) => {
    const { url, challenge } = await sso.begin(callback().href);
    const { state, ...rest } = challenge;
    setFlow(reply, state, new URLSearchParams({ ...rest, next }).toString(), FLOW_SECONDS);
    return url.href;
  });

  serve('/sso/callback', async (sso, { query, flow, next }, reply) => {
    const state = query.get('state') ?? '';
    if (!flow) throw new Error(`this browser began no such sign-in at ${context.publicUrl()} in the last ten minutes`);
    setFlow(reply, state, '', 0);

    const identity = await sso.finish(new URL(`?${query.toString()}`, callback()), { ...flow, state });
    await startSession(context, reply, await admit(context, identity, log), 'sso');
    return next;
  });
}

/**
 * Returns only the messages and the provider's error code. The error objects contain whole responses, including tokens.
 */
function causeOf(error: unknown): string {
  const { message, cause, error: code } = error as Error & { error?: unknown };
  const inner = cause instanceof Error && !(cause instanceof SyntaxError) ? cause.message : undefined;
  return [message, inner, code]
    .filter((part) => typeof part === 'string')
    .join(': ')
    .slice(0, 300);
}
