/** Creates control's Fastify server, with its routes, JSON handling, cross-site check and error responses. */
import fastify, { type FastifyError, type FastifyInstance, type FastifyReply, type FastifyRequest } from 'fastify';
import type { Logger } from 'pino';
import { DatabaseError } from '../../db/database.js';
import type { Context } from '../context.js';
import { ApiError } from '../responses/errors.js';
import { stringify } from '../responses/json.js';
import { describeApi } from './openapi.js';
import type { Route } from './route.js';

const BODY_LIMIT = 8 * 2 ** 20;

/** Frequent writes that change no existing turn or its gates, so the proxy can keep its cache. */
const CHANGES_NO_TURN = /^\/v1\/(turns$|logins|approvals\/|explain$|skill-imports\/opinions$)/;

export function createServer(context: Context, routes: Route[], log: Logger): FastifyInstance {
  const answerError = (error: unknown, request: FastifyRequest, reply: FastifyReply): void => {
    const answer = toApiError(error);
    if (answer.status >= 500) {
      const { message, stack } = error as Error;
      const line = { route: request.routeOptions.url, cause: answer.status === 500 ? stack : message };
      log[answer.status === 500 ? 'error' : 'warn'](line, 'a call to the API failed');
    }
    void reply.status(answer.status).send(answer.body);
  };

  const app = fastify({ bodyLimit: BODY_LIMIT, requestTimeout: 60_000, frameworkErrors: answerError });
  app.setReplySerializer(stringify);
  app.setErrorHandler(answerError);
  app.setNotFoundHandler(() => {
    throw new ApiError('not_found', 'There is no such route. /v1/openapi.json describes them all.');
  });

  // Accept only JSON, which a form on another site cannot send. Allow an empty body, because clients label those as
  // JSON too.
  const parseJson = app.getDefaultJsonParser('error', 'error');
  app.removeAllContentTypeParsers();
  app.addContentTypeParser<string>('application/json', { parseAs: 'string' }, (request, text, done) => {
    if (text === '') done(null, undefined);
    else void parseJson(request, text, done);
  });

  app.addHook('onRequest', async (request, reply) => {
    reply.headers({ 'cache-control': 'no-store', 'x-content-type-options': 'nosniff' });
    if (request.method !== 'GET' && request.method !== 'HEAD' && isFromElsewhere(request, context.publicUrl())) {
      throw new ApiError('forbidden', "A write from another site's page is refused.");
    }
  });

  for (const each of routes) {
    const [method = '', path = ''] = each.at.split(' ');
    app.route({
      method,
      url: path.replace(/\{(\w+)\}/g, ':$1'),
      exposeHeadRoute: false,
      ...(each.bodyLimit && {
        bodyLimit: each.bodyLimit,
        onRequest: async (request: FastifyRequest) => {
          await each.admit?.(context, request);
        },
      }),
      handler: async (request, reply) => {
        const answer: unknown = await each.run(context, request, reply.status(each.status ?? 200));
        // Do this before responding, so that a new gate or a revocation applies to the caller's very next request.
        if (method !== 'GET' && !CHANGES_NO_TURN.test(path)) context.changed();
        return answer;
      },
    });
  }
  let description: unknown;
  app.get('/v1/openapi.json', () => (description ??= describeApi(routes)));
  return app;
}

function isFromElsewhere({ headers }: FastifyRequest, publicUrl: string): boolean {
  if (headers.origin === undefined) return ['cross-site', 'same-site'].includes(String(headers['sec-fetch-site']));
  const origin = URL.parse(headers.origin);
  return !origin || (origin.origin !== new URL(publicUrl).origin && origin.host !== headers.host);
}

export function toApiError(error: unknown): ApiError {
  if (error instanceof ApiError) return error;
  if (error instanceof DatabaseError) {
    if (error.isUnavailable) return new ApiError('database_unavailable', 'The database is unavailable. Try again.');
    if (['22021', '22P05'].includes(error.code ?? '')) {
      return new ApiError('invalid_request', 'Text must not hold a zero byte.');
    }
  }
  const { code, statusCode = 500, message } = error as FastifyError;
  if (code === 'FST_ERR_CTP_INVALID_MEDIA_TYPE') {
    return new ApiError('invalid_request', 'Send the body as JSON, with Content-Type: application/json.');
  }
  if (statusCode < 500) return new ApiError('invalid_request', message);
  return new ApiError('internal_error', 'Countersign failed while handling this call. Its log has the cause.');
}
