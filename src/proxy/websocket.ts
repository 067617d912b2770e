import { Agent as HttpAgent, type ClientRequest, type IncomingHttpHeaders, type IncomingMessage } from 'node:http';
import { Agent as HttpsAgent } from 'node:https';
import type { Socket } from 'node:net';
import httpProxy from 'http-proxy';
import { bare } from '../engine/hosts.js';
import { endToEnd, type Header, type RequestHead } from '../engine/request/head.js';
import { type Exchange, pairsOf } from './exchange.js';
import { clientLeft, failedSending, type Sending } from './sending.js';
import { CONNECT_TIMEOUT_MS, type Upstream } from './upstreams.js';

const UPGRADE: Header[] = [
  ['Connection', 'Upgrade'],
  ['Upgrade', 'websocket'],
];

/**
 * Passes a WebSocket handshake on. The sockets are joined only after upstream's 101, so that a handshake which
 * upstream answers as an ordinary request opens no unread channel to it.
 */
export function forwardWebSocket(exchange: Exchange, head: RequestHead, upstream: Upstream): Promise<Sending> {
  const client = exchange.request.socket;
  const { scheme, hostname, port } = head.origin;
  const dial = { ...upstream.dial, rejectUnauthorized: true };
  const proxy = httpProxy.createProxyServer({
    target: { protocol: `${scheme}:`, host: bare(hostname), port: String(port) },
    agent: scheme === 'https' ? new HttpsAgent(dial) : new HttpAgent(dial),
    ignorePath: true,
  });

  return new Promise((resolve) => {
    let connected = false;
    let answered = false;
    const fail = (error: Error): void => {
      if (answered) exchange.cut();
      resolve(failedSending(head, error, connected));
    };
    if (exchange.isOver) return fail(clientLeft());

    const relay = (answer: IncomingMessage, framing: Header[]): void => {
      answered = true;
      answer.headers = grouped([...endToEnd(pairsOf(answer.rawHeaders)), ...framing]);
      resolve({ outcome: 'sent', status: answer.statusCode ?? 0 });
    };

    proxy.on('proxyReqWs', (request: ClientRequest) => {
      // http-proxy would tidy the path, lower the headers' case and pass our own on.
      request.path = head.path + head.query;
      for (const name of request.getHeaderNames()) request.removeHeader(name);
      for (const [name, value] of [...endToEnd(head.headers), ...UPGRADE]) request.appendHeader(name, value);

      const giveUp = (): void => void request.destroy(Object.assign(new Error('timed out'), { code: 'ETIMEDOUT' }));
      let timer = setTimeout(giveUp, CONNECT_TIMEOUT_MS);
      request.once('socket', (socket) =>
        socket.once(scheme === 'https' ? 'secureConnect' : 'connect', () => {
          connected = true;
          clearTimeout(timer);
          timer = setTimeout(giveUp, upstream.silenceMs);
        }),
      );
      request.once('close', () => clearTimeout(timer));
      exchange.whenOver(() => request.destroy(clientLeft()));

      // These listeners run before http-proxy's own, which write `answer.headers` to the client.
      request.once('response', (answer) => {
        clearTimeout(timer);
        relay(answer.on('error', fail), [['Connection', 'close']]);
        answer.once('end', () => client.destroySoon());
      });
      request.once('upgrade', (answer, socket: Socket) => {
        clearTimeout(timer);
        if (answer.headers.upgrade?.toLowerCase() !== 'websocket') {
          socket.destroy();
          exchange.cut();
        }
        relay(answer, UPGRADE);
        // http-proxy leaves each side open when the other is cut.
        socket.once('close', () => client.destroySoon());
        exchange.whenOver(() => socket.destroy());
      });

      // After an error http-proxy ends the client's socket, which would leave no way to send it the refusal.
      request.on('error', fail);
      process.nextTick(() => request.removeAllListeners('error').on('error', fail));
    });

    proxy.ws(exchange.request, client, Buffer.alloc(0), {}, fail);
    // Reading nothing still lets the socket notice a client that leaves before upstream answers.
    client.read(0);
  });
}

function grouped(headers: Header[]): IncomingHttpHeaders {
  const byName = new Map<string, string[]>();
  for (const [name, value] of headers) byName.set(name, [...(byName.get(name) ?? []), value]);
  return Object.fromEntries(byName);
}
