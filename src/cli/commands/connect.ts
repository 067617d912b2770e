/** The `connect` command: reaches a TCP host through the proxy, for a client that knows nothing of HTTP proxies. */
import { once } from 'node:events';
import { type AddressInfo, createServer, isIPv6, type Socket } from 'node:net';
import { pipeline } from 'node:stream/promises';
import { SetupError } from '../../config/errors.js';
import { parseAuthority } from '../../engine/network/hosts.js';
import { TCP_HEADER } from '../../protocol/messages.js';
import { connectThrough } from '../../sandbox/connect-through.js';
import { splice } from '../../sandbox/outbound.js';

export async function connect(host: string, port: string, listen: string | undefined): Promise<void> {
  const authority = `${isIPv6(host) ? `[${host}]` : host}:${port}`;
  if (parseAuthority(authority)?.port === undefined)
    throw new SetupError('connect takes a host and a port, such as: countersign connect db.example.com 5432');
  const proxy = URL.parse(process.env.HTTPS_PROXY ?? process.env.https_proxy ?? '');
  if (proxy?.protocol !== 'http:')
    throw new SetupError("Set HTTPS_PROXY to the proxy's URL, as http://agent:CREDENTIAL@HOST:PORT.");

  const open = (): Promise<Socket> => connectThrough(proxy, authority, { [TCP_HEADER]: '1' });
  const failure = ({ message }: Error): string => `countersign: a connection to ${authority} failed: ${message}.`;
  if (listen === undefined) {
    return joinToStandardStreams(open()).catch((error: Error) => {
      throw new SetupError(failure(error));
    });
  }
  await listenAt(listen, (client) => {
    client.on('error', () => undefined);
    open().then(
      (socket) => (client.destroyed ? socket.destroy() : splice(client, socket)),
      (error: Error) => {
        console.error(failure(error));
        client.destroy();
      },
    );
  });
}

async function joinToStandardStreams(connecting: Promise<Socket>): Promise<void> {
  const socket = await connecting;
  process.stdin.pipe(socket);
  // ssh keeps our input open until we exit, so the end of the server's output ends the command.
  await pipeline(socket, process.stdout).finally(() => {
    process.stdin.destroy();
    socket.destroy();
  });
}

async function listenAt(place: string, serve: (client: Socket) => void): Promise<void> {
  const isPort = /^\d{1,5}$/.test(place) && Number(place) < 65_536;
  if (!isPort && !place.includes('/'))
    throw new SetupError('--listen takes a port, such as 5432, or the path of a Unix socket, such as ./db.sock.');
  const server = createServer({ allowHalfOpen: true }, serve);
  server.listen(isPort ? { host: '127.0.0.1', port: Number(place) } : { path: place });
  await once(server, 'listening').catch(({ code }: NodeJS.ErrnoException) => {
    throw new SetupError(`countersign: cannot listen on ${place} (${code}).`);
  });
  console.error(`listening on ${isPort ? `127.0.0.1:${(server.address() as AddressInfo).port}` : place}`);
  // Closing removes a Unix socket's file, which would otherwise stop the next start.
  for (const signal of ['SIGINT', 'SIGTERM']) {
    process.once(signal, () => {
      server.close();
      process.exit(0);
    });
  }
}
