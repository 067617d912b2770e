/** The parts of the benchmark that send ungated requests. */
import { startDeployment } from '../rig/countersign.js';
import { COLUMNS, download, keepAlive, multiplexed, newConnections, post, warmUp } from '../rig/load.js';
import { noProxy, startBareProxy, startMitmproxy, startSquid } from '../rig/peers.js';
import { compare, ratios, target } from '../rig/rounds.js';

const { rate, cpuUs, p99 } = COLUMNS;
const WARM_UP_REQUESTS = 20_000;

const through = (proxy, host) => ({ proxy, host, requests: [post(host, '/search')] });

async function ours(host) {
  const deployment = await startDeployment(host, { one: 1 });
  return through({ ...(await deployment.startProxy()), credential: await deployment.keyFor('one') }, host);
}

const everyone = async ({ host, squidOnly }) => ({
  Countersign: await ours(host),
  Squid: through(await startSquid(), host),
  ...(!squidOnly && { mitmproxy: through(await startMitmproxy(), host) }),
});

export const ungatedParts = {
  async requests({ host, pace, squidOnly }) {
    const contenders = await everyone({ host, squidOnly });
    if (!squidOnly) contenders['a bare Node proxy'] = through(await startBareProxy(), host);
    const { Countersign, Squid } = await compare('keep-alive', { rate, cpuUs, p99 }, contenders, keepAlive, pace);
    target("ungated, CPU over Squid's", ratios(Countersign, Squid, 'cpuUs'), { atMost: 0.8 });
  },

  /** One connection, with one request at a time. */
  async lone({ host, pace }) {
    const loads = { 'no proxy': through(noProxy(host), host), ...(await everyone({ host, squidOnly: true })) };
    for (const load of Object.values(loads)) await warmUp(load, WARM_UP_REQUESTS);
    const measure = (load, seconds) => keepAlive({ ...load, connections: 1 }, seconds);
    const found = await compare('a lone request', { medianUs: 'median, µs', p99, cpuUs }, loads, measure, pace);
    const added = (name, round) => found[name].rounds[round].medianUs - found['no proxy'].rounds[round].medianUs;
    const shares = found.Squid.rounds.map((_, round) => added('Countersign', round) / added('Squid', round));
    target('a lone request, time added over what Squid adds', shares, { atMost: 1 });
  },

  async http2({ host, pace }) {
    const load = await ours(host);
    const contenders = {
      'HTTP/1.1, 32 connections': load,
      'HTTP/2, 32 connections': { ...load, sessions: 32 },
      'HTTP/2, one connection': { ...load, sessions: 1 },
    };
    const measure = (each, seconds) => (each.sessions ? multiplexed : keepAlive)(each, seconds);
    const found = await compare('version', { rate, cpuUs, p99 }, contenders, measure, pace);
    const [first, ...others] = Object.keys(found);
    for (const name of others)
      target(`${name}, CPU over HTTP/1.1's`, ratios(found[name], found[first], 'cpuUs'), { atMost: 1.5 });
  },

  /** The download follows in the same processes, because a fresh heap would make Countersign look faster. */
  async connections({ host, pace, squidOnly }) {
    const contenders = await everyone({ host, squidOnly });
    const opened = await compare('a connection a request', { rate, cpuUs }, contenders, newConnections, pace);
    target("new connections, rate over Squid's", ratios(opened.Countersign, opened.Squid, 'rate'), { atLeast: 1 });
    const columns = { rate: 'MB a second', cpuUs: 'proxy CPU a MB, µs' };
    const fetched = await compare('a large download', columns, contenders, download, pace);
    target("download, rate over Squid's", ratios(fetched.Countersign, fetched.Squid, 'rate'), { atLeast: 1 });
  },
};
