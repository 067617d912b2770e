/** Countersign beside Squid and mitmproxy. docs/performance.md gives the method, and what must be installed. */
import { setTimeout } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { tearDown } from '../support/script.js';
import { fillDay, pathOf, startDeployment } from './rig/countersign.js';
import {
  converse,
  download,
  inParallel,
  keepAlive,
  metered,
  multiplexed,
  newConnections,
  openTunnel,
  post,
} from './rig/load.js';
import { hardware, leaveProxyCore } from './rig/machine.js';
import { startBareProxy, startMitmproxy, startNginx, startSquid } from './rig/peers.js';
import { compare, target } from './rig/rounds.js';

const ROWS = 1_000_000;
const GATES = 2000;
const POLICIES = 500;
const SIDECARS = 16;
const REQUESTS = {
  rate: 'requests a second',
  cpuUs: 'proxy CPU a request, µs',
  controlUs: "control's, µs",
  databaseUs: "PostgreSQL's, µs",
  p99: 'p99, ms',
};

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { rounds: { type: 'string', default: '5' }, seconds: { type: 'string', default: '3' } },
});
const pace = { rounds: Number(values.rounds), seconds: Number(values.seconds) };

const PARTS = {
  async requests({ deployment, everyone, ours }) {
    await deployment.policy('one', 0);
    const load = await ours('one', [0]);
    const contenders = {
      ...everyone,
      'a bare Node proxy': { ...everyone.Countersign, proxy: await startBareProxy() },
      'Countersign, recorded': load,
      'the same on one connection': { ...load, connections: 1 },
    };
    const found = await compare('keep-alive', REQUESTS, contenders, keepAlive, pace);
    const recorded = found['Countersign, recorded'];
    target("ungated, CPU over Squid's", found.Countersign.cpuUs / found.Squid.cpuUs, { atMost: 1 });
    target("recorded, CPU over Squid's", recorded.cpuUs / found.Squid.cpuUs, { atMost: 2 });
    target('recorded, p99 in ms', recorded.p99, { atMost: 15 });
  },

  async http2({ ours }) {
    const ungated = await ours('one', []);
    const load = { ...ungated, requests: [post(ungated.host, '/search')] };
    const contenders = {
      'HTTP/1.1, 32 connections': load,
      'HTTP/2, 32 connections': { ...load, sessions: 32 },
      'HTTP/2, one connection': { ...load, sessions: 1 },
    };
    const measure = (each, seconds) => (each.sessions ? multiplexed : keepAlive)(each, seconds);
    const { rate, cpuUs, p99 } = REQUESTS;
    const [http1, ...others] = Object.values(await compare('version', { rate, cpuUs, p99 }, contenders, measure, pace));
    const dearest = Math.max(...others.map((each) => each.cpuUs));
    target("HTTP/2, CPU over HTTP/1.1's", dearest / http1.cpuUs, { atMost: 1.5 });
  },

  async connections({ everyone }) {
    const columns = { rate: REQUESTS.rate, cpuUs: REQUESTS.cpuUs };
    const found = await compare('a connection a request', columns, everyone, newConnections, pace);
    target("new connections, rate over Squid's", found.Countersign.rate / found.Squid.rate, { atLeast: 1 });
  },

  async download({ everyone }) {
    const columns = { rate: 'MB a second', cpuUs: 'proxy CPU a MB, µs' };
    const found = await compare('a large download', columns, everyone, download, pace);
    target("download, rate over Squid's", found.Countersign.rate / found.Squid.rate, { atLeast: 1 });
  },

  async control({ deployment }) {
    const credential = await deployment.keyFor('one');
    const refreshes = (control, seconds) => {
      const end = performance.now() + seconds * 1000;
      let count = 0;
      const drive = async () => {
        for (; performance.now() < end; count++) await control.api.post('/proxy/v1/trade-in', { credential });
      };
      return metered(control, async () => (await inParallel(drive)) && count);
    };
    const columns = { cpuUs: "control's CPU, µs", databaseUs: REQUESTS.databaseUs };
    await compare('a refresh', columns, { 'with an agent key': deployment.control }, refreshes, pace);
  },

  /** Proxies that each have one request in flight, as sidecars do, under one policy. */
  async fleet({ deployment, ours }) {
    await deployment.policy('fleet', 0);
    const load = await ours('fleet', [0]);
    const fleet = [load.proxy];
    while (fleet.length < SIDECARS)
      fleet.push({ ...(await deployment.startProxy()), credential: load.proxy.credential });
    const contenders = {
      'one proxy': { ...load, connections: 1 },
      [`${SIDECARS} proxies`]: { ...load, fleet, connections: SIDECARS },
    };
    const { cpuUs: _, ...columns } = REQUESTS;
    await compare('one policy', columns, contenders, keepAlive, pace);
  },

  /** From control's answer to the revocation of a key, until a separate proxy refuses that key's ungated request. */
  async change({ deployment, ours }) {
    const untilRefused = async (admin) => {
      const { id, key } = await admin.post('/v1/agents/billing/keys');
      const { proxy, host } = await ours('one', []);
      const socket = await openTunnel({ ...proxy, credential: key }, host);
      const refused = converse(socket, () => post(host, '/search')).catch(() => performance.now());
      await setTimeout(500 + Math.random() * 200);
      await admin.delete(`/v1/agents/billing/keys/${id}`);
      const revokedAt = performance.now();
      const ms = (await refused) - revokedAt;
      socket.destroy();
      return { ms };
    };
    const contenders = { 'a revoked key': deployment.admin.in('one') };
    const found = await compare('a change', { ms: 'ms until it holds' }, contenders, untilRefused, pace);
    target('a change, ms', found['a revoked key'].ms, { atMost: 1000 });
  },

  async scale({ deployment, ours }) {
    const acts = Array.from({ length: POLICIES }, (_, index) => (index * GATES) / POLICIES);
    for (const index of acts) await deployment.policy('many', index);
    await deployment.policy('fresh', 0);
    await fillDay(deployment.database, (await deployment.policy('deep', 0)).id, ROWS);
    const contenders = {
      'one gate and one policy': await ours('fresh', [0]),
      'a million rows in its day': await ours('deep', [0]),
      '2,000 gates and 500 policies': await ours('many', acts),
    };
    const [one, deep, many] = Object.values(await compare('recorded', REQUESTS, contenders, keepAlive, pace));
    target('a million rows, share of the rate', deep.rate / one.rate, { atLeast: 0.8 });
    target('2,000 gates, share of the rate', many.rate / one.rate, { atLeast: 0.8 });
  },
};

const parts = positionals.length > 0 ? positionals : Object.keys(PARTS);
if (!parts.every((part) => part in PARTS)) throw new Error(`the parts are: ${Object.keys(PARTS).join(', ')}`);

try {
  leaveProxyCore();
  console.log(`${hardware()}. The median of ${pace.rounds} rounds of ${pace.seconds} s (lowest to highest).`);
  const host = await startNginx();
  const deployment = await startDeployment(host, {
    one: 1,
    fleet: 1,
    ...(parts.includes('scale') && { fresh: 1, deep: 1, many: GATES }),
  });
  const proxy = await deployment.startProxy();
  const ours = async (workspace, acts) => ({
    proxy: { ...proxy, credential: await deployment.keyFor(workspace) },
    host,
    requests: acts.map((index) => post(host, pathOf(index))),
  });
  const ungated = { host, requests: [post(host, '/search')] };
  const needsPeers = parts.some((part) => ['requests', 'connections', 'download'].includes(part));
  const everyone = needsPeers && {
    Countersign: { ...(await ours('one', [])), ...ungated },
    Squid: { proxy: await startSquid(), ...ungated },
    mitmproxy: { proxy: await startMitmproxy(), ...ungated },
  };
  for (const part of parts) await PARTS[part]({ deployment, everyone, ours });
} finally {
  await tearDown();
}
