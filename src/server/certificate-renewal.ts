/** Picks up a renewed certificate without a restart. */
import { unwatchFile, watchFile } from 'node:fs';
import type { Logger } from 'pino';

/** Nothing signals a pod when its certificate is renewed. Polling follows the link that Kubernetes swaps. */
export function followRenewals(certFile: string, reload: () => void, log: Logger): () => void {
  const changed = (): void => {
    try {
      reload();
      log.info('certificate renewed');
    } catch (error) {
      log.error({ faults: (error as Error).message.split('\n') }, 'certificate not renewed; the old one stays');
    }
  };
  watchFile(certFile, { interval: 1000 }, changed);
  return () => unwatchFile(certFile, changed);
}
