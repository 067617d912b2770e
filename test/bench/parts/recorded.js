/** The parts of the benchmark that send requests which a policy allows and the ledger records. */
import { fillDay, pathOf, startDeployment } from '../rig/countersign.js';
import { COLUMNS, keepAlive, post, warmUp } from '../rig/load.js';
import { startSquid } from '../rig/peers.js';
import { compare, ratios, target } from '../rig/rounds.js';

const ROWS = 1_000_000;
const GATES = 2000;
const POLICIES = 500;
const SIDECARS = 8;
/** V8 is still compiling the recorded path after ten thousand requests, and each process does that for itself. */
const WARM_UP_REQUESTS = 20_000;
/** For each sidecar, and each second of a round, so that a short run stays short. */
const SIDECAR_WARM_UP_REQUESTS = 4000;

/** Makes a policy for each of `acts`, and gives a load that uses them in turn. */
async function recordedLoad(deployment, proxy, host, workspace = 'one', acts = [0]) {
  const policies = [];
  for (const index of acts) policies.push(await deployment.policy(workspace, index));
  return {
    proxy: { ...proxy, credential: await deployment.keyFor(workspace), catchUp: deployment.catchUp },
    host,
    requests: acts.map((index) => post(host, pathOf(index))),
    policies,
  };
}

const ungatedSquid = async (host) => ({ proxy: await startSquid(), host, requests: [post(host, '/search')] });

export const recordedParts = {
  /** The one process's CPU includes control's: the ledger's calls, sealing, and the event stream's log lines. */
  async serve({ host, pace }) {
    const deployment = await startDeployment(host, { one: 1 }, 'serve');
    const load = await recordedLoad(deployment, deployment.ownProxy, host);
    await warmUp(load, WARM_UP_REQUESTS);
    const contenders = { '`serve`, recorded': load, 'Squid, ungated': await ungatedSquid(host) };
    const { controlUs: _, ...columns } = COLUMNS;
    const [ours, squid] = Object.values(await compare('one process', columns, contenders, keepAlive, pace));
    target("recorded in `serve`, CPU over Squid's", ratios(ours, squid, 'cpuUs'), { atMost: 2 });
  },

  /** A proxy with a separate control. */
  async recorded({ host, pace }) {
    const deployment = await startDeployment(host, { one: 1 });
    const load = await recordedLoad(deployment, await deployment.startProxy(), host);
    await warmUp(load, WARM_UP_REQUESTS);
    const contenders = {
      'Countersign, recorded': load,
      'the same on one connection': { ...load, connections: 1 },
      'Squid, ungated': await ungatedSquid(host),
    };
    const [ours, , squid] = Object.values(await compare('a separate control', COLUMNS, contenders, keepAlive, pace));
    target("recorded, the proxy's CPU over Squid's", ratios(ours, squid, 'cpuUs'), { atMost: 2 });
    const slowest = ours.rounds.map(({ p99 }) => p99);
    target('recorded, p99 in ms', slowest, { atMost: 15 });
  },

  /**
   * Proxies that each have one request in flight, as sidecars do, under one policy. Here they share one core, which
   * sidecars would not. Each agent in a proxy makes its own calls to control, so the last row gives control the same load.
   */
  async fleet({ host, pace }) {
    const deployment = await startDeployment(host, { one: 1 });
    const load = await recordedLoad(deployment, await deployment.startProxy(), host);
    const fleet = [load.proxy];
    while (fleet.length < SIDECARS) fleet.push({ ...load.proxy, ...(await deployment.startProxy()) });
    for (const proxy of fleet)
      await warmUp({ ...load, proxy, connections: 16 }, SIDECAR_WARM_UP_REQUESTS * pace.seconds);
    const agents = [];
    for (const id of fleet.map((_, index) => `agent-${index}`)) {
      await deployment.admin.in('one').post('/v1/agents', { id, skills: ['one'] });
      agents.push({ ...load.proxy, credential: await deployment.keyFor('one', id) });
    }
    const contenders = {
      'one sidecar': { ...load, connections: 1 },
      [`${SIDECARS} sidecars`]: { ...load, fleet, connections: SIDECARS },
      [`${SIDECARS} agents in one proxy`]: { ...load, fleet: agents, connections: SIDECARS },
    };
    const [one, all, together] = Object.values(await compare('one policy', COLUMNS, contenders, keepAlive, pace));
    target(`${SIDECARS} sidecars, rate over one's`, ratios(all, one, 'rate'), { atLeast: 4 });
    target(`${SIDECARS} agents in one proxy, rate over one's`, ratios(together, one, 'rate'), { atLeast: 4 });
  },

  async scale({ host, pace }) {
    const deployment = await startDeployment(host, { fresh: 1, deep: 1, many: GATES });
    const proxy = await deployment.startProxy();
    const acts = Array.from({ length: POLICIES }, (_, index) => (index * GATES) / POLICIES);
    const filled = await recordedLoad(deployment, proxy, host, 'deep');
    const contenders = {
      'one gate and one policy': await recordedLoad(deployment, proxy, host, 'fresh'),
      'a million rows in its day': filled,
      '2,000 gates and 500 policies': await recordedLoad(deployment, proxy, host, 'many', acts),
    };
    await fillDay(deployment.database, filled.policies[0].id, ROWS);
    const [one, deep, many] = Object.values(await compare('recorded', COLUMNS, contenders, keepAlive, pace));
    target('a million rows, share of the rate', ratios(deep, one, 'rate'), { atLeast: 0.8 });
    target('2,000 gates, share of the rate', ratios(many, one, 'rate'), { atLeast: 0.8 });
  },
};
