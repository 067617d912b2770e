/** The load: raw TLS sockets, since the usual generators cannot CONNECT, or get the server name wrong. */
import { once } from 'node:events';
import http2 from 'node:http2';
import net from 'node:net';
import tls from 'node:tls';
import { basic } from '../../support/agent.js';
import { cpuMs } from './machine.js';
import { ANSWER, DOWNLOAD_BYTES } from './peers.js';

const CONNECTIONS = 32;
const BODY_BYTES = 200;
const PRIMING_MS = 400;

export function post(host, path, fields = { account: 'acct_1', pence: 100 }) {
  const note = 'x'.repeat(BODY_BYTES - JSON.stringify({ ...fields, note: '' }).length);
  const head = [`POST ${path} HTTP/1.1`, `Host: ${host}`, 'User-Agent: bench', 'Content-Type: application/json'];
  const body = JSON.stringify({ ...fields, note });
  return Buffer.from([...head, `Content-Length: ${BODY_BYTES}`, '', body].join('\r\n'));
}

export async function openTunnel(proxy, host, ALPNProtocols) {
  const socket = net.connect({ host: '127.0.0.1', port: proxy.port, noDelay: true });
  const credential = proxy.credential ? `Proxy-Authorization: ${basic(proxy.credential)}\r\n` : '';
  socket.write(`CONNECT ${host} HTTP/1.1\r\nHost: ${host}\r\n${credential}\r\n`);
  const [answer] = await once(socket, 'data');
  if (!answer.includes(' 200 ')) throw new Error(`${proxy.name} refused a tunnel: ${answer}`);
  const secureContext = (proxy.secureContext ??= tls.createSecureContext({ ca: proxy.ca }));
  const secured = tls.connect({ socket, secureContext, servername: 'localhost', ALPNProtocols });
  await once(secured, 'secureConnect');
  return secured;
}

/** Sends what `next` gives until it gives nothing. Any answer but upstream's own fails the run. */
export function converse(socket, next) {
  return new Promise((resolve, reject) => {
    let text = '';
    const send = () => {
      const request = next();
      if (request) socket.write(request);
      else resolve(socket.off('data', read).off('close', closed));
    };
    const closed = () => reject(new Error('the proxy closed a connection'));
    const read = (bytes) => {
      text += bytes.toString('latin1');
      if (!text.startsWith('HTTP/1.1 200')) return reject(new Error(`unexpected answer: ${text}`));
      if (!text.endsWith(ANSWER)) return;
      text = '';
      send();
    };
    socket.on('data', read).on('error', reject).on('close', closed);
    if (socket.destroyed) closed();
    else send();
  });
}

/** Runs `work`, which gives how many units it did, and says what each cost a server, and what stands behind it. */
export async function metered({ pid, controlPid, databasePid }, work) {
  const read = () => [performance.now(), ...[pid, controlPid, databasePid].map((each) => (each ? cpuMs(each) : 0))];
  const before = read();
  const units = await work();
  const [wallUs, cpuUs, controlUs, databaseUs] = read().map((ms, index) => ((ms - before[index]) * 1000) / units);
  return { units, rate: 1e6 / wallUs, cpuUs, controlUs, databaseUs };
}

const p99Of = (latencies) => Float64Array.from(latencies).toSorted()[Math.floor(latencies.length * 0.99)];

export const inParallel = (work, length = CONNECTIONS) => Promise.all(Array.from({ length }, work));

/** Each connection sends its next request as soon as the last is answered. With `fleet`, they go to several proxies. */
export async function keepAlive({ proxy, fleet = [proxy], host, requests, connections }, seconds) {
  const sockets = await inParallel((_, index) => openTunnel(fleet[index % fleet.length], host), connections);
  // Squid dials upstream while a tunnel opens. Countersign dials it, and control, at a first request.
  const primed = performance.now() + PRIMING_MS;
  await Promise.all(sockets.map((socket) => converse(socket, () => performance.now() < primed && requests[0])));

  const latencies = [];
  const end = performance.now() + seconds * 1000;
  const drive = (socket) => {
    let sentAt;
    return converse(socket, () => {
      const now = performance.now();
      if (sentAt) latencies.push(now - sentAt);
      sentAt = now;
      return now < end && requests[latencies.length % requests.length];
    });
  };
  const result = await metered(proxy, async () => (await Promise.all(sockets.map(drive))) && latencies.length);
  for (const socket of sockets) socket.destroy();
  return { ...result, p99: p99Of(latencies) };
}

/** As `keepAlive`, with as many requests in flight, but as streams of `sessions` HTTP/2 connections. */
export async function multiplexed({ proxy, host, requests: [request], sessions: count }, seconds) {
  const [, path, body] = /^POST (\S+).*\r\n\r\n(.*)$/s.exec(request.toString());
  const head = { ':method': 'POST', ':path': path, 'user-agent': 'bench', 'content-type': 'application/json' };
  const sessions = await inParallel(async () => {
    const socket = await openTunnel(proxy, host, ['h2']);
    return http2.connect(`https://${host}`, { createConnection: () => socket });
  }, count);
  const ask = (session) =>
    new Promise((resolve, reject) => {
      let text = '';
      const stream = session.request({ ...head, 'content-length': BODY_BYTES }).on('error', reject);
      stream.on('data', (bytes) => (text += bytes)).end(body);
      stream.on('end', () => (text === ANSWER ? resolve() : reject(new Error(`unexpected answer: ${text}`))));
    });
  const driveFor = async (ms) => {
    const [end, latencies] = [performance.now() + ms, []];
    await inParallel(async (_, index) => {
      for (let sentAt; (sentAt = performance.now()) < end; latencies.push(performance.now() - sentAt))
        await ask(sessions[index % count]);
    });
    return latencies;
  };
  await driveFor(PRIMING_MS);
  let latencies;
  const result = await metered(proxy, async () => (latencies = await driveFor(seconds * 1000)).length);
  for (const session of sessions) session.destroy();
  return { ...result, p99: p99Of(latencies) };
}

export function newConnections({ proxy, host, requests }, seconds) {
  const end = performance.now() + seconds * 1000;
  let count = 0;
  const drive = async () => {
    for (; performance.now() < end; count++) {
      const [socket, left] = [await openTunnel(proxy, host), requests.slice(0, 1)];
      await converse(socket, () => left.pop());
      socket.destroy();
    }
  };
  return metered(proxy, async () => (await inParallel(drive)) && count);
}

/** One connection. Its units are megabytes. */
export async function download({ proxy, host }, seconds) {
  const socket = await openTunnel(proxy, host);
  const end = performance.now() + seconds * 1000;
  const result = await metered(proxy, async () => {
    let bytes = 0;
    let due = 0;
    const ask = () => socket.write(`GET /large HTTP/1.1\r\nHost: ${host}\r\n\r\n`);
    ask();
    await new Promise((resolve, reject) => {
      socket.on('error', reject).on('data', (chunk) => {
        if (bytes === due && !chunk.includes('HTTP/1.1 200')) reject(new Error(`unexpected answer: ${chunk}`));
        if (bytes === due) due += chunk.indexOf('\r\n\r\n') + 4 + DOWNLOAD_BYTES;
        bytes += chunk.length;
        if (performance.now() >= end) resolve();
        else if (bytes === due) ask();
      });
    });
    return bytes / 1e6;
  });
  socket.destroy();
  return result;
}
