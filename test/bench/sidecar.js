/** What one proxy costs its pod: start-up, memory at rest and under load, idle tunnels, and a soak. */
import { setTimeout } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { megabytes } from '../support/processes.js';
import { tearDown } from '../support/script.js';
import { pathOf, startDeployment } from './rig/countersign.js';
import { converse, keepAlive, newConnections, openTunnel, post } from './rig/load.js';
import { hardware, leaveProxyCore } from './rig/machine.js';
import { startNginx } from './rig/peers.js';
import { compare, target } from './rig/rounds.js';

const TUNNELS = 5000;
const SETTLE_MS = 15_000;

const { values } = parseArgs({ options: { minutes: { type: 'string', default: '10' } } });
const minutes = Number(values.minutes);

/** Each start makes a new CA, as a new pod's does. */
async function startAfresh(deployment) {
  deployment.forgetAuthority();
  const start = performance.now();
  const proxy = await deployment.startProxy();
  return { ...proxy, readyMs: performance.now() - start, credential: await deployment.keyFor('one') };
}

async function start(deployment) {
  const measure = async () => {
    const proxy = await startAfresh(deployment);
    await proxy.stop();
    return proxy;
  };
  const found = await compare('start', { readyMs: 'ready, ms' }, { proxy: deployment }, measure, { rounds: 5 });
  target('ready, in ms', found.proxy.readyMs, { atMost: 1000 });
}

async function restAndSoak(load) {
  const { proxy, host, requests } = load;
  const left = [...requests];
  (await converse(await openTunnel(proxy, host), () => left.pop())).destroy();
  await setTimeout(SETTLE_MS);
  target('idle after an ungated and a recorded request, MB', megabytes(proxy.pid), { atMost: 100 });

  const byMinute = [];
  let count = 0;
  for (let minute = 0; minute < minutes; minute++) {
    count += (await newConnections(load, 5)).units + (await keepAlive(load, 55)).units;
    byMinute.push(megabytes(proxy.pid));
  }
  console.log(`\n${count.toLocaleString('en')} requests. MB after each minute: ${byMinute.map(Math.round).join(', ')}`);
  target('the most under load, MB', megabytes(proxy.pid, 'VmHWM'), { atMost: 200 });
  if (minutes < 2) return;
  const half = Math.ceil(minutes / 2);
  const growth = Math.max(...byMinute.slice(-half)) / Math.max(...byMinute.slice(0, half));
  target("the soak's second half over its first", growth, { atMost: 1.1 });
}

async function idleTunnels({ proxy, host, requests: [request] }) {
  const useOnce = (socket) => {
    const left = [request];
    return converse(socket, () => left.pop());
  };
  const sockets = [];
  while (sockets.length < TUNNELS) {
    sockets.push(...(await Promise.all(Array.from({ length: 20 }, () => openTunnel(proxy, host).then(useOnce)))));
  }
  await setTimeout(SETTLE_MS);
  console.log(`\nwith ${TUNNELS} idle tunnels: ${Math.round(megabytes(proxy.pid))} MB`);
  for (const socket of sockets) (await useOnce(socket)).destroy();
  target('idle tunnels that still served a request', sockets.length, { atLeast: TUNNELS });
}

try {
  leaveProxyCore();
  console.log(hardware());
  const host = await startNginx();
  const deployment = await startDeployment(host, { one: 1 });
  await deployment.policy('one', 0);
  await start(deployment);
  for (const part of [idleTunnels, restAndSoak]) {
    const proxy = await startAfresh(deployment);
    await part({ proxy, host, requests: [post(host, '/search'), post(host, pathOf(0))] });
    await proxy.stop();
  }
} finally {
  await tearDown();
}
