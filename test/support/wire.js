import { subscribe } from 'node:diagnostics_channel';
import { EventEmitter, once } from 'node:events';
import http2 from 'node:http2';
import net from 'node:net';
import tls from 'node:tls';
import { basic } from './agent.js';
import { listenUntilEnd, upstreamAuthority } from './upstream.js';
import { eventually } from './waiting.js';
import { clientOver, serverOver } from './wire-http2.js';

export const TRANSPORTS = [
  ['plain HTTP', { tls: false }],
  ['CONNECT and TLS', { tls: true }],
];

/** With these, a test's text is turned into HTTP/2 on one side of the proxy, or on both. */
export const HTTP2_TRANSPORTS = [
  ['HTTP/2 from the agent', { tls: true, agentHttp2: true }],
  ['HTTP/2 to upstream', { tls: true, upstreamHttp2: true }],
  ['HTTP/2 on both sides', { tls: true, agentHttp2: true, upstreamHttp2: true }],
  ['HTTP/2 without TLS', { tls: false, agentHttp2: true, upstreamHttp2: true }],
];

export const message = (lines, body = '') => `${lines.join('\r\n')}\r\n\r\n${body}`;
export const OK = message(['HTTP/1.1 200 OK', 'Content-Length: 2'], 'ok');
export const chunk = (text) => `${text.length.toString(16)}\r\n${text}\r\n`;
export const LAST_CHUNK = '0\r\n\r\n';
/** A text's UTF-8 bytes, one character each, as a wire holds them. */
export const utf8 = (text) => Buffer.from(text).toString('latin1');

/** One message in parts. `headers` are its lines, less those that only describe this one connection. */
export function parse(text) {
  const end = text.indexOf('\r\n\r\n');
  const [first, ...lines] = text.slice(0, end).split('\r\n');
  return {
    first,
    status: Number(first.split(' ')[1]),
    code: /^Countersign-Refusal: (\w+)/im.exec(text.slice(0, end))?.[1],
    headers: lines.filter((line) => !/^(connection: (close|keep-alive)|keep-alive: timeout=\d+)$/i.test(line)),
    body: text.slice(end + 4),
  };
}

/** A socket's bytes, one character each, with nothing parsed or tidied. */
export function wireOf(socket) {
  const changes = new EventEmitter();
  let isClosed = false;
  const wire = {
    socket,
    text: '',
    write: (text) => void socket.write(text, 'latin1'),
    end: (text = '') => void socket.end(text, 'latin1'),
    /** `how` is a socket's method. Resetting a socket that is already shutting down keeps Node from ever exiting. */
    leave: (how) => void socket[socket.writableEnded ? 'destroy' : how](),
    /** Gives all that was received. */
    closed: new Promise((resolve) => socket.once('close', () => resolve(wire.text))),
    /** Waits for a text, a pattern or a test, and gives all that was received. */
    async until(wanted) {
      const holds = typeof wanted === 'function' ? wanted : (text) => wanted.test?.(text) ?? text.includes(wanted);
      while (!holds(wire.text)) {
        if (isClosed) throw new Error(`closed before ${JSON.stringify(String(wanted))}: ${wire.text.slice(0, 500)}`);
        await once(changes, 'change');
      }
      return wire.text;
    },
  };
  socket.on('error', () => {});
  socket.on('data', (bytes) => {
    wire.text += bytes.toString('latin1');
    changes.emit('change');
  });
  socket.once('close', () => {
    isClosed = true;
    changes.emit('change');
  });
  return wire;
}

/** An upstream that says only what the test writes. `next()` gives the next connection on which anything arrives. */
export async function startRawUpstream(t, { tls: isSecure = true, identity, upstreamHttp2 } = {}) {
  const used = new EventEmitter();
  const wires = [];
  const accept = (socket) => {
    const wire = wireOf(socket);
    socket.once('data', () => {
      wires.push(wire);
      used.emit('wire', wire);
    });
  };
  const keys = isSecure && (identity ?? (await upstreamAuthority.issue('localhost')));
  const http1Server = () => (keys ? tls.createServer(keys, accept) : net.createServer(accept));
  const http2Server = () =>
    (keys ? http2.createSecureServer(keys) : http2.createServer()).on('stream', (...all) => accept(serverOver(...all)));
  const server = upstreamHttp2 ? http2Server() : http1Server();
  const host = await listenUntilEnd(t, server);
  const url = `${isSecure ? 'https' : 'http'}://${host}`;
  return { server, host, url, wires, next: async () => (await once(used, 'wire'))[0] };
}

/** An agent's connection towards `url`: a tunnel for https. `head` spells a request's head as it must be there. */
export async function dial(agent, url, { agentHttp2 } = {}) {
  const { protocol, host } = new URL(url);
  const isDirect = protocol === 'http:' && !agentHttp2;
  const tunnel = () => agent.tunnel(host, { secure: protocol === 'https:', protocols: agentHttp2 && ['h2'] });
  const socket = await (isDirect ? agent.connect() : tunnel());
  const wire = wireOf(agentHttp2 ? clientOver(socket, url) : socket);
  const credential = isDirect ? [`Proxy-Authorization: ${basic(agent.credential)}`] : [];
  wire.head = (method, path, headers = []) =>
    message([`${method} ${isDirect ? url : ''}${path} HTTP/1.1`, `Host: ${host}`, ...credential, ...headers]);
  wire.ask = (method, path, headers, body = '') => wire.write(wire.head(method, path, headers) + body);
  return wire;
}

/** A workspace with a raw upstream, and an agent in it. */
export async function rawWorkspace(
  t,
  countersign,
  { tls: isSecure, identity, agentHttp2, upstreamHttp2, ...options } = {},
) {
  const upstream = options.upstream ?? (await startRawUpstream(t, { tls: isSecure, identity, upstreamHttp2 }));
  const workspace = await countersign.workspace(t, { upstream, ...options });
  const agent = await workspace.withKey();

  const open = async () => {
    const client = await dial(agent, upstream.url, { agentHttp2 });
    t.teardown(() => client.socket.destroy());
    return client;
  };
  /** Sends a request on a new connection, and gives both ends once its head has arrived. */
  const start = async (...request) => {
    const client = await open();
    client.ask(...request);
    const server = await Promise.race([upstream.next(), client.until(/Countersign-Refusal/i).then(notSent)]);
    await server.until('\r\n\r\n');
    return { client, server };
  };
  /** One request and one answer, after which both sides close. `endsWith` is the last that upstream waits for. */
  const trip = async ({ method = 'GET', path = '/', headers = [], body = '', endsWith = body, answer = OK }) => {
    const { client, server } = await start(method, path, [...headers, 'Connection: close'], body);
    await server.until(endsWith);
    server.end(answer);
    return { sent: parse(await server.closed), got: parse(await client.closed), text: client.text };
  };
  return { workspace, upstream, agent, open, start, trip };
}

function notSent(text) {
  throw new Error(`refused: ${text}`);
}

/** Follows the proxy's own ends of its clients' connections, which a client that has left cannot see. */
export function watchAccepted({ proxy }) {
  const open = new Set();
  subscribe('net.server.socket', ({ socket }) => {
    if (socket.localPort !== Number(new URL(proxy).port)) return;
    open.add(socket);
    socket.once('close', () => open.delete(socket));
  });
  return { open, allClosed: () => eventually('the proxy has closed every connection', () => open.size === 0, 20_000) };
}
