/** Forwards a request that asks for another protocol, such as WebSocket, with http-proxy. */
import { Agent as HttpAgent, type ClientRequest, type IncomingHttpHeaders, IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import httpProxy from 'http-proxy';
import { endToEnd, type Header, type RequestHead, valuesOf, withoutHeaders } from '../../engine/request/head.js';
import { switchesAsAsked } from '../../engine/request/upgrades.js';
import { ResponseRedactor } from '../credentials/response-redactor.js';
import type { Exchange, Upgrade } from '../downstream/exchange.js';
import type { Outgoing } from '../io/outgoing.js';
import { headOf, pairsOf } from '../io/raw-headers.js';
import { timedOut } from '../io/sockets.js';
import { countStreamed } from '../io/stream-memory.js';
import { clientLeft } from '../refusals/responses.js';
import type { Upstream } from './pools.js';
import { failedSend, type SendResult, whenClientLeaves } from './send-result.js';
import { closeTogether } from './tunnel.js';

interface Handshake {
  head: RequestHead;
  body: Buffer | undefined;
}

function switchingTo(protocols: string): Header[] {
  return [
    ['Connection', 'Upgrade'],
    ['Upgrade', protocols],
  ];
}

/**
 * The sockets are piped together only after upstream's 101. Otherwise a handshake that upstream answers as an ordinary
 * request would give the agent an uninspected channel to it.
 */
export async function forwardUpgrade(
  exchange: Exchange,
  upgrade: Upgrade,
  { head, body: buffered, isRewritten, recode }: Outgoing,
  upstream: Upstream,
  redactor = new ResponseRedactor([]),
): Promise<SendResult> {
  // The listener passes on an upgrade only once its whole body has arrived.
  const plain = buffered ?? exchange.body.takeIfArrived();
  const body = plain && recode && !isRewritten ? await buffer(recode([plain])) : plain;
  return upstream.connect(whenClientLeaves(exchange)).then(
    (server) => relayHandshake(exchange, upgrade, { head, body }, server, upstream.silenceMs, redactor),
    (error: Error) => failedSend(head, error, false),
  );
}

function relayHandshake(
  exchange: Exchange,
  upgrade: Upgrade,
  handshake: Handshake,
  server: Socket,
  silenceMs: number,
  redactor: ResponseRedactor,
): Promise<SendResult> {
  const { head } = handshake;
  const client = upgrade.socket;

  return new Promise((resolve) => {
    let answered = false;
    const fail = (error: Error): void => {
      if (answered) exchange.abort();
      resolve(failedSend(head, error, true));
    };

    const request = sendHandshake(client, handshake, server, fail);
    exchange.whenOver(() => request.destroy(clientLeft()));
    const timer = setTimeout(() => request.destroy(timedOut()), silenceMs);
    request.once('close', () => clearTimeout(timer));

    const masked = (text: string): string => redactor.whole(Buffer.from(text, 'latin1')).toString('latin1');
    const acceptResponse = (response: IncomingMessage, framing: Header[]): Header[] => {
      answered = true;
      clearTimeout(timer);
      resolve({ outcome: 'sent', status: response.statusCode ?? 0 });
      return [...endToEnd(pairsOf(response.rawHeaders.map(masked))), ...framing];
    };
    request.removeAllListeners('response').once('response', (response) => {
      const status = `HTTP/1.1 ${response.statusCode} ${masked(response.statusMessage ?? '')}`;
      client.write(headOf(status, acceptResponse(response, [['Connection', 'close']])));
      pipeline(redactor.over(response), client).then(() => client.destroySoon(), fail);
    });
    // This must run before http-proxy's own listener, which writes `answer.headers` to the client as a string.
    request.prependOnceListener('upgrade', (response, socket) => {
      // http-proxy leaves each socket open when the other is destroyed.
      closeTogether(exchange, client, socket);
      const headers = pairsOf(response.rawHeaders);
      if (switchesAsAsked(head, headers)) upgrade.release();
      else exchange.abort();
      response.headers = grouped(acceptResponse(response, switchingTo(valuesOf(headers, 'upgrade').join(', '))));
      client.setDefaultEncoding('latin1');
    });
    // This must run after http-proxy's listener, or early bytes would flow before the sockets are piped together.
    request.once('upgrade', (_answer, socket) => {
      for (const side of [client, socket]) side.on('data', countStreamed);
    });
  });
}

/** Has http-proxy send the handshake. It relays a 101, and then pipes the sockets together. */
function sendHandshake(
  client: Socket,
  { head, body }: Handshake,
  server: Socket,
  fail: (error: Error) => void,
): ClientRequest {
  // The connection is already open, with any TLS, so http-proxy never dials this target.
  const proxy = httpProxy.createProxyServer({
    target: { protocol: 'http:', host: head.origin.hostname, port: String(head.origin.port) },
    agent: Object.assign(new HttpAgent(), { createConnection: () => server }),
  });

  // Given the agent's own request, http-proxy would normalise the path, lower-case the header names, and forward
  // Countersign's own headers, including the proxy credential. So it gets a blank request, and we fill in what may go
  // upstream. The blank one is a WebSocket's, since http-proxy takes no other.
  const blank = Object.assign(new IncomingMessage(client), { method: 'GET', headers: { upgrade: 'websocket' } });
  let request!: ClientRequest;
  proxy.once('proxyReqWs', (created: ClientRequest) => {
    request = created;
    request.method = head.method;
    request.path = head.path + head.query;
    for (const name of request.getHeaderNames()) request.removeHeader(name);
    // Any body goes at once and in one piece, so neither of these headers applies.
    const headers = [...withoutHeaders(head.headers, ['trailer', 'expect']), ...switchingTo(head.upgrade ?? '')];
    for (const [name, value] of headers) request.appendHeader(name, value);
    if (body?.length) request.setHeader('Content-Length', body.length).write(body);
  });
  proxy.ws(blank, client, Buffer.alloc(0), {}, fail);
  // http-proxy's own listener ends the client's socket, which would leave no way to send it the refusal.
  return request.removeAllListeners('error').on('error', fail);
}

function grouped(headers: Header[]): IncomingHttpHeaders {
  const byName = new Map<string, string[]>();
  for (const [name, value] of headers) byName.set(name, [...(byName.get(name) ?? []), value]);
  return Object.fromEntries(byName);
}
