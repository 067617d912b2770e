/** What one proxy costs its pod: start-up, memory at rest and under load, idle tunnels, and a soak. */
import { setTimeout } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { megabytes } from '../support/processes.js';
import { tearDown } from '../support/script.js';
import { pathOf, startDeployment } from './rig/countersign.js';
import { converse, keepAlive, newConnections, openTunnel, post } from './rig/load.js';
import { hardware, leaveProxyCore } from './rig/machine.js';
import { startNginx } from './rig/peers.js';
import { target } from './rig/rounds.js';
import { idleMegabytes, SETTLE_MS, startAfresh, timeStarts } from './rig/sidecar.js';

const TUNNELS = 5000;

const { values } = parseArgs({ options: { minutes: { type: 'string', default: '10' } } });
const minutes = Number(values.minutes);

async function restAndSoak(load) {
  const { proxy } = load;
  target('idle after an ungated and a recorded request, MB', await idleMegabytes(load), { atMost: 80 });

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
  await timeStarts(deployment, 5);
  for (const part of [idleTunnels, restAndSoak]) {
    const proxy = await startAfresh(deployment);
    await part({ proxy, host, requests: [post(host, '/search'), post(host, pathOf(0))] });
    await proxy.stop();
  }
} finally {
  await tearDown();
}
