/** Opens a connection to a host through the proxy, with a CONNECT. */
import { once } from 'node:events';
import { type IncomingMessage, type OutgoingHttpHeaders, request } from 'node:http';
import type { Socket } from 'node:net';
import { json } from 'node:stream/consumers';
import { bare, portOf } from '../engine/network/hosts.js';
import { connectOut } from './outbound.js';

export function dialProxy(proxy: URL): Socket {
  return connectOut({ host: bare(proxy.hostname), port: portOf(proxy) });
}

/** `proxy` has the agent's credential, unless it is a sidecar. If the proxy refuses, the error has its reason. */
export async function connectThrough(
  proxy: URL,
  authority: string,
  headers: OutgoingHttpHeaders = {},
): Promise<Socket> {
  const credential = Buffer.from(`${proxy.username}:${proxy.password}`).toString('base64');
  const asking = request({
    method: 'CONNECT',
    path: authority,
    headers: { ...headers, host: authority, ...(proxy.password && { 'proxy-authorization': `Basic ${credential}` }) },
    createConnection: () => dialProxy(proxy),
  });
  const [answer, socket, rest] = (await once(asking.end(), 'connect')) as [IncomingMessage, Socket, Buffer];
  // A server that speaks first may have done so already.
  socket.unshift(rest);
  if (answer.statusCode === 200) return socket;

  // After a 407 the proxy keeps the connection open for another try.
  const { message } = (await json(socket.end()).catch(() => ({}))) as { message?: string };
  socket.destroy();
  const why = message ? `. ${message.replace(/\.$/, '')}` : '';
  throw new Error(`the proxy answered ${answer.statusCode} ${answer.statusMessage}${why}`);
}
