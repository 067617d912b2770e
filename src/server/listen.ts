import { once } from 'node:events';
import type { Server } from 'node:http';
import { type AddressInfo, isIPv6 } from 'node:net';
import { SetupError } from '../config/faults.js';
import type { Listen } from '../config/schema.js';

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
  return urlOf({ host: bound.address, port: bound.port });
}

export function urlOf({ host, port }: Listen): URL {
  const address = ['0.0.0.0', '::'].includes(host) ? '127.0.0.1' : host;
  return new URL(`http://${isIPv6(address) ? `[${address}]` : address}:${port}`);
}
