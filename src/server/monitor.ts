/** The HTTP server for metrics and health checks. */
import { createServer, type Server } from 'node:http';
import type { Registry } from 'prom-client';

/** `obstacle` gives the reason why the process is not ready for traffic, and `failure` the reason why it is unhealthy. */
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
