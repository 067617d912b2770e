/** Opens a connection outside a sandbox, and joins it to one that the agent opened inside. */
import { connect, type Socket, type TcpNetConnectOpts } from 'node:net';

const BUFFER_BYTES = 512 * 1024;
/** A smaller read is copied, so that a few queued bytes never keep a whole buffer in memory. */
const LARGE_READ = 32 * 1024;

const spliced = new WeakMap<Socket, Socket>();

/**
 * Connects, and reuses one read buffer where possible. By default Node allocates a buffer for each read, and
 * garbage-collecting those triples the cost of a download.
 */
export function connectOut(options: TcpNetConnectOpts): Socket {
  let buffer = Buffer.allocUnsafeSlow(BUFFER_BYTES);
  const take = (length: number): boolean => {
    const bytes = buffer.subarray(0, length);
    if (length < LARGE_READ) return socket.push(Buffer.from(bytes));
    const wantsMore = socket.push(bytes);
    const isWritten = socket.readableLength === 0 && spliced.get(socket)?.writableLength === 0;
    if (!isWritten) buffer = Buffer.allocUnsafeSlow(BUFFER_BYTES);
    return wantsMore;
  };
  const onread = { buffer: () => buffer, callback: take };
  const socket: Socket = connect({ ...options, allowHalfOpen: true, noDelay: true, onread });
  return socket;
}

/** Relays bytes in both directions, and passes each side's close or reset to the other. */
export function splice(client: Socket, outbound: Socket): void {
  spliced.set(outbound, client);
  for (const [from, to] of [
    [client, outbound],
    [outbound, client],
  ] as const) {
    from.allowHalfOpen = true;
    from.on('error', () => (to.connecting ? to.destroy() : to.resetAndDestroy()));
    from.on('close', () => to.destroySoon());
    from.setNoDelay().pipe(to);
  }
}
