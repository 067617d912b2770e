/** Opens a server's port, and explains a failure in terms of the configuration. */
import { once } from 'node:events';
import { type AddressInfo, isIPv6, type Server } from 'node:net';
import { Server as TlsServer } from 'node:tls';
import { SetupError } from '../config/errors.js';
import type { Listen, Settings } from '../config/schema.js';

/** Gives the URL at which this machine reaches the server. `name` is its section in the configuration. */
export async function listen(server: Server, name: string, { host, port }: Listen): Promise<URL> {
  try {
    await once(server.listen({ host, port, backlog: 4096 }), 'listening');
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    const cause = code === 'EADDRINUSE' ? 'another program is using it' : code;
    const flag = name === 'metrics' ? ', and --metrics-listen gives one process its own' : '';
    throw new SetupError(`${name}.listen: cannot listen on ${host}:${port}: ${cause}. Port 0 takes a free one${flag}.`);
  }
  const bound = server.address() as AddressInfo;
  return urlOf({ host: bound.address, port: bound.port }, server instanceof TlsServer);
}

/** Where people on this machine reach control. */
export function controlUrlOf({ listen: address, tls }: Settings['control']): URL {
  return urlOf(address, tls !== undefined && !tls.listen);
}

function urlOf({ host, port }: Listen, isTls: boolean): URL {
  const address = ['0.0.0.0', '::'].includes(host) ? '127.0.0.1' : host;
  return new URL(`${isTls ? 'https' : 'http'}://${isIPv6(address) ? `[${address}]` : address}:${port}`);
}
