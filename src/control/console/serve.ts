/** Serves the console's built files, with its security headers. */
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import fastifyStatic from '@fastify/static';
import type { FastifyInstance, FastifyRequest } from 'fastify';

const BUILT = fileURLToPath(new URL('../../console/', import.meta.url));

/**
 * Pages show text that a hostile agent may have written. These headers forbid inline scripts, resources from other
 * origins, and framing.
 */
const HEADERS = {
  'content-security-policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; font-src 'self'; img-src 'self'; connect-src 'self'; " +
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
  'x-frame-options': 'DENY',
  'cross-origin-opener-policy': 'same-origin',
  // Sign-in and invitation links contain a secret, so other sites get no referrer. `no-referrer` would go too far: some
  // browsers would then also hide the origin of a write from us.
  'referrer-policy': 'same-origin',
};

/** A browser that follows a link gets the console. A program that follows the same link gets JSON. */
function wantsPage({ method, url, headers }: FastifyRequest): boolean {
  if (method !== 'GET' || /^\/(v1|proxy|sso|assets)\//.test(url)) return false;
  return url === '/' || (headers.accept ?? '').includes('text/html');
}

export async function serveConsole(app: FastifyInstance): Promise<void> {
  // Assets can be cached for a year, because each name contains a hash of the content.
  await app.register(fastifyStatic, { root: join(BUILT, 'assets'), prefix: '/assets/', immutable: true, maxAge: '1y' });
  app.addHook('onRequest', async (request, reply) => {
    reply.headers(HEADERS);
    if (wantsPage(request))
      await reply.sendFile('index.html', BUILT, { cacheControl: false, etag: false, lastModified: false });
  });
}
