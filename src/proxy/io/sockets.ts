/**
 * Opens TCP and TLS connections within a time limit, and reads ahead on a client's socket without consuming the bytes.
 */
import type { LookupAddress } from 'node:dns';
import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { isIP, type Socket } from 'node:net';
import { connect as connectTls, type SecureContext } from 'node:tls';
import { connectToAny } from '../../egress/dial.js';
import { bare, type Origin } from '../../engine/network/hosts.js';

/** With Node's default of 16 KiB, a download pauses and resumes for every TLS record. */
export const SOCKET_BUFFERS = { highWaterMark: 256 * 1024 };
export const CONNECT_TIMEOUT_MS = 10_000;
const MAX_EARLY_BYTES = 64 * 1024;

export function timedOut(): Error {
  return Object.assign(new Error('timed out'), { code: 'ETIMEDOUT' });
}

/** Waits for one step of opening a connection. Closes the socket if the step fails, times out or is aborted. */
export async function withConnectTimeout<T>(
  socket: Socket,
  step: Promise<T>,
  signal: AbortSignal | undefined,
): Promise<T> {
  const timer = setTimeout(() => socket.destroy(timedOut()), CONNECT_TIMEOUT_MS);
  const onAbort = (): void => void socket.destroy(signal?.reason as Error);
  // Swallow an error that comes before the socket's next owner adds a listener. That owner then finds the socket
  // closed.
  socket.on('error', () => undefined);
  if (signal?.aborted) onAbort();
  signal?.addEventListener('abort', onAbort);
  try {
    return await step;
  } catch (error) {
    socket.destroy();
    throw error;
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener('abort', onAbort);
  }
}

/** `addresses` are the host's. Without them, its name is resolved here. */
export async function dialTcp(
  { hostname, port }: Origin,
  signal?: AbortSignal,
  addresses?: LookupAddress[],
): Promise<Socket> {
  const found = addresses ?? (await lookup(bare(hostname), { all: true }));
  const limit = new AbortController();
  const timer = setTimeout(() => limit.abort(timedOut()), CONNECT_TIMEOUT_MS);
  const options = { port, noDelay: true, keepAlive: true, keepAliveInitialDelay: 60_000, ...SOCKET_BUFFERS };
  try {
    return await connectToAny(found, options, signal ? AbortSignal.any([signal, limit.signal]) : limit.signal);
  } finally {
    clearTimeout(timer);
  }
}

/** Starts TLS on a connection and verifies the server, if the origin is https. */
export async function secure(
  socket: Socket,
  { scheme, hostname }: Origin,
  trust: () => SecureContext,
  signal?: AbortSignal,
  protocols = ['http/1.1'],
): Promise<Socket> {
  if (scheme === 'http') return socket;
  const host = bare(hostname);
  const secured = connectTls({
    socket,
    host,
    servername: isIP(host) ? undefined : host,
    secureContext: trust(),
    ALPNProtocols: protocols,
    ...SOCKET_BUFFERS,
    // Set explicitly, so that NODE_TLS_REJECT_UNAUTHORIZED in the environment cannot switch verification off.
    rejectUnauthorized: true,
  });
  await withConnectTimeout(secured, once(secured, 'secureConnect'), signal);
  return secured;
}

/**
 * Buffers what a client sends while it waits, and returns a function that puts the bytes back. A socket with unread
 * bytes would never report that its client has disconnected.
 */
export function holdEarlyBytes(client: Socket): () => void {
  let early = Buffer.alloc(0);
  const hold = (bytes: Buffer): void => {
    early = Buffer.concat([early, bytes]);
    if (early.length > MAX_EARLY_BYTES) client.destroy();
  };
  client.on('data', hold).resume();
  return () => {
    client.pause().off('data', hold);
    if (!client.readableEnded) client.unshift(early);
  };
}

/** Reads from a client until `isEnough`, then puts the bytes back. Undefined if the client disconnects or times out. */
export function peek(
  socket: Socket,
  timeoutMs: number,
  isEnough: (seen: Buffer) => boolean,
): Promise<Buffer | undefined> {
  return new Promise((resolve) => {
    let seen: Buffer | undefined;
    const done = (result?: Buffer): void => {
      clearTimeout(timer);
      socket.pause().off('data', look).off('end', giveUp).off('close', giveUp);
      if (result) socket.unshift(result);
      resolve(result);
    };
    const giveUp = (): void => done();
    const look = (chunk: Buffer): void => {
      seen = seen ? Buffer.concat([seen, chunk]) : chunk;
      if (isEnough(seen)) done(seen);
    };
    const timer = setTimeout(giveUp, timeoutMs);
    if (socket.destroyed || socket.readableEnded) return giveUp();
    socket.on('data', look).on('end', giveUp).on('close', giveUp).resume();
  });
}
