import { once } from 'node:events';
import http from 'node:http';
import net from 'node:net';
import { buffer } from 'node:stream/consumers';
import tls from 'node:tls';

export const basic = (credential) => `Basic ${Buffer.from(`agent:${credential}`).toString('base64')}`;

async function replyOf(response) {
  const bytes = await buffer(response);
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
 * With a null credential it shows none.
 */
export function agentClient({ proxy, ca, credential, url }) {
  const { hostname: host, port } = new URL(proxy);

  const agent = {
    credential,
    /** The same agent, with another credential, proxy or upstream. */
    with: (changes) => agentClient({ proxy, ca, credential, url, ...changes }),

    async connect() {
      const socket = net.connect({ host, port }).on('error', () => {});
      await once(socket, 'connect');
      return socket;
    },

    /** A socket through an open CONNECT. Rejects, with `status`, if the proxy refuses it. */
    async tunnel(authority = new URL(url).host, { secure = true } = {}) {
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
        servername: net.isIP(name) ? undefined : name,
      });
      await once(secured, 'secureConnect');
      return secured.on('error', () => {});
    },

    /** `headers` is an object, or a list of pairs for repeats. `socket` reuses a tunnel, and leaves it open. */
    async send(method, path, { body, headers = {}, socket } = {}) {
      const { protocol, host: authority, port: ownPort } = new URL(url);
      const isDirect = protocol === 'http:' && !socket;
      const connection =
        socket ?? (await (isDirect ? agent.connect() : agent.tunnel(ownPort ? authority : `${authority}:443`)));

      const pairs = Array.isArray(headers) ? [...headers] : Object.entries(headers);
      const has = (name) => pairs.some(([each]) => each.toLowerCase() === name);
      if (!has('host')) pairs.unshift(['Host', authority]);
      if (isDirect && credential !== null) pairs.push(['Proxy-Authorization', basic(credential)]);
      if (!has('content-length') && !has('transfer-encoding') && (body !== undefined || method === 'POST')) {
        pairs.push(['Content-Length', String(Buffer.byteLength(body ?? ''))]);
      }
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
