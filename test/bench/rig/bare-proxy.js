/** The least that a proxy on Node's server and undici can do: no check, no log. node bare-proxy.js FOLDER PORT */
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { createSecureContext, TLSSocket } from 'node:tls';
import { Pool } from 'undici';

const [folder, port] = process.argv.slice(2);
const [ca, identity] = ['upstream.pem', 'identity.pem'].map((name) => readFileSync(join(folder, name)));
const secureContext = createSecureContext({ cert: identity, key: identity });
let pool;

async function pass(request, response) {
  // By then a small body has arrived, and can leave in one write with its head.
  await Promise.resolve();
  const { method, url: path, rawHeaders: headers } = request;
  pool.dispatch(
    { method, path, headers, body: request.read() ?? request },
    {
      onConnect() {},
      onHeaders(status, raw) {
        const received = raw.map((bytes) => bytes.toString('latin1'));
        response.writeHead(status, received);
      },
      onData: (chunk) => response.write(chunk),
      onComplete: () => response.end(),
      onError: () => response.destroy(),
    },
  );
}

const server = createServer({ keepAliveTimeout: 600_000 }, (request, response) => void pass(request, response));
server.on('connect', ({ url }, socket) => {
  pool ??= new Pool(`https://${url}`, { connect: { ca } });
  socket.write('HTTP/1.1 200 Connection established\r\n\r\n');
  server.emit('connection', new TLSSocket(socket, { isServer: true, secureContext }));
});
server.listen(Number(port), '127.0.0.1');
