/** Starts the admission webhook as a service. */
import { collectDefaultMetrics, Registry } from 'prom-client';
import { loadInjection } from '../config/injection.js';
import { findConfiguration } from '../config/load.js';
import { createWebhook } from '../injector/webhook.js';
import { followRenewals } from './certificate-renewal.js';
import { listen } from './listen.js';
import { createMonitor } from './monitor.js';
import type { Service, ServiceOptions } from './service.js';

/** The injector needs no database, no skills and no access to the Kubernetes API. */
export async function startInjector({
  file: given,
  log,
  metricsListen,
}: Omit<ServiceOptions, 'role'>): Promise<Service> {
  const file = findConfiguration(given);
  const injection = loadInjection(file);
  const registry = new Registry();
  collectDefaultMetrics({ register: registry });

  const webhook = await createWebhook(injection, log, registry);
  const url = await listen(webhook.server, 'injector', injection.listen);
  const monitor = createMonitor(registry, async () => (webhook.server.listening ? undefined : 'draining'));
  const metricsUrl = await listen(monitor, 'metrics', metricsListen ?? injection.metricsListen);

  const stopWatching = followRenewals(injection.tls.certFile, () => webhook.reload(loadInjection(file)), log);

  return {
    urls: { injector: url.origin, metrics: metricsUrl.origin },
    store: undefined,
    signInLink: async () => undefined,
    reload: async () => webhook.reload(loadInjection(file)),
    async stop() {
      stopWatching();
      await webhook.close();
      monitor.close().closeAllConnections();
    },
  };
}
