/** How long one agent's small gated request takes while another sends the hardest bodies, or a flood of batches. */
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { signIn } from '../support/api.js';
import { ADMIN, ADMIN_VARIABLES, operatorFiles } from '../support/deployment.js';
import { startPostgres } from '../support/postgres.js';
import { BIN, freePort } from '../support/processes.js';
import { run, tearDown } from '../support/script.js';
import { startUpstream } from '../support/upstream.js';
import { HARD_SKILL } from './rig/hard-bodies.js';
import { converse, openTunnel, post } from './rig/load.js';
import { hardware, startServer } from './rig/machine.js';
import { ANSWER } from './rig/peers.js';
import { compare, target } from './rig/rounds.js';

const PAUSE_MS = 10;
const text = (fallback) => ({ type: 'string', default: fallback });
const { values } = parseArgs({
  options: { postgres: { type: 'boolean' }, seconds: text('20'), rounds: text('3'), connections: text('1') },
});

/** `serve` with its default limits, and a key for each of its two agents. */
async function startServe(host) {
  const [port, controlPort] = [await freePort(), await freePort()];
  const files = operatorFiles(
    {
      proxy: { listen: `127.0.0.1:${port}` },
      control: { listen: `127.0.0.1:${controlPort}` },
      workspaces: { main: { agents: { small: { skills: ['payments'] }, hard: { skills: ['hard'] } } } },
    },
    { payments: { hosts: [host] }, hard: { hosts: [host], ...HARD_SKILL } },
  );
  const database = values.postgres && { COUNTERSIGN_DATABASE_URL: (await startPostgres()).urlFor() };
  const env = { ...ADMIN_VARIABLES, ...database };
  await startServer([process.execPath, BIN, 'serve', '--config', files.file], { port, env, isProxy: false });

  const admin = await signIn(`http://127.0.0.1:${controlPort}`, ADMIN);
  const caps = { per_turn: 1_000_000, per_day: 1_000_000 };
  await admin.post('/v1/approval-policies', { selector: 'act', requires: 'charge', mode: 'on', ...caps });
  const keyFor = async (id) => (await admin.post(`/v1/agents/${id}/keys`)).key;
  return { name: 'Countersign', port, ca: files.ca(), small: await keyFor('small'), hard: await keyFor('hard') };
}

async function latencies(socket, request, seconds) {
  const times = [];
  for (const end = performance.now() + seconds * 1000; performance.now() < end; await setTimeout(PAUSE_MS)) {
    const [start, left] = [performance.now(), [request]];
    await converse(socket.removeAllListeners('error'), () => left.pop());
    times.push(performance.now() - start);
  }
  times.sort((a, b) => a - b);
  return { p50: times[times.length >> 1], p99: times[Math.floor(times.length * 0.99)], most: times.at(-1) };
}

try {
  console.log(hardware());
  const upstream = await startUpstream(run);
  upstream.respond = (_request, response) => response.end(ANSWER);
  const { host, url } = upstream;
  const proxy = await startServe(host);
  const socket = await openTunnel({ ...proxy, credential: proxy.small }, host);
  run.teardown(() => socket.destroy());
  const client = { proxy: `http://127.0.0.1:${proxy.port}`, ca: proxy.ca, credential: proxy.hard, url };
  const neighbour = fork(new URL('rig/hard-agent.js', import.meta.url), [JSON.stringify(client)]);
  run.teardown(() => neighbour.kill());
  await once(neighbour, 'message');

  const measure = async (load, seconds) => {
    neighbour.send(load);
    const found = await latencies(socket, post(host, '/charges'), seconds);
    neighbour.send('stop');
    return { ...found, ...(await once(neighbour, 'message'))[0] };
  };
  const columns = {
    p50: 'p50, ms',
    p99: 'p99, ms',
    most: 'slowest, ms',
    read: 'answered to the other agent',
    refused: 'given 503',
  };
  const rounds = { rounds: Number(values.rounds), seconds: Number(values.seconds) };
  const beside = {
    quiet: { connections: 0 },
    'beside hard bodies': { load: 'bodies', connections: Number(values.connections) },
    'beside a flood of batches': { load: 'batches', connections: 200 },
  };
  const found = await compare('a small gated request', columns, beside, measure, rounds);
  target('p99 beside hard bodies, over the quiet one', found['beside hard bodies'].p99 / found.quiet.p99, {
    atMost: 3,
  });
} finally {
  await tearDown();
}
