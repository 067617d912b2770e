/** Pipes a client's connection to a tunnel host, without decrypting it. */
import type { RequestHead } from '../../engine/request/head.js';
import type { Exchange, Upgrade } from '../downstream/exchange.js';
import { countStreamed } from '../io/stream-memory.js';
import type { Upstream } from './pools.js';
import { failedSend, type SendResult, whenClientLeaves } from './send-result.js';

/** The listener has already checked the ClientHello. Nothing after it is inspected. */
export async function forwardTunnel(
  exchange: Exchange,
  upgrade: Upgrade,
  head: RequestHead,
  upstream: Upstream,
): Promise<SendResult> {
  const client = upgrade.socket;
  try {
    const server = await upstream.dial(whenClientLeaves(exchange));
    exchange.whenOver(() => server.destroy());
    server.once('close', () => client.destroySoon());
    upgrade.release();
    client.pipe(server).pipe(client);
    for (const socket of [client, server]) socket.on('data', countStreamed);
    return { outcome: 'sent', status: undefined };
  } catch (error) {
    return failedSend(head, error as Error, false);
  }
}
