/**
 * The listener that HTTPS_PROXY points to in a sandbox. It passes everything to the proxy, except requests for the
 * hosts of `--direct`.
 */
import { createServer, type IncomingMessage, request, type ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { pipeline } from 'node:stream';
import { parseAuthority } from '../engine/network/hosts.js';
import type { Exits } from './exits.js';
import { splice } from './outbound.js';

/** Returns the handler for each incoming connection. */
export function frontProxy(exits: Exits): (client: Socket) => void {
  if (exits.direct.length === 0) return (client) => splice(client, exits.dialProxy());

  const server = createServer({ requestTimeout: 0 }, (incoming, response) => {
    forward(exits, incoming, response).catch((error: Error) =>
      response.writeHead(502).end(`Not sent: ${error.message}.`),
    );
  });
  const takeOver = (incoming: IncomingMessage, client: Socket, rest: Buffer): void => {
    client.on('error', () => undefined).unshift(rest);
    open(exits, incoming).then(
      (socket) => splice(client, socket),
      (error: Error) => client.end(`HTTP/1.1 502 Bad Gateway\r\n\r\nNot sent: ${error.message}.`),
    );
  };
  server.on('connect', takeOver).on('upgrade', takeOver);
  return (client) => server.emit('connection', client.resume());
}

interface Route {
  socket: Socket;
  isDirect: boolean;
  path: string;
  headers: string[];
}

async function routeOf(exits: Exits, { method, url = '', rawHeaders }: IncomingMessage): Promise<Route> {
  const [, authority = '', path] =
    (method === 'CONNECT' ? /^(.*)$/ : /^(?:http|ws):\/\/([^/?#]*)(.*)$/i).exec(url) ?? [];
  const named = parseAuthority(authority);
  const target = named && { hostname: named.hostname, port: named.port ?? 80 };
  if (!target || !exits.isDirect(target))
    return { socket: exits.dialProxy(), isDirect: false, path: url, headers: rawHeaders };
  // Drop the Proxy-* headers, so that a direct host never sees the agent's key.
  const headers = rawHeaders.filter((_, index) => !/^proxy-/i.test(rawHeaders[index - (index % 2)]!));
  return { socket: await exits.dial(target), isDirect: true, path: path || '/', headers };
}

async function forward(exits: Exits, incoming: IncomingMessage, response: ServerResponse): Promise<void> {
  const { socket, path, headers } = await routeOf(exits, incoming);
  response.on('close', () => socket.destroy());
  const outgoing = request({ method: incoming.method, path, headers, createConnection: () => socket }, (answer) => {
    response.writeHead(answer.statusCode!, answer.statusMessage, answer.rawHeaders);
    pipeline(answer, response, () => undefined);
  });
  incoming.pipe(outgoing.on('error', () => response.destroy()));
}

/** Opens the connection for a CONNECT or an upgrade. Later bytes are relayed without being parsed. */
async function open(exits: Exits, incoming: IncomingMessage): Promise<Socket> {
  const { socket, isDirect, path, headers } = await routeOf(exits, incoming);
  const lines = headers.map((each, index) => (index % 2 === 0 ? `${each}: ` : `${each}\r\n`));
  if (isDirect && incoming.method === 'CONNECT') incoming.socket.write('HTTP/1.1 200 Connection established\r\n\r\n');
  else socket.write(`${incoming.method} ${path} HTTP/1.1\r\n${lines.join('')}\r\n`, 'latin1');
  return socket;
}
