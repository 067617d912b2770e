import { createServer, type Server } from 'node:http';
import type { Registry } from 'prom-client';

/** `obstacle` says why the process should be given no traffic, and `failure` what has broken inside it. */
export function createMonitor(
  registry: Registry,
  obstacle: () => Promise<string | undefined>,
  failure?: () => string | undefined,
): Server {
  const answer = async (path: string | undefined): Promise<[status: number, body: string]> => {
    if (path === '/metrics') return [200, await registry.metrics()];
    if (path !== '/healthz' && path !== '/readyz') return [404, 'Try /metrics, /healthz or /readyz.\n'];
    const cause = failure?.() ?? (path === '/readyz' ? await obstacle() : undefined);
    return cause === undefined ? [200, path === '/readyz' ? 'ready\n' : 'ok\n'] : [503, `${cause}\n`];
  };
  return createServer((request, response) => {
    answer(request.url?.split('?')[0]).then(
      ([status, body]) => response.writeHead(status, { 'content-type': registry.contentType }).end(body),
      () => response.writeHead(500).end(),
    );
  });
}
