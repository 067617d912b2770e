/** Connects to whichever of a host's addresses answers first. */
import type { LookupAddress } from 'node:dns';
import { connect, type Socket, type TcpNetConnectOpts } from 'node:net';

const STAGGER_MS = 250;

/**
 * Starts on the next address when one fails, or has not answered in a quarter of a second. Node's `autoSelectFamily`
 * would abandon the earlier attempt at that point, and so never reach a host whose handshake takes longer.
 */
export function connectToAny(
  addresses: LookupAddress[],
  options: TcpNetConnectOpts,
  signal: AbortSignal,
): Promise<Socket> {
  const untried = alternateFamilies(addresses);
  const attempts = new Set<Socket>();
  let timer: NodeJS.Timeout | undefined;

  return new Promise((resolve, reject) => {
    const stop = (): void => {
      clearTimeout(timer);
      signal.removeEventListener('abort', giveUp);
      for (const socket of attempts) socket.destroy();
    };
    const fail = (error: Error): void => {
      stop();
      reject(error);
    };
    const giveUp = (): void => fail(signal.reason as Error);
    const tryNext = (lastError: Error): void => {
      clearTimeout(timer);
      const next = untried.shift();
      if (!next) return attempts.size === 0 ? fail(lastError) : undefined;
      const socket = connect({ ...options, host: next.address });
      attempts.add(socket);
      socket.on('error', (error) => attempts.delete(socket) && tryNext(error));
      socket.once('connect', () => {
        attempts.delete(socket);
        stop();
        resolve(socket);
      });
      timer = setTimeout(tryNext, STAGGER_MS, lastError);
    };
    if (signal.aborted) return giveUp();
    signal.addEventListener('abort', giveUp);
    tryNext(Object.assign(new Error('the host has no address'), { code: 'ENOTFOUND' }));
  });
}

/** If a network drops all of IPv6, IPv4 then need not wait for every IPv6 address. */
function alternateFamilies(addresses: LookupAddress[]): LookupAddress[] {
  const preferred = addresses.filter(({ family }) => family === addresses[0]?.family);
  const others = addresses.filter((address) => !preferred.includes(address));
  return addresses.flatMap((_, index) => [preferred[index] ?? [], others[index] ?? []].flat());
}
