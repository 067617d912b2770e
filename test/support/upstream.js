import { once } from 'node:events';
import http from 'node:http';
import http2 from 'node:http2';
import https from 'node:https';
import { buffer } from 'node:stream/consumers';
import { createAuthority, openAuthority } from '#src/proxy/tls/certificates.js';

/** The CA behind every test upstream's TLS. The proxy trusts it through `egress.ca_files`. */
export const upstreamAuthority = await openAuthority(await createAuthority('Test upstream CA'));

/** Listens on loopback until the test ends, and gives `localhost:PORT`. `server.sockets` holds the open ones. */
export async function listenUntilEnd(t, server) {
  server.sockets = new Set();
  server.on('connection', (socket) => {
    server.sockets.add(socket);
    socket.on('error', () => {}).on('close', () => server.sockets.delete(socket));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => {
    server.close();
    for (const socket of server.sockets) socket.destroy();
  });
  return `localhost:${server.address().port}`;
}

/** A server that notes each whole request in `received`, then has `upstream.respond` answer it. */
export async function startUpstream(t, { tls = true, upstreamHttp2 = false, serverOptions = {} } = {}) {
  const upstream = {
    received: [],
    respond: (_request, response) => response.writeHead(200, { 'content-type': 'application/json' }).end('{"ok":true}'),
  };
  const take = async (request, response) => {
    const bytes = await buffer(request);
    if (request.aborted) return;
    const { method, url, headers, rawHeaders, httpVersion } = request;
    const seen = { method, url, headers, rawHeaders, httpVersion, bytes, body: bytes.toString() };
    upstream.received.push(seen);
    await upstream.respond(seen, response);
  };
  const handle = (request, response) => void take(request, response).catch(() => response.destroy());
  const [secure, plain] = upstreamHttp2
    ? [http2.createSecureServer, http2.createServer]
    : [https.createServer, http.createServer];
  upstream.server = tls
    ? secure({ ...(await upstreamAuthority.issue('localhost')), ...serverOptions }, handle)
    : plain(serverOptions, handle);
  upstream.host = await listenUntilEnd(t, upstream.server);
  upstream.url = `${tls ? 'https' : 'http'}://${upstream.host}`;
  return upstream;
}
