import { unwatchFile, watchFile } from 'node:fs';
import { collectDefaultMetrics, Registry } from 'prom-client';
import { loadInjection } from '../config/injection.js';
import { createWebhook } from '../injector/webhook.js';
import { listen } from './listen.js';
import { createMonitor } from './monitor.js';
import type { Service, ServiceOptions } from './service.js';

/** The admission webhook as a service. It needs no database, no skills and no access to the Kubernetes API. */
export async function startInjector({ file, log, metricsListen }: Omit<ServiceOptions, 'role'>): Promise<Service> {
  const injection = loadInjection(file);
  const registry = new Registry();
  collectDefaultMetrics({ register: registry });

  const webhook = await createWebhook(injection, log, registry);
  const url = await listen(webhook.server, 'injector', injection.listen);
  const monitor = createMonitor(registry, async () => (webhook.server.listening ? undefined : 'draining'));
  const metricsUrl = await listen(monitor, 'metrics', metricsListen ?? injection.metricsListen);

  // Nothing signals a pod when its certificate is renewed. Polling follows the link that Kubernetes swaps.
  watchFile(injection.certFile, { interval: 1000 }, () => {
    try {
      webhook.reload(loadInjection(file));
      log.info('certificate renewed');
    } catch (error) {
      log.error({ faults: (error as Error).message.split('\n') }, 'certificate not renewed; the old one stays');
    }
  });

  return {
    urls: { injector: `https://${url.host}`, metrics: metricsUrl.origin },
    store: undefined,
    signInLink: async () => undefined,
    reload: async () => webhook.reload(loadInjection(file)),
    async stop() {
      unwatchFile(injection.certFile);
      await webhook.close();
      monitor.close().closeAllConnections();
    },
  };
}
