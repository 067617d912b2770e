/** Pipes a client's connection to a tunnel host or a TCP host, without reading it. */
import type { Socket } from 'node:net';
import type { RequestHead } from '../../engine/request/head.js';
import { helloGuard } from '../downstream/client-hello.js';
import type { Exchange, Upgrade } from '../downstream/exchange.js';
import { CONNECTED } from '../io/raw-headers.js';
import { countStreamed } from '../io/stream-memory.js';
import type { Upstream } from './pools.js';
import { failedSend, type SendResult, whenClientLeaves } from './send-result.js';

/** How long upstream may stall over the last bytes of a client that has finished. */
const FLUSH_MS = 10_000;

/** A tunnel's ClientHello has been checked already. A TCP host's server may speak first, so there it is checked later. */
export async function forwardTunnel(
  exchange: Exchange,
  upgrade: Upgrade,
  head: RequestHead,
  upstream: Upstream,
): Promise<SendResult> {
  const client = upgrade.socket;
  try {
    const server = await upstream.dial(whenClientLeaves(exchange));
    closeTogether(exchange, client, server);
    upgrade.release();
    if (upgrade.to === 'tcp') {
      client.write(CONNECTED);
      const guard = helloGuard(head.origin.hostname).on('error', (fault) => client.destroy(fault));
      client.pipe(guard).pipe(server);
    } else client.pipe(server);
    server.pipe(client);
    for (const socket of [client, server]) socket.on('data', countStreamed);
    return { outcome: 'sent', status: undefined };
  } catch (error) {
    return failedSend(head, error as Error, false);
  }
}

/** Lets each side finish sending while the other goes on, and closes each once the other has closed. */
export function closeTogether(exchange: Exchange, client: Socket, server: Socket): void {
  server.allowHalfOpen = true;
  server.once('close', () => client.destroySoon());
  exchange.whenOver(() => {
    // After an orderly close, the client's last bytes may still be on their way to upstream.
    if (client.readableEnded && server.readableEnded) server.setTimeout(FLUSH_MS, () => server.destroy());
    else server.destroy();
  });
}
