/** Opens connections to a URL's host and closes them unused, as pools and health checks do. Then it reads the balance. */
import { once } from 'node:events';
import http from 'node:http';
import net from 'node:net';
import tls from 'node:tls';

const url = new URL(process.argv[2]);
const proxy = new URL(process.env.HTTPS_PROXY);
const target = { host: url.hostname, servername: url.hostname, port: url.port };

async function opened(socket, event) {
  await once(socket, event);
  return socket;
}

async function tunnel() {
  const headers = { 'proxy-authorization': `Basic ${btoa(`${proxy.username}:${proxy.password}`)}` };
  const asking = http.request({ host: proxy.hostname, port: proxy.port, method: 'CONNECT', path: url.host, headers });
  return (await once(asking.end(), 'connect'))[1];
}

for (const open of [
  tunnel,
  () => opened(net.connect(target), 'connect'),
  // Under TLS 1.3, Node reports `secureConnect` before it has sent the last message of its handshake.
  () => opened(tls.connect(target).resume(), 'session'),
  () => opened(tls.connect({ ...target, maxVersion: 'TLSv1.2' }), 'secureConnect'),
]) {
  for (const close of ['end', 'destroy']) await once((await open()).resume()[close](), 'close');
}
console.log(await (await fetch(new URL('/balance', url))).text());
