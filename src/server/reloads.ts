/** Logs the result of a reload, whether a signal or the `reload` command asked for it. */
import type { Logger } from 'pino';
import { Faults } from '../config/errors.js';

export async function loggedReload<T>(
  log: Logger,
  reload: () => Promise<T>,
): Promise<{ changes: T } | { faults: string[] }> {
  try {
    const changes = await reload();
    log.info('reloaded');
    return { changes };
  } catch (error) {
    const faults = error instanceof Faults ? error.message.split('\n') : [(error as Error).message];
    log.error({ faults }, 'not reloaded; the old configuration stays');
    return { faults };
  }
}
