import { once } from 'node:events';
import http from 'node:http';
import http2 from 'node:http2';
import net from 'node:net';
import { PassThrough } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import tls from 'node:tls';
import { blockOf } from './wire-http2.js';

export const basic = (credential) => `Basic ${Buffer.from(`agent:${credential}`).toString('base64')}`;

async function replyOf(response, body = response) {
  const bytes = await buffer(body);
  const text = bytes.toString();
  const json = response.headers['content-type'] === 'application/json' && text ? JSON.parse(text) : undefined;
  const { statusCode: status, statusMessage: phrase, headers, rawHeaders } = response;
  const { code, reason, approvals } = json?.error ?? {};
  return {
    status,
    phrase,
    headers,
    rawHeaders,
    bytes,
    text,
    json,
    code,
    reason,
    approvalIds: approvals?.map(({ id }) => id),
  };
}

/** Sends one request on an HTTP/2 session. */
async function sendOver(session, method, path, pairs, body) {
  const authority = pairs.find(([name]) => name.toLowerCase() === 'host')?.[1];
  const block = { ...blockOf(pairs), ':method': method, ':path': path, ...(authority && { ':authority': authority }) };
  const stream = session.request(block, { endStream: body === undefined });
  const [headers, , rawHeaders] = await once(body === undefined ? stream : stream.end(body), 'response');
  // The upload may still be going, and reading the stream itself to its end would wait for that.
  const received = stream.on('error', () => {}).pipe(new PassThrough());
  return replyOf({ statusCode: headers[':status'], headers, rawHeaders }, received);
}

/** Node keeps a socket open between requests only for the one http.Agent that owns it. */
function keeperOf(socket) {
  return (socket.keeper ??= Object.assign(new http.Agent({ keepAlive: true }), { createConnection: () => socket }));
}

const contexts = new Map();

/** Making one for each connection is slow. */
function contextFor(ca) {
  if (!contexts.has(ca)) contexts.set(ca, tls.createSecureContext({ ca }));
  return contexts.get(ca);
}

/**
 * An agent's HTTP client. It sends a path and headers exactly as they are given, which no ordinary client would.
 * With a null credential it shows none. With `isHttp2` it sends every request in HTTP/2.
 */
export function agentClient({ proxy, ca, credential, url, isHttp2 = false }) {
  const { hostname: host, port } = new URL(proxy);

  const agent = {
    credential,
    /** The same agent, with another credential, proxy or upstream. */
    with: (changes) => agentClient({ proxy, ca, credential, url, isHttp2, ...changes }),

    async connect() {
      const socket = net.connect({ host, port }).on('error', () => {});
      await once(socket, 'connect');
      return socket;
    },

    /** A socket through an open CONNECT. Rejects, with `status`, if the proxy refuses it. */
    async tunnel(authority = new URL(url).host, { secure = true, protocols } = {}) {
      const headers = { host: authority, ...(credential !== null && { 'proxy-authorization': basic(credential) }) };
      const request = http.request({ host, port, method: 'CONNECT', path: authority, headers, agent: false }).end();
      const [{ statusCode: status }, socket] = await once(request, 'connect');
      socket.on('error', () => {});
      if (status !== 200) {
        socket.destroy();
        throw Object.assign(new Error(`CONNECT answered ${status}`), { status });
      }
      if (!secure) return socket;
      const { hostname } = new URL(`https://${authority}`);
      const name = hostname.replace(/^\[|\]$|\.$/g, '');
      const secured = tls.connect({
        socket,
        secureContext: contextFor(ca),
        host: name,
        ALPNProtocols: protocols,
        servername: net.isIP(name) ? undefined : name,
      });
      await once(secured, 'secureConnect');
      return secured.on('error', () => {});
    },

    /** An HTTP/2 connection through a tunnel. */
    async session(options) {
      const socket = await agent.tunnel(undefined, { secure: url.startsWith('https:'), protocols: ['h2'] });
      return http2.connect(url, { createConnection: () => socket, ...options }).on('error', () => {});
    },

    /** `headers` is an object, or a list of pairs for repeats. `socket` or `session` reuses a connection. */
    async send(method, path, { body, headers = {}, socket, session } = {}) {
      const pairs = Array.isArray(headers) ? [...headers] : Object.entries(headers);
      const has = (name) => pairs.some(([each]) => each.toLowerCase() === name);
      if (!has('content-length') && !has('transfer-encoding') && (body !== undefined || method === 'POST')) {
        pairs.push(['Content-Length', String(Buffer.byteLength(body ?? ''))]);
      }
      if (session) return sendOver(session, method, path, pairs, body);
      if (isHttp2) {
        const own = await agent.session();
        return sendOver(own, method, path, pairs, body).finally(() => own.destroy());
      }

      const { protocol, host: authority, port: ownPort } = new URL(url);
      const isDirect = protocol === 'http:' && !socket;
      const connection =
        socket ?? (await (isDirect ? agent.connect() : agent.tunnel(ownPort ? authority : `${authority}:443`)));

      if (!has('host')) pairs.unshift(['Host', authority]);
      if (isDirect && credential !== null) pairs.push(['Proxy-Authorization', basic(credential)]);
      if (!has('connection')) pairs.push(['Connection', 'keep-alive']);

      const keeper = keeperOf(connection);
      const request = http.request({
        method,
        path: isDirect ? url + path : path,
        headers: pairs.flat(),
        agent: keeper,
      });
      try {
        const [response] = await once(request.end(body), 'response');
        request.on('error', () => {});
        return await replyOf(response);
      } finally {
        if (!socket) connection.destroy();
      }
    },

    get: (path, options) => agent.send('GET', path, options),

    /** A string or a Buffer goes as it is; anything else as JSON. */
    post(path, value, options = {}) {
      const body =
        value === undefined || typeof value === 'string' || Buffer.isBuffer(value) ? value : JSON.stringify(value);
      return agent.send('POST', path, { body, ...options });
    },
  };
  return agent;
}
