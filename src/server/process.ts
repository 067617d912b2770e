/** Runs `serve`, `proxy`, `control` or `injector` as a process, with its log and its signals. */
import { readEnvironment } from '../config/environment.js';
import { SetupError } from '../config/errors.js';
import { listenAddress } from '../config/schema.js';
import { unpackSidecarFiles } from '../config/sidecar.js';
import { applyServerLaunchOptions } from './launch-options.js';
import { createLog } from './log.js';
import { loggedReload } from './reloads.js';
import { type Role, startService } from './service.js';

export interface ServerFlags {
  config?: string | undefined;
  metricsListen?: string;
}

/** A second signal changes nothing: npm and a terminal may each deliver the same Ctrl-C. */
export function askedToStop(): Promise<void> {
  return new Promise((resolve) => process.on('SIGTERM', () => resolve()).on('SIGINT', () => resolve()));
}

export async function runService(role: Role | 'injector', flags: ServerFlags): Promise<void> {
  applyServerLaunchOptions();
  const metricsListen = listenAddress.optional().safeParse(flags.metricsListen);
  if (!metricsListen.success) throw new SetupError(`--metrics-listen ${metricsListen.error.issues[0]?.message}.`);
  const file = flags.config ?? unpackSidecarFiles(process.env);
  const environment = readEnvironment(process.env);
  const log = await createLog();

  const stopping = askedToStop();
  const options = { file, environment, log, metricsListen: metricsListen.data };
  const starting =
    role === 'injector'
      ? import('./injector.js').then(({ startInjector }) => startInjector(options))
      : startService({ ...options, role });
  const reload = (): Promise<unknown> => loggedReload(log, async () => (await starting).reload());
  let reloading: Promise<unknown> = Promise.resolve();
  process.on('SIGHUP', () => void (reloading = reloading.then(reload)));

  const service = await starting;
  // The link is a secret, so it goes to whoever started the process and not into the log.
  const link = await service.signInLink();
  if (link) console.error(`Sign in as the first admin, ${link.email}, once, within the hour:\n  ${link.url}`);
  log.info(service.urls, 'ready');

  await stopping;
  log.info('draining');
  await reloading;
  await service.stop();
  log.info('stopped');
  process.exit(0);
}
