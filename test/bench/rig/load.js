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

/** The headings of what a load measures. */
export const COLUMNS = {
  rate: 'requests a second',
  cpuUs: 'proxy CPU a request, µs',
  controlUs: "control's, µs",
  databaseUs: "PostgreSQL's, µs",
  p99: 'p99, ms',
};

export function post(host, path, fields = { account: 'acct_1', pence: 100 }) {
  const note = 'x'.repeat(BODY_BYTES - JSON.stringify({ ...fields, note: '' }).length);
  const head = [`POST ${path} HTTP/1.1`, `Host: ${host}`, 'User-Agent: bench', 'Content-Type: application/json'];
  const body = JSON.stringify({ ...fields, note });
  return Buffer.from([...head, `Content-Length: ${BODY_BYTES}`, '', body].join('\r\n'));
}

async function dial(proxy, host) {
  const socket = net.connect({ host: '127.0.0.1', port: proxy.port, noDelay: true });
  if (proxy.isUpstream) return socket;
  const credential = proxy.credential ? `Proxy-Authorization: ${basic(proxy.credential)}\r\n` : '';
  socket.write(`CONNECT ${host} HTTP/1.1\r\nHost: ${host}\r\n${credential}\r\n`);
  const [answer] = await once(socket, 'data');
  if (!answer.includes(' 200 ')) throw new Error(`${proxy.name} refused a tunnel: ${answer}`);
  return socket;
}

/** With `proxy.isUpstream`, there is no proxy, and the connection is a direct one. */
export async function openTunnel(proxy, host, ALPNProtocols) {
  const socket = await dial(proxy, host);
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
export async function metered({ pid, pids = [pid], controlPid, databasePid, catchUp }, work) {
  const total = (group) => group.reduce((sum, each) => sum + (each ? cpuMs(each) : 0), 0);
  const read = () => [pids, [controlPid], [databasePid]].map(total);
  await catchUp?.();
  const [before, start] = [read(), performance.now()];
  const units = await work();
  const rate = (units * 1000) / (performance.now() - start);
  // Sealing and event lines follow a request by seconds, and are part of its cost.
  await catchUp?.();
  const [cpuUs, controlUs, databaseUs] = read().map((ms, index) => ((ms - before[index]) * 1000) / units);
  return { units, rate, cpuUs, controlUs, databaseUs };
}

function percentiles(latencies) {
  const sorted = Float64Array.from(latencies).toSorted();
  const at = (share) => sorted[Math.floor(sorted.length * share)];
  return { medianUs: at(0.5) * 1000, p99: at(0.99) };
}

export const inParallel = (work, length = CONNECTIONS) => Promise.all(Array.from({ length }, work));

/** Each connection sends its next request as soon as the last is answered. With `fleet`, they go to several proxies. */
export async function keepAlive({ proxy, fleet = [proxy], host, requests, connections }, seconds) {
  const sockets = await inParallel((_, index) => openTunnel(fleet[index % fleet.length], host), connections);
  // Squid dials upstream while a tunnel opens. Countersign dials it, and control, at a first request.
  const primed = performance.now() + PRIMING_MS;
  await Promise.all(sockets.map((socket) => converse(socket, () => performance.now() < primed && requests[0])));

  const latencies = [];
  const drive = (socket) => {
    const end = performance.now() + seconds * 1000;
    let sentAt;
    return converse(socket, () => {
      const now = performance.now();
      if (sentAt) latencies.push(now - sentAt);
      sentAt = now;
      return now < end && requests[latencies.length % requests.length];
    });
  };
  const all = { ...proxy, pids: [...new Set(fleet.map(({ pid }) => pid))] };
  const result = await metered(all, async () => (await Promise.all(sockets.map(drive))) && latencies.length);
  for (const socket of sockets) socket.destroy();
  return { ...result, ...percentiles(latencies) };
}

/** Sends `count` requests and times nothing, so that V8 has compiled their path before a slow load is measured. */
export async function warmUp({ proxy, host, requests, connections }, count) {
  await inParallel(async () => {
    const socket = await openTunnel(proxy, host);
    await converse(socket, () => count-- > 0 && requests[count % requests.length]);
    socket.destroy();
  }, connections);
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
  return { ...result, ...percentiles(latencies) };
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
