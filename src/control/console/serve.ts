import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import fastifyStatic from '@fastify/static';
import type { FastifyInstance, FastifyRequest } from 'fastify';

const BUILT = fileURLToPath(new URL('../../console/', import.meta.url));

/** Pages show what a hostile agent wrote. Nothing inline runs, nothing loads from elsewhere, and nobody may frame them. */
const HEADERS = {
  'content-security-policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; font-src 'self'; img-src 'self'; connect-src 'self'; " +
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
  'x-frame-options': 'DENY',
  'cross-origin-opener-policy': 'same-origin',
  // Sign-in and invitation links hold a secret. With no-referrer, though, some browsers hide a write's origin from us too.
  'referrer-policy': 'same-origin',
};

/** A browser that follows a link gets the console. A program that follows the same link gets its JSON. */
function wantsPage({ method, url, headers }: FastifyRequest): boolean {
  if (method !== 'GET' || /^\/(v1|proxy|sso|assets)\//.test(url)) return false;
  return url === '/' || (headers.accept ?? '').includes('text/html');
}

export async function serveConsole(app: FastifyInstance): Promise<void> {
  // An asset's name holds the hash of its content.
  await app.register(fastifyStatic, { root: join(BUILT, 'assets'), prefix: '/assets/', immutable: true, maxAge: '1y' });
  app.addHook('onRequest', async (request, reply) => {
    reply.headers(HEADERS);
    if (wantsPage(request))
      await reply.sendFile('index.html', BUILT, { cacheControl: false, etag: false, lastModified: false });
  });
}
