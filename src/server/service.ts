/** Wires control and the proxy together for `serve`, or starts one of them alone. */
import { readFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import pLimit from 'p-limit';
import type { Logger } from 'pino';
import { collectDefaultMetrics, Registry } from 'prom-client';
import { type Changes, changesBetween } from '../config/changes.js';
import { commandPathOf } from '../config/command-environment.js';
import { TRUST_FILES } from '../config/client-variables.js';
import type { Environment } from '../config/environment.js';
import { SetupError, UnknownAgent } from '../config/errors.js';
import { readKeyPair } from '../config/key-pair.js';
import {
  type Configuration,
  findConfiguration,
  loadProxyConfiguration,
  readControlCa,
  sealKeyFileOf,
} from '../config/load.js';
import type { Listen } from '../config/schema.js';
import type { Control } from '../control/control.js';
import type { OtlpLogs } from '../control/stream/otlp-logs.js';
import type { Database } from '../db/database.js';
import { networkOf } from '../egress/network.js';
import { newSecret } from '../engine/ids.js';
import { portOf } from '../engine/network/hosts.js';
import type { Proxy } from '../proxy/proxy.js';
import { type ControlListeners, listenAsControl } from './control-listeners.js';
import { listen } from './listen.js';
import { type LocalCommands, serveLocally, type Started, type Wanted } from './local-socket.js';
import { createMonitor } from './monitor.js';
import { NewAgents } from './new-agents.js';
import { loggedReload } from './reloads.js';
import type { Store } from './store.js';

export type Role = 'serve' | 'proxy' | 'control';

export interface ServiceOptions {
  role: Role;
  /** As --config gives it. */
  file: string | undefined;
  environment: Environment;
  log: Logger;
  metricsListen?: Listen | undefined;
}

export interface Service {
  urls: { proxy?: string; control?: string; control_tls?: string; injector?: string; metrics: string };
  /** Control's database, where this process runs control. */
  store: Database | undefined;
  /** A new one-time link, while the first admin has no password. */
  signInLink(): Promise<{ email: string; url: string } | undefined>;
  /** Reads the files again. On a fault it throws, and nothing has changed. */
  reload(): Promise<unknown>;
  stop(): Promise<void>;
}

function requireControlAccess({ controlUrl, proxyKey, serviceAccountTokenFile }: Environment): void {
  const missing = [
    !controlUrl && 'COUNTERSIGN_CONTROL_URL',
    !(proxyKey ?? serviceAccountTokenFile) &&
      'COUNTERSIGN_PROXY_KEY (a sidecar has COUNTERSIGN_SERVICE_ACCOUNT_TOKEN_FILE in its place)',
  ].filter(Boolean);
  if (missing.length > 0) throw new SetupError(`A proxy that runs alone needs ${missing.join(' and ')}.`);
}

/** A proxy that runs alone reads no skills, so it does not load the code that reads them. */
async function loaderFor(role: Role, file: string | undefined): Promise<() => Configuration> {
  if (role === 'proxy') return () => loadProxyConfiguration(file);
  const { loadConfiguration } = await import('../config/load-all.js');
  return () => loadConfiguration(findConfiguration(file));
}

/** Wires together the parts that a role runs, and has them listen. */
export async function startService({ role, file, environment, log, metricsListen }: ServiceOptions): Promise<Service> {
  const tokenFile = role === 'proxy' ? environment.serviceAccountTokenFile : undefined;
  if (role === 'proxy') requireControlAccess(environment);
  const load = await loaderFor(role, file);
  const configuration = load();
  const { settings } = configuration;
  let current = configuration;
  // Before the store opens, which can take seconds.
  if (role !== 'proxy' && settings.control.tls) readKeyPair(configuration.file, settings.control.tls);
  const proxyKey = environment.proxyKey ?? newSecret('csp');
  const { openTelemetry } = environment;
  for (const warning of openTelemetry.warnings) log.warn(warning);
  const registry = new Registry();
  collectDefaultMetrics({ register: registry });

  let state: 'starting' | 'ready' | 'draining' = 'starting';
  let store: Store | undefined;
  // A proxy stays ready while control is unavailable, since ungated traffic still flows. Control needs its database.
  const monitor = createMonitor(
    registry,
    async () => {
      if (state !== 'ready') return state;
      return store?.database.query('select 1').then(
        () => undefined,
        () => 'the database is unavailable',
      );
    },
    () => store?.database.failure?.(),
  );
  const metricsUrl = await listen(monitor, 'metrics', metricsListen ?? settings.metrics.listen);

  const trustDir = settings.trust_dir ?? settings.data_dir;
  let proxy: Proxy | undefined;
  let proxyUrl: URL | undefined;
  let control: Control | undefined;
  let otlpLogs: OtlpLogs | undefined;
  let listeners: ControlListeners | undefined;
  const ownPorts = (): number[] =>
    [...new Set([metricsUrl, listeners?.url, listeners?.tlsUrl, listeners?.localUrl, proxyUrl])].flatMap((url) =>
      url ? portOf(url) : [],
    );
  const oneAtATime = pLimit(1);
  const newAgents = new NewAgents();
  const startRun = async (wanted: Wanted): Promise<Started> => {
    const run = await control!.startRun(wanted).catch(async (error: unknown) => {
      if (!(error instanceof UnknownAgent && wanted.learn)) throw error;
      newAgents.add(current, wanted.agent ?? '', wanted.workspace);
      await oneAtATime(() => control!.publish(newAgents.addedTo(current)));
      return control!.startRun(wanted);
    });
    const urls = { controlUrl: listeners!.localUrl!.origin, proxyUrl: proxyUrl!.origin };
    return {
      ...run,
      ...urls,
      bundle: run.proxy!.ca_bundle,
      file: resolve(configuration.file),
      ownPorts: ownPorts(),
      commandPath: commandPathOf(configuration),
      headerFingerprints: openTelemetry.headerFingerprints,
    };
  };
  const reload = (): Promise<Changes> =>
    oneAtATime(async () => {
      const next = load();
      const { applied } = changesBetween(current, next);
      const { needRestart } = changesBetween(configuration, next);
      if (needRestart.length > 0)
        log.warn(
          'a change to data_dir, trust_dir, seal_key_file, control.tls, control.ca_file or a listen address takes a restart',
        );
      await control?.publish(newAgents.addedTo(next));
      otlpLogs?.useNetwork(networkOf(next, environment.upstreamProxyPassword));
      proxy?.reload(next);
      current = next;
      return { applied, needRestart };
    });
  const commands: LocalCommands = {
    run: startRun,
    address: async () => ({ controlUrl: listeners!.url.origin }),
    learned: async ({ agent, workspace, key_id }) => ({
      ...(await control!.learned(agent, workspace, key_id)),
      file: resolve(configuration.file),
    }),
    reload: async () => ({ file: resolve(configuration.file), ...(await loggedReload(log, reload)) }),
  };
  // Before the store opens, so that a `run` knows to wait.
  const closeLocalSocket =
    role === 'serve' ? await serveLocally(settings.data_dir, commands, () => state === 'ready') : undefined;
  if (role !== 'proxy') {
    const [{ openStore }, { createControl }] = await Promise.all([
      import('./store.js'),
      import('../control/control.js'),
    ]);
    store = await openStore(environment.databaseUrl, settings.data_dir, log, async (question) => {
      // `sign-in-link` and `verify` ask here, since they cannot open an embedded store that this process holds.
      if (!control || state !== 'ready') throw new SetupError(`The server is ${state}. Try again in a moment.`);
      return control.answer(question);
    });
    const firstAdmin = { email: environment.adminEmail, password: environment.adminPassword };
    const publicUrl = (): string => current.settings.control.public_url ?? listeners?.url.origin ?? '';
    if (openTelemetry.logs) {
      const { startOtlpLogs } = await import('../control/stream/otlp-logs.js');
      otlpLogs = await startOtlpLogs(
        openTelemetry.logs,
        networkOf(configuration, environment.upstreamProxyPassword),
        log,
      );
    }
    control = await createControl({
      database: store.database,
      ledgerDatabase: store.forLedger,
      firstAdmin,
      sealKeyFile: sealKeyFileOf(settings),
      proxyKeys: [proxyKey, environment.previousProxyKey].filter((key) => key !== undefined),
      secrets: environment,
      followers: otlpLogs && [otlpLogs],
      publicUrl,
      changed: (suspended) => proxy?.controlChanged(suspended),
      async ownProxy() {
        if (role === 'control') return undefined;
        if (!proxyUrl) return 'starting';
        const bundle = await readFile(join(trustDir, TRUST_FILES.bundle), 'utf8');
        return { port: portOf(proxyUrl), ca_bundle: bundle };
      },
      log,
      registry,
    });
    listeners = await listenAsControl(control, configuration, role === 'serve', log);
    await control.publish(configuration);
    if (role === 'control' && !environment.proxyKey)
      log.warn('COUNTERSIGN_PROXY_KEY is unset, so no proxy can connect unless it is a sidecar');
  }

  if (role !== 'control') {
    if (role === 'proxy' && environment.databaseUrl)
      log.warn(
        'a proxy does not use COUNTERSIGN_DATABASE_URL; remove it, so that the password is not beside the agent',
      );
    const { createProxy } = await import('../proxy/proxy.js');
    proxy = await createProxy({
      configuration,
      ledger: control?.ledger,
      control: {
        url: listeners?.localUrl?.href ?? environment.controlUrl ?? '',
        ca: role === 'proxy' ? readControlCa(configuration) : undefined,
        auth: tokenFile ? { tokenFile } : { key: proxyKey },
      },
      upstreamProxyPassword: environment.upstreamProxyPassword,
      secretVariables: environment.secretVariables,
      ownPorts: ownPorts(),
      traces: openTelemetry.traces,
      log,
      registry,
    });
    proxyUrl = await listen(proxy.server, 'proxy', settings.proxy.listen);
    // Not waited for, since control may start later. A sidecar's settings are the injector's, and need no trying.
    if (role === 'proxy' && !tokenFile) {
      void proxy
        .controlFault()
        .then((cause) => cause && log.warn({ cause }, 'requests will be refused until control can be used'));
    }
  }
  state = 'ready';

  return {
    urls: {
      proxy: proxyUrl?.origin,
      control: listeners?.url.origin,
      control_tls: listeners?.tlsUrl?.origin,
      metrics: metricsUrl.origin,
    },
    store: store?.database,
    signInLink: async () => control?.signInLink(),
    reload,
    async stop() {
      state = 'draining';
      await closeLocalSocket?.();
      const deadline = performance.now() + current.settings.limits.drain;
      await proxy?.drain();
      await Promise.all([control?.close(), listeners?.close(deadline - performance.now())]);
      await control?.finish();
      await otlpLogs?.close();
      await store?.close();
      monitor.close().closeAllConnections();
    },
  };
}
