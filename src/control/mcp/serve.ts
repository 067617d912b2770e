/** Serves `/mcp`, where an admin's assistant calls a few of the API's routes as tools. */
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { bearerOf, identify, isFromCommandLine } from '../auth/callers.js';
import type { Context } from '../context.js';
import type { Route } from '../http/route.js';
import { ApiError } from '../responses/errors.js';

const BODY_LIMIT = 2 ** 20;

export function serveMcp(app: FastifyInstance, context: Context, routes: Route[]): void {
  /** It runs before the body is read, so a stranger cannot make control parse anything or load the SDK. */
  const admit = async ({ headers }: FastifyRequest, reply: FastifyReply): Promise<void> => {
    // The rest of the API also accepts an origin that matches `Host`. After DNS rebinding, a hostile page's origin does.
    if (headers.origin !== undefined && headers.origin !== new URL(context.publicUrl()).origin) {
      throw new ApiError('forbidden', "A request from another site's page is refused.");
    }
    reply.header('www-authenticate', 'Bearer');
    // Without this, `identify` would accept a person's session.
    if (bearerOf(headers) === '' || isFromCommandLine(headers)) {
      throw new ApiError('unauthenticated', 'Send an API key as Authorization: Bearer. Nothing else works here.');
    }
    await identify(context.database, headers);
    reply.removeHeader('www-authenticate');
  };

  app.post('/mcp', { bodyLimit: BODY_LIMIT, onRequest: admit }, async (request, reply) => {
    // MCP dropped batches in 2025. One would multiply the work and the size of a single request.
    if (Array.isArray(request.body)) throw new ApiError('invalid_request', 'Send one JSON-RPC message at a time.');
    // Imported here, so that a control which nobody asks never loads the SDK.
    const { answerMessage } = await import('./server.js');
    return answerMessage(context, routes, request, reply);
  });

  // 405 is how MCP tells a client that there is no event stream to open, and no session to end.
  app.route({
    method: ['GET', 'DELETE'],
    url: '/mcp',
    onRequest: admit,
    handler: (_request, reply) => reply.status(405).header('allow', 'POST').send(),
  });
}
