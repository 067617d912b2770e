/** Has control listen: on plain HTTP, on HTTPS, or on both. */
import { once } from 'node:events';
import { createServer, type Server } from 'node:https';
import type { Logger } from 'pino';
import { readKeyPair } from '../config/key-pair.js';
import type { Configured } from '../config/load.js';
import type { Control } from '../control/control.js';
import { followRenewals } from './certificate-renewal.js';
import { listen } from './listen.js';

const REAP_MS = 100;

export interface ControlListeners {
  /** Of `control.listen`. */
  url: URL;
  /** Of `control.tls.listen`. */
  tlsUrl: URL | undefined;
  /** Plain HTTP, for the proxy in this process and for `run`. Neither could verify a certificate for a public name. */
  localUrl: URL | undefined;
  /** Gives calls under way `drainMs` to finish. */
  close(drainMs: number): Promise<void>;
}

export async function listenAsControl(
  control: Control,
  { file, settings }: Configured,
  needsLocal: boolean,
  log: Logger,
): Promise<ControlListeners> {
  const { listen: address, tls } = settings.control;
  if (!tls) {
    const url = await listen(control.server, 'control', address);
    return { url, tlsUrl: undefined, localUrl: url, close: (drainMs) => drain(control.server, drainMs) };
  }

  const pair = readKeyPair(file, tls);
  const { requestTimeout, keepAliveTimeout } = control.server;
  const secure = createServer({ ...pair, requestTimeout, keepAliveTimeout }, control.handle);
  const secureUrl = await listen(secure, tls.listen ? 'control.tls' : 'control', tls.listen ?? address);
  const stopWatching = followRenewals(pair.certFile, () => secure.setSecureContext(readKeyPair(file, tls)), log);
  const plainAddress = tls.listen ? address : needsLocal ? { host: '127.0.0.1', port: 0 } : undefined;
  const localUrl = plainAddress && (await listen(control.server, 'control', plainAddress));
  return {
    url: tls.listen ? localUrl! : secureUrl,
    tlsUrl: tls.listen && secureUrl,
    localUrl,
    async close(drainMs) {
      stopWatching();
      await Promise.all([drain(secure, drainMs), localUrl && drain(control.server, drainMs)]);
    },
  };
}

async function drain(server: Server | Control['server'], drainMs: number): Promise<void> {
  const deadline = setTimeout(() => server.closeAllConnections(), drainMs);
  // A connection that falls idle after the close would otherwise be kept for its whole keep-alive time.
  const reaping = setInterval(() => server.closeIdleConnections(), REAP_MS);
  await once(server.close(), 'close');
  clearTimeout(deadline);
  clearInterval(reaping);
}
