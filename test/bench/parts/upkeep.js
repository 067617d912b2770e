/** The parts of the benchmark that measure what a proxy costs between requests: its start, its rest and its refreshes. */
import { setTimeout } from 'node:timers/promises';
import { pathOf, startDeployment } from '../rig/countersign.js';
import { COLUMNS, converse, inParallel, metered, openTunnel, post } from '../rig/load.js';
import { compare, target } from '../rig/rounds.js';
import { idleMegabytes, startAfresh, timeStarts } from '../rig/sidecar.js';

export const upkeepParts = {
  /** Each round is a new process. They start one after another, and rest at the same time. */
  async sidecar({ host, pace: { rounds } }) {
    const deployment = await startDeployment(host, { one: 1 });
    await deployment.policy('one', 0);
    await timeStarts(deployment, rounds);
    const requests = [post(host, '/search'), post(host, pathOf(0))];
    const sizes = [];
    while (sizes.length < rounds) sizes.push(idleMegabytes({ proxy: await startAfresh(deployment), host, requests }));
    target('idle after an ungated and a recorded request, MB', await Promise.all(sizes), { atMost: 80 });
  },

  async control({ host, pace }) {
    const deployment = await startDeployment(host, { one: 1 });
    const credential = await deployment.keyFor('one');
    const refreshes = (control, seconds) => {
      const end = performance.now() + seconds * 1000;
      let count = 0;
      const drive = async () => {
        for (; performance.now() < end; count++) await control.api.post('/proxy/v1/trade-in', { credential });
      };
      return metered(control, async () => (await inParallel(drive)) && count);
    };
    const columns = { cpuUs: "control's CPU, µs", databaseUs: COLUMNS.databaseUs };
    await compare('a refresh', columns, { 'with an agent key': deployment.control }, refreshes, pace);
  },

  /** From control's answer to the revocation of a key, until a separate proxy refuses that key's ungated request. */
  async change({ host, pace }) {
    const deployment = await startDeployment(host, { one: 1 });
    const proxy = await deployment.startProxy();
    const untilRefused = async (admin) => {
      const { id, key } = await admin.post('/v1/agents/billing/keys');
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
    const times = found['a revoked key'].rounds.map(({ ms }) => ms);
    target('a change, ms', times, { atMost: 1000 });
  },
};
