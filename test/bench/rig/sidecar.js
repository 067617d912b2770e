/** A new sidecar's time to ready, and its memory at rest. Its deployment needs the workspace `one`. */
import { setTimeout } from 'node:timers/promises';
import { megabytes } from '../../support/processes.js';
import { converse, openTunnel } from './load.js';
import { compare, target } from './rounds.js';

export const SETTLE_MS = 15_000;

/** Each start makes a new CA, as a new pod's does. */
export async function startAfresh(deployment) {
  deployment.forgetAuthority();
  const start = performance.now();
  const proxy = await deployment.startProxy();
  return { ...proxy, readyMs: performance.now() - start, credential: await deployment.keyFor('one') };
}

export async function timeStarts(deployment, rounds) {
  const measure = async () => {
    const proxy = await startAfresh(deployment);
    await proxy.stop();
    return proxy;
  };
  const found = await compare('start', { readyMs: 'ready, ms' }, { proxy: deployment }, measure, { rounds });
  const times = found.proxy.rounds.map(({ readyMs }) => readyMs);
  target('ready, in ms', times, { atMost: 1000 });
}

/** Sends each request once, and then leaves the proxy alone before it reads its resident size. */
export async function idleMegabytes({ proxy, host, requests }) {
  const left = [...requests];
  (await converse(await openTunnel(proxy, host), () => left.pop())).destroy();
  await setTimeout(SETTLE_MS);
  return megabytes(proxy.pid);
}
