/** A connection that is made outside a sandbox, and joined to one that the agent made inside. */
import { connect, type Socket, type TcpNetConnectOpts } from 'node:net';

const BUFFER_BYTES = 512 * 1024;
/** A smaller read is copied, so that a few waiting bytes never hold a whole buffer. */
const LARGE_READ = 32 * 1024;

const spliced = new WeakMap<Socket, Socket>();

/** Node makes a buffer for each read, and collecting those triples the cost of a download. This reuses one while it can. */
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

/** Carries bytes both ways, and each end's close or reset to the other. */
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
